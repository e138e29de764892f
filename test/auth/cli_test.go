package auth

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/podmuster/muster/internal/cli"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/node"
)

// screen can be read while a command writes to it.
type screen struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *screen) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func run(ctx context.Context, local string, output *screen, args ...string) int {
	return cli.Program{LocalServer: local}.Main(ctx, args, strings.NewReader(""), output, output)
}

// muster runs the command line with local in place of its default server.
func muster(t *testing.T, local string, args ...string) (int, string) {
	var output screen
	return run(t.Context(), local, &output, args...), output.String()
}

// nowhere is an address at which some other program answers.
func nowhere(t *testing.T) string {
	other := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(other.Close)
	return other.URL
}

func writeFile(t *testing.T, content string) string {
	name := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	return name
}

func TestWhereATokenMayGo(t *testing.T) {
	t.Parallel()
	var received screen
	recorder := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = received.Write([]byte("[" + r.Header.Get("Authorization") + "]"))
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer recorder.Close()
	redirector := httptest.NewServer(http.RedirectHandler(recorder.URL, http.StatusTemporaryRedirect))
	defer redirector.Close()
	kubeconfig := install(t, httptest.NewTLSServer, nil).kubeconfig(&clientcmdapi.AuthInfo{Token: "the-kubeconfigs"})

	for _, c := range []struct{ flags, sent, said string }{
		{"--server " + recorder.URL, "[]", "Pass a Kubernetes token with --token"},
		{"--server " + recorder.URL + " --token given", "[Bearer given]", "401"},
		{"--server " + redirector.URL + " --token given", "", "307"},
		{"--server http://muster.invalid --token given", "", "refusing to send --token"},
		{"--server 127.0.0.1.muster.invalid --token given", "", "refusing to send --token"},
		{"--server " + recorder.URL + " --token gi\x01ven", "", "--token: "},
		{"--server " + recorder.URL + " --certificate-authority " + kubeconfig, "", "starts with https://"},
		{"--server https://muster.invalid --certificate-authority " + kubeconfig, "", "holds no PEM certificate"},
		{"--certificate-authority " + kubeconfig, "", "needs --server"},
		{"--muster-namespace A", "", "--muster-namespace"},
	} {
		before := received.String()
		code, output := muster(t, nowhere(t), append(strings.Fields(c.flags), "status", "--kubeconfig", kubeconfig)...)
		assert.Equal(t, 1, code, c.flags)
		assert.Contains(t, output, c.said, c.flags)
		assert.NotContains(t, output, "given", c.flags)
		assert.Equal(t, before+c.sent, received.String(), c.flags)
	}
}

func TestChoiceOfServer(t *testing.T) {
	w := newWorld(t)
	local, installed := w.statusd(forever, withoutAuth), w.statusd(forever)
	here := install(t, httptest.NewTLSServer, map[string]string{"elsewhere/muster-statusd-0": installed.tunnel})
	kubeconfig := here.kubeconfig(&clientcmdapi.AuthInfo{Token: w.user().token})
	status := func(local string, flags ...string) string {
		_, output := muster(t, local, append(flags, "status", "-n", w.a)...)
		return output
	}
	// Only the installed server turns this user down.
	const fromLocal, fromInstalled = "No clusters found", "may not list pods"

	assert.Contains(t, status(local.address), fromLocal)
	assert.Contains(t, status(local.address, "--kubeconfig", kubeconfig, "--muster-namespace", "elsewhere"), fromInstalled)
	for _, empty := range []string{kubeconfig, node.Kubeconfig(t), node.CertificateKubeconfig(t, "nobody")} {
		output := status(local.address, "--kubeconfig", empty, "--muster-namespace", w.b)
		assert.Contains(t, output, "Using the local server")
		assert.Contains(t, output, fromLocal)
	}
	for _, flags := range [][]string{nil, {"--kubeconfig", kubeconfig}} {
		assert.Contains(t, status(nowhere(t), flags...), "Start one with `muster serve`, install one")
	}

	broken := here.kubeconfig(&clientcmdapi.AuthInfo{Token: "t"}, func(c *clientcmdapi.Cluster) { c.CertificateAuthorityData = nil })
	assert.Contains(t, status(local.address, "--kubeconfig", broken), "To use the local server instead")
}

func TestASilentAPIServerIsGivenUpSoon(t *testing.T) {
	t.Parallel()
	silent := harness.Listen(t)
	kubeconfig := install(t, httptest.NewTLSServer, nil).kubeconfig(&clientcmdapi.AuthInfo{Token: "t"},
		func(c *clientcmdapi.Cluster) { c.Server = "https://" + silent.Addr().String() })
	start := time.Now()
	code, output := muster(t, nowhere(t), "status", "--kubeconfig", kubeconfig)
	assert.Equal(t, 1, code)
	assert.Contains(t, output, "no answer in 4s")
	assert.Contains(t, output, "muster serve")
	assert.Less(t, time.Since(start), 15*time.Second)
}

// Not parallel, since it sets the environment.
func TestTheEnvironmentsKubeconfigComesAfterALocalServer(t *testing.T) {
	here := install(t, httptest.NewTLSServer, map[string]string{"elsewhere/muster-statusd-0": unready})
	t.Setenv("KUBECONFIG", here.kubeconfig(&clientcmdapi.AuthInfo{Token: "the-kubeconfigs"}))
	t.Setenv("MUSTER_NAMESPACE", "elsewhere")
	local := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"))
		w.Header().Set("Content-Type", "application/proto")
		if strings.Contains(r.URL.Path, "Health") {
			_, _ = w.Write([]byte{1 << 3, 1}) // Field 1 is SERVING.
		}
	}))
	defer local.Close()

	_, output := muster(t, local.URL, "status")
	assert.Contains(t, output, "No clusters found")
	_, output = muster(t, nowhere(t), "status")
	assert.Contains(t, output, "pod muster-statusd-0 is not ready")
}
