package auth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/services/statusd"
	"github.com/podmuster/muster/test/harness/node"
)

// issue signs a certificate, which signs itself if there is no issuer.
func issue(t *testing.T, template x509.Certificate, issuer *tls.Certificate) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	if template.NotBefore = time.Now().Add(-time.Hour); template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(time.Hour)
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: &template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, &template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return tls.Certificate{Certificate: append([][]byte{der}, issuer.Certificate...), PrivateKey: key, Leaf: leaf}
}

func authority(name string) x509.Certificate {
	return x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
}

func certificatePEM(leaf *x509.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: leaf.Raw})
}

// renew writes a new self-signed certificate for loopback.
func renew(t *testing.T, certFile, keyFile string) {
	certificate := issue(t, x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}, nil)
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(certFile, certificatePEM(certificate.Leaf), 0o600))
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}

func TestTLS(t *testing.T) {
	w := newWorld(t)
	folder := t.TempDir()
	certFile, keyFile := filepath.Join(folder, "tls.crt"), filepath.Join(folder, "tls.key")
	renew(t, certFile, keyFile)
	s := w.statusd(forever, func(config *statusd.Config) { config.TLSCert, config.TLSKey = certFile, keyFile })
	current := func() string {
		data, err := os.ReadFile(certFile)
		require.NoError(t, err)
		return writeFile(t, string(data))
	}
	status := func(flags ...string) string {
		_, output := muster(t, append(flags, "status", "-n", w.a, "--server", "https://"+s.address, "--token", w.root.token)...)
		return output
	}
	const works, untrusted = "No clusters found", "is not trusted"

	assert.Contains(t, status(), untrusted)
	assert.Empty(t, s.questions(), "the token was not sent")
	first := current()
	assert.Contains(t, status("--certificate-authority", first), works)
	assert.Error(t, methods(w.a, "x")["list"](t.Context(), s.as(w.root)), "plain HTTP")

	renew(t, certFile, filepath.Join(folder, "not yet in place"))
	assert.Contains(t, status("--certificate-authority", first), works, "half a renewal")
	renew(t, certFile, keyFile)
	assert.Contains(t, status("--certificate-authority", current()), works)
	assert.Contains(t, status("--certificate-authority", first), untrusted)

	// Only the tunnel's listener takes a certificate in place of a token.
	ca := node.Authority(t)
	certificate := issue(t, person("ada"), &ca)
	assertCode(t, connect.CodeUnauthenticated, methods("", "")["list"](t.Context(), overTLS(t, s.address, "", certificate)))
	assert.NoError(t, methods(w.a, "x")["watch"](t.Context(), overTLS(t, s.address, w.root.token)))
}

func person(name string, groups ...string) x509.Certificate {
	return x509.Certificate{Subject: pkix.Name{CommonName: name, Organization: groups}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
}

// overTLS speaks gRPC, so it needs HTTP/2.
func overTLS(t *testing.T, address, token string, certificates ...tls.Certificate) client {
	transport := &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true, Certificates: certificates}}
	return musterv1connect.NewClusterServiceClient(presenting(t, transport, token), "https://"+address, connect.WithGRPC())
}

func TestClientCertificates(t *testing.T) {
	w := newWorld(t)
	s := w.statusd(forever)
	ca, foreign, team := node.Authority(t), issue(t, authority("foreign"), nil), w.unique()
	w.grant(group(team), w.a, "create", "get", "list")
	w.grant(group("system:authenticated"), w.b, "list")
	list := func(s *server, namespace, token string, certificates ...tls.Certificate) error {
		return methods(namespace, "x")["list"](t.Context(), overTLS(t, s.tunnel, token, certificates...))
	}

	ada := issue(t, person("ada", team), &ca)
	launched, err := overTLS(t, s.tunnel, "", ada).LaunchCluster(t.Context(), parked(w.a, "x"))
	require.NoError(t, err)
	assert.Equal(t, "ada", launched.GetCluster().GetOwner())
	assert.Equal(t, v1.State_STATE_INIT, launched.GetCluster().GetState())
	withoutTeam := issue(t, person("ada"), &ca)
	assertCode(t, connect.CodePermissionDenied, list(s, w.a, "", withoutTeam))
	assert.NoError(t, list(s, w.b, "", withoutTeam), "as system:authenticated")
	intermediate := issue(t, authority("intermediate"), &ca)
	assert.NoError(t, list(s, w.a, "", issue(t, person("ada", team), &intermediate)))
	assert.NoError(t, list(s, w.a, w.root.token))
	assertCode(t, connect.CodeUnauthenticated, list(s, w.a, ""))

	expired, forServers := person("ada", team), person("ada", team)
	expired.NotAfter, forServers.ExtKeyUsage = time.Now().Add(-time.Minute), []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	stranger := issue(t, person("ada", team), &foreign)
	for kind, certificate := range map[string]tls.Certificate{
		"another CA's": stranger, "self-signed": issue(t, person("ada", team), nil), "expired": issue(t, expired, &ca),
		"a server's": issue(t, forServers, &ca), "nameless": issue(t, person("", team), &ca), "signed by a user": issue(t, person("bob", team), &ada),
	} {
		assertCode(t, connect.CodeUnauthenticated, list(s, w.a, "", certificate), kind)
	}
	assert.NoError(t, list(s, w.a, w.root.token, stranger), "the token counts if the certificate does not")

	proxied := w.statusd(forever)
	published, err := json.Marshal(map[string]any{"data": map[string]string{"requestheader-client-ca-file": string(certificatePEM(foreign.Leaf))}})
	require.NoError(t, err)
	proxied.interpose(func(request string) (*http.Response, error) {
		if !strings.Contains(request, "configmaps") {
			return nil, nil
		}
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(string(published)))}, nil
	})
	assertCode(t, connect.CodeUnauthenticated, list(proxied, w.a, "", stranger), "the front proxy's CA")
}
