package e2e

import (
	"crypto/rand"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/podmuster/muster/test/harness/node"
)

// editedKubeconfig returns the path of a changed copy of the node's kubeconfig.
func editedKubeconfig(t *testing.T, edit func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) string {
	t.Helper()
	config, err := clientcmd.LoadFromFile(node.Kubeconfig(t))
	require.NoError(t, err)
	require.NoError(t, clientcmd.ResolveLocalPaths(config))
	current := config.Contexts[config.CurrentContext]
	edit(config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo])
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*config, path))
	return path
}

func apiServer(t *testing.T) *url.URL {
	t.Helper()
	address, err := url.Parse(node.Config(t).Host)
	require.NoError(t, err)
	return address
}

// tappedKubeconfig shows tap each request that the API server has answered, before its sender hears.
func tappedKubeconfig(t *testing.T, tap func(*http.Request)) string {
	t.Helper()
	return frontedKubeconfig(t, tap, func(http.ResponseWriter, *http.Request) bool { return false })
}

// frontedKubeconfig also lets a function answer in the API server's place, and report that it has.
func frontedKubeconfig(t *testing.T, tap func(*http.Request), answer func(http.ResponseWriter, *http.Request) bool) string {
	t.Helper()
	target, token := apiServer(t), rand.Text()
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
	return editedKubeconfig(t, func(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})
		*cluster = clientcmdapi.Cluster{Server: proxy.URL, CertificateAuthorityData: authority}
		*user = clientcmdapi.AuthInfo{Token: token}
	})
}

func createsPod(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/pods")
}

// cable is a TCP connection to the API server that a test can pull out.
type cable struct {
	t               *testing.T
	address, target string
	kubeconfig      string
	// unplug refuses new connections and breaks the open ones.
	unplug func()
}

func newCable(t *testing.T) *cable {
	t.Helper()
	target := apiServer(t)
	c := &cable{t: t, address: freeAddress(t), target: target.Host}
	c.kubeconfig = editedKubeconfig(t, func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		cluster.Server, cluster.TLSServerName = "https://"+c.address, target.Hostname()
	})
	c.plugIn()
	t.Cleanup(func() { c.unplug() })
	return c
}

func (c *cable) plugIn() {
	c.t.Helper()
	listener, err := net.Listen("tcp", c.address)
	require.NoError(c.t, err)
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			defer client.Close()
			go c.carry(client)
		}
	})
	c.unplug = func() {
		listener.Close()
		accepting.Wait()
	}
}

func (c *cable) carry(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", c.target)
	if err != nil {
		return
	}
	// Either copy ends with an error when the cable is pulled.
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}
