package registry

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

const (
	password = "hunter2"
	remote   = "registry.invalid/team/app:1"
)

var (
	someDigest = "sha256:" + strings.Repeat("ab", 32)
	// trusted is trusted through SSL_CERT_FILE alone.
	trusted tls.Certificate
)

func TestMain(m *testing.M) {
	public, private, err := ed25519.GenerateKey(nil)
	must(err)
	template := &x509.Certificate{
		DNSNames: []string{"registry.invalid", "auth.invalid", "cdn.registry.invalid"}, NotAfter: time.Now().Add(time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(err)
	trusted = tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}

	dir, err := os.MkdirTemp("", "registry")
	must(err)
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "ca.pem")
	must(os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	must(os.Setenv("SSL_CERT_FILE", file))
	m.Run()
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func unstarted(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(server.Close)
	return server
}

// serve returns the address of a plain server on loopback.
func serve(t *testing.T, handler http.HandlerFunc) string {
	server := unstarted(t, handler)
	server.Start()
	return server.Listener.Addr().String()
}

type proxyFunc = func(*url.URL) (*url.URL, error)

func via(address string) proxyFunc {
	return func(*url.URL) (*url.URL, error) {
		return &url.URL{Scheme: "http", Host: address, User: url.UserPassword("me", password)}, nil
	}
}

// behindProxy returns a proxy that takes every host to handler, over TLS.
func behindProxy(t *testing.T, handler http.HandlerFunc) proxyFunc {
	server := unstarted(t, handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{trusted}}
	server.StartTLS()
	return tunnelTo(t, server.Listener.Addr().String())
}

func tunnelTo(t *testing.T, address string) proxyFunc {
	return via(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Header.Get("Proxy-Authorization") != "Basic bWU6aHVudGVyMg==" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		far, err := net.Dial("tcp", address)
		must(err)
		defer far.Close()
		near, _, err := http.NewResponseController(w).Hijack()
		must(err)
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			defer near.Close()
			_, _ = io.Copy(near, far)
		}()
		_, _ = io.Copy(far, near)
	}))
}

func closedAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}

func found(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Docker-Content-Digest", someDigest)
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "private words", code) }
}

func demand(w http.ResponseWriter, challenge string) {
	w.Header().Set("WWW-Authenticate", challenge)
	w.WriteHeader(http.StatusUnauthorized)
}

func secretFor(key, username, password string) *corev1.Secret {
	return &corev1.Secret{Type: corev1.SecretTypeDockerConfigJson, Data: map[string][]byte{
		corev1.DockerConfigJsonKey: fmt.Appendf(nil, `{"auths":{%q:{"username":%q,"password":%q}}}`, key, username, password),
	}}
}

func resolve(t *testing.T, config Config, request Request) (string, *musterv1.Diagnosis) {
	t.Helper()
	r, err := New(config)
	require.NoError(t, err)
	digest, d := r.Resolve(t.Context(), request)
	require.NotEqual(t, digest == "", d == nil, "want a digest or a diagnosis")
	require.NotContains(t, d.String(), password)
	require.NotContains(t, d.String(), "private words")
	return digest, d
}

func verdictOf(d *musterv1.Diagnosis) string {
	return strings.TrimPrefix(d.GetCause().String(), "CAUSE_") + " " + strings.TrimPrefix(d.GetClass().String(), "CLASS_")
}
