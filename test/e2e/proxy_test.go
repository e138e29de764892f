package e2e

import (
	"crypto/rand"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/podmuster/muster/test/harness/node"
)

// tappedKubeconfig shows tap each request that the API server has answered, before its sender hears.
func tappedKubeconfig(t *testing.T, tap func(*http.Request)) string {
	t.Helper()
	return frontedKubeconfig(t, tap, func(http.ResponseWriter, *http.Request) bool { return false })
}

// frontedKubeconfig also lets a function answer in the API server's place, and report that it has.
func frontedKubeconfig(t *testing.T, tap func(*http.Request), answer func(http.ResponseWriter, *http.Request) bool) string {
	t.Helper()
	token := rand.Text()
	target, err := url.Parse(node.Config(t).Host)
	require.NoError(t, err)
	transport, err := rest.TransportFor(node.Config(t))
	require.NoError(t, err)
	forward := &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Authorization")
		},
		ModifyResponse: func(response *http.Response) error { tap(response.Request); return nil },
		ErrorHandler:   func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The proxy has an administrator's rights.
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if !answer(w, r) {
			forward.ServeHTTP(w, r)
		}
	}))
	proxy.EnableHTTP2 = true
	proxy.StartTLS()
	t.Cleanup(proxy.Close)
	return node.EditedKubeconfig(t, func(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})
		*cluster = clientcmdapi.Cluster{Server: proxy.URL, CertificateAuthorityData: authority}
		*user = clientcmdapi.AuthInfo{Token: token}
	})
}

func createsPod(r *http.Request) bool { return postsPod(r) && !r.URL.Query().Has("dryRun") }

func postsPod(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/pods")
}
