// Package python builds the Python client's wheel, and runs its tests on what that installs.
package python

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/node"
)

const project = "../../clients/python"

func TestMain(m *testing.M) { harness.Main(m) }

var wheel struct {
	sync.Once
	output []byte
	err    error
}

// python returns a command that imports the client from its wheel.
func python(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	program, site := harness.Tool(t, "PYTHON"), harness.Scratch(t, "site")
	wheel.Do(func() {
		wheel.output, wheel.err = exec.Command(program, "-m", "pip", "install",
			"--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--target", site, project).CombinedOutput()
	})
	require.NoError(t, wheel.err, "%s", wheel.output)
	require.FileExists(t, filepath.Join(site, "muster", "py.typed"))
	command := exec.CommandContext(t.Context(), program, args...)
	command.Env = append(command.Environ(), "PYTHONPATH="+site, "PYTHONDONTWRITEBYTECODE=1", "MUSTER_SERVER=", "no_proxy=127.0.0.1")
	return command
}

func TestTheClient(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(project + "/tests/test_*.py")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			command := python(t, "-m", "pytest", "--quiet", "--tb=short", "--basetemp", t.TempDir(), file)
			namespace, certificate, key := node.Namespace(t), filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
			writeCertificate(t, certificate, key)
			kubectl := node.Command(t, "kubectl", "--namespace", namespace)
			words, err := json.Marshal(kubectl.Args)
			require.NoError(t, err)
			command.Env = append(slices.Concat(kubectl.Env, command.Env), "TEST_KUBECTL="+string(words),
				"KUBECONFIG="+node.Kubeconfig(t), "XDG_CONFIG_HOME="+t.TempDir(), "TEST_NAMESPACE="+namespace,
				"TEST_MUSTER="+harness.FastProgram(t, "cmd/muster"), "TEST_IMAGE="+node.Image("busybox"),
				"TEST_ADDRESS="+harness.FreeAddress(t), "TEST_NATS_ADDRESS="+harness.FreeAddress(t),
				"TEST_CA="+certificate, "TEST_CERTIFICATE="+certificate, "TEST_KEY="+key,
				"TEST_TOKEN="+token(t, namespace, "author", "create", "delete", "get", "list", "watch"),
				"TEST_BRIEF_TOKEN="+token(t, namespace, "brief", "watch"), "TEST_BLIND_TOKEN="+token(t, namespace, "blind", "create", "delete"))
			output, err := command.CombinedOutput()
			require.NoError(t, err, "%s", output)
			assert.NotContains(t, string(output), "skipped")
			t.Logf("%s", output)
		})
	}
}

// writeCertificate writes one for 127.0.0.1 that is its own authority.
func writeCertificate(t *testing.T, certificate, key string) {
	t.Helper()
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	private, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	require.NoError(t, os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
}

// token is that of a new ServiceAccount with verbs on the namespace's pods.
func token(t *testing.T, namespace, name string, verbs ...string) string {
	t.Helper()
	kube, meta, options := node.Client(t), metav1.ObjectMeta{Name: name}, metav1.CreateOptions{}
	_, err := kube.CoreV1().ServiceAccounts(namespace).Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: meta}, options)
	require.NoError(t, err)
	_, err = kube.RbacV1().Roles(namespace).Create(t.Context(), &rbacv1.Role{
		ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: verbs}},
	}, options)
	require.NoError(t, err)
	_, err = kube.RbacV1().RoleBindings(namespace).Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name}},
	}, options)
	require.NoError(t, err)
	issued, err := kube.CoreV1().ServiceAccounts(namespace).CreateToken(t.Context(), name, &authenticationv1.TokenRequest{}, options)
	require.NoError(t, err)
	return issued.Status.Token
}
