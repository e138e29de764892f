package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podmuster/muster/hack/testnode/registry"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/muster"
	"github.com/podmuster/muster/test/harness/node"
)

// Only the proxy can resolve these names. Tests use different ones, so that its log tells them apart.
const (
	publicRegistry  = "registry.outside.invalid"
	movingRegistry  = "moving.outside.invalid"
	privateRegistry = "private.outside.invalid"
	modelServer     = "models.outside.invalid"
	// outsideIP is on the node's loopback, which no pod can reach.
	outsideIP = "127.0.0.2"

	proxyPort = "3128"
	// runtimeIP is where the runtime finds the proxy, and so where its requests come from. Muster's come from node.IP.
	runtimeIP = "127.0.0.1"

	model = "the weights of the model"
)

// company is a node whose only way to the outside is a tinyproxy that wants a password.
type company struct {
	proxy                           *harness.Process
	proxyPassword, registryPassword string
	images                          *registry.Registry
}

func TestBehindAProxy(t *testing.T) {
	t.Parallel()
	co := newCompany(t)
	for name, test := range map[string]func(*testing.T){
		"one setting":    co.oneSettingIsEnough,
		"private image":  co.privateImageIsResolved,
		"pinned gang":    func(t *testing.T) { co.moveTag(t, "pinned", "first", "--resolve-digests") },
		"unpinned split": func(t *testing.T) { co.moveTag(t, "unpinned", "second") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func newCompany(t *testing.T) *company {
	t.Helper()
	co := &company{proxyPassword: rand.Text(), registryPassword: rand.Text()}
	runtimePassword := rand.Text()
	node.Own(t, "proxy", "MUSTER_NODE_PROXY=http://runtime:"+runtimePassword+"@"+net.JoinHostPort(runtimeIP, proxyPort))
	names := []string{publicRegistry, movingRegistry, privateRegistry, modelServer}
	co.serveOutside(t, names)

	hosts := writeTemporary(t, outsideIP+" "+strings.Join(names, " ")+"\n")
	config := writeTemporary(t, fmt.Sprintf("Port %s\nListen 0.0.0.0\nLogLevel Info\nBasicAuth runtime %s\nBasicAuth muster %s\n",
		proxyPort, runtimePassword, co.proxyPassword))
	co.proxy = harness.Start(t, node.Visitor(t, "sh", "-c", `mount --bind "$0" /etc/hosts && exec tinyproxy -d -c "$1"`, hosts, config))
	co.proxy.Stdout.Await(t, "Accepting connections")
	return co
}

func (co *company) serveOutside(t *testing.T, names []string) {
	t.Helper()
	busybox, err := node.Visitor(t, "sh", "-c", `cat "$(command -v busybox)"`).Output()
	require.NoError(t, err)
	applets, err := node.Visitor(t, "busybox", "--list").Output()
	require.NoError(t, err)
	co.images = registry.New(busybox, strings.Fields(string(applets)))

	routes := http.NewServeMux()
	routes.Handle(publicRegistry+"/", co.images)
	routes.Handle(movingRegistry+"/", co.images)
	routes.HandleFunc(privateRegistry+"/", func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != co.registryPassword {
			w.Header().Set("WWW-Authenticate", `Basic realm="private"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		co.images.ServeHTTP(w, r)
	})
	routes.HandleFunc(modelServer+"/model", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, model) })

	server := &http.Server{Handler: routes, ReadHeaderTimeout: harness.Patience}
	t.Cleanup(func() { server.Close() })
	secure := &tls.Config{Certificates: []tls.Certificate{node.ServerCertificate(t, names...)}}
	for _, listener := range []net.Listener{node.Listen(t, outsideIP+":80"), tls.NewListener(node.Listen(t, outsideIP+":443"), secure)} {
		go func() { _ = server.Serve(listener) }() // It always ends with an error.
	}
}

func writeTemporary(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// newUser has a server of its own, which serve starts.
func (co *company) newUser(t *testing.T) *muster.User {
	t.Helper()
	s := muster.NewServer(t, node.Kubeconfig(t), t.TempDir())
	node.Forward(t, s.Address)
	node.Forward(t, s.NATSAddress)
	return muster.UserOf(t, s)
}

// serve kills the user's server if it runs, and starts it in the node's network.
func (co *company) serve(u *muster.User, flags ...string) {
	u.T.Helper()
	s := u.Server
	if s.Process != nil {
		s.Process.Kill()
	}
	command := node.Visitor(u.T, append(s.Command(u.T).Args, flags...)...)
	command.Env = append(command.Env, "SSL_CERT_FILE="+node.Config(u.T).CAFile,
		"HTTP_PROXY=", "HTTPS_PROXY=", "NO_PROXY=", "http_proxy=", "https_proxy=", "no_proxy=")
	s.Process = harness.Start(u.T, command)
	require.NoError(u.T, s.Process.AwaitReady(s.Address))
}

// storeProxy writes the Secret "proxy", and returns the flag that names it.
func storeProxy(u *muster.User, password string) string {
	u.T.Helper()
	url := "http://muster:" + password + "@" + net.JoinHostPort(node.IP, proxyPort)
	storeSecret(u, "proxy", corev1.SecretTypeOpaque, map[string]string{"HTTP_PROXY": url, "HTTPS_PROXY": url})
	return "--proxy-secret=" + u.Namespace + "/proxy"
}

func storeSecret(u *muster.User, name string, kind corev1.SecretType, data map[string]string) {
	u.T.Helper()
	secrets := u.Kube.CoreV1().Secrets(u.Namespace)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Type: kind, StringData: data}
	if _, err := secrets.Update(u.T.Context(), secret, metav1.UpdateOptions{}); err != nil {
		_, err = secrets.Create(u.T.Context(), secret, metav1.CreateOptions{})
		require.NoError(u.T, err)
	}
}

var proxyLogLine = regexp.MustCompile(`(Connect|Request) \(file descriptor (\d+)\): (.*?)(?: HTTP/\S+)?\r?\n`)

// proxied lists the proxy's requests as "CLIENT METHOD TARGET".
func (co *company) proxied() []string {
	var requests []string
	clients := map[string]string{}
	for _, match := range proxyLogLine.FindAllStringSubmatch(co.proxy.Stdout.String(), -1) {
		if kind, descriptor, rest := match[1], match[2], match[3]; kind == "Connect" {
			clients[descriptor] = rest
		} else {
			requests = append(requests, clients[descriptor]+" "+rest)
		}
	}
	return requests
}
