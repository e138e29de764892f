package auth

import (
	"cmp"
	"context"
	"fmt"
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
	"github.com/podmuster/muster/internal/local"
	"github.com/podmuster/muster/test/harness"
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

func run(ctx context.Context, output *screen, args ...string) int {
	return cli.Main(ctx, args, strings.NewReader(""), output, output)
}

func muster(t *testing.T, args ...string) (int, string) {
	var output screen
	return run(t.Context(), &output, args...), output.String()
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
		{"--server " + recorder.URL, "[]", "Pass the token with MUSTER_TOKEN or --token"},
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
		code, output := muster(t, append(strings.Fields(c.flags), "status", "--kubeconfig", kubeconfig)...)
		assert.Equal(t, 1, code, c.flags)
		assert.Contains(t, output, c.said, c.flags)
		assert.NotContains(t, output, "given", c.flags)
		assert.Equal(t, before+c.sent, received.String(), c.flags)
	}
}

func TestASilentAPIServerIsGivenUpSoon(t *testing.T) {
	t.Parallel()
	silent := harness.Listen(t)
	kubeconfig := install(t, httptest.NewTLSServer, nil).kubeconfig(&clientcmdapi.AuthInfo{Token: "t"},
		func(c *clientcmdapi.Cluster) { c.Server = "https://" + silent.Addr().String() })
	start := time.Now()
	code, output := muster(t, "status", "--kubeconfig", kubeconfig)
	assert.Equal(t, 1, code)
	assert.Contains(t, output, "no answer in 4s")
	assert.Contains(t, output, "muster serve")
	assert.Less(t, time.Since(start), 15*time.Second)
}

// Not parallel, since it sets the environment. A stand-in takes the place of statusd, to see what it is sent.
func TestChoiceOfServerAndToken(t *testing.T) {
	harness.NewHome(t)
	var received screen
	recorder := func(name string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(&received, "%s got %s", name, r.Header.Get("Authorization"))
			w.WriteHeader(http.StatusUnauthorized)
		})
	}
	status := func(flags ...string) string {
		before := received.String()
		_, output := muster(t, append(flags, "status")...)
		return cmp.Or(strings.TrimPrefix(received.String(), before), output)
	}
	statusd := httptest.NewUnstartedServer(recorder("installed"))
	statusd.EnableHTTP2 = true
	statusd.StartTLS()
	defer statusd.Close()
	here := install(t, httptest.NewTLSServer, map[string]string{"muster-system/muster-statusd-0": statusd.Listener.Addr().String()})
	path := here.kubeconfig(&clientcmdapi.AuthInfo{Token: "the-kubeconfigs"})
	t.Setenv("KUBECONFIG", path)
	assert.Equal(t, "installed got Bearer the-kubeconfigs", status())

	own := httptest.NewServer(recorder("own"))
	defer own.Close()
	withdraw, err := local.Publish(local.Record{URL: own.URL, Token: "chosen", Lasting: true, Kubernetes: local.Kubernetes{Server: here.api.URL}})
	require.NoError(t, err)
	defer withdraw()
	assert.Equal(t, "own got Bearer chosen", status())
	assert.Equal(t, "own got Bearer chosen", status("--kubeconfig", path))
	assert.Equal(t, "installed got Bearer the-kubeconfigs", status("--muster-namespace", "muster-system"))

	withdraw()
	for exported, presented := range map[string]string{"chosen": "the-kubeconfigs", local.NewToken(): "the-kubeconfigs", "from-kubernetes": "from-kubernetes"} {
		t.Setenv(local.TokenVariable, exported)
		assert.Equal(t, "installed got Bearer "+presented, status())
		assert.Equal(t, "installed got Bearer given", status("--token", "given"))
	}

	t.Setenv("MUSTER_NAMESPACE", "elsewhere")
	assert.Contains(t, status(), "Start one with `muster serve`, install one")
	here.become(map[string]string{"elsewhere/muster-statusd-0": unready})
	assert.Contains(t, status(), "pod muster-statusd-0 is not ready")
}
