package node

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Authority returns the certificate and key with which the node signs its clients' certificates.
func Authority(t testing.TB) tls.Certificate {
	t.Helper()
	file := Config(t).CAFile
	authority, err := tls.LoadX509KeyPair(file, filepath.Join(filepath.Dir(file), "ca.key"))
	require.NoError(t, err)
	return authority
}

// CertificateKubeconfig returns the path of a kubeconfig whose only credential is a client
// certificate, as in kind's. The user has no rights until the test binds some.
func CertificateKubeconfig(t testing.TB, user string, groups ...string) string {
	t.Helper()
	authority := Authority(t)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:   pkix.Name{CommonName: user, Organization: groups},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, authority.Leaf, key.Public(), authority.PrivateKey)
	require.NoError(t, err)
	keyDER, err := x509.MarshalECPrivateKey(key)
	require.NoError(t, err)

	return EditedKubeconfig(t, func(_ *clientcmdapi.Cluster, credentials *clientcmdapi.AuthInfo) {
		*credentials = clientcmdapi.AuthInfo{
			ClientCertificateData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
			ClientKeyData:         pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}),
		}
	})
}

// ServerCertificate returns one for some names, from the node's [Authority], which its container runtime trusts.
func ServerCertificate(t testing.TB, names ...string) tls.Certificate {
	t.Helper()
	authority := Authority(t)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	certificate, err := x509.CreateCertificate(rand.Reader,
		&x509.Certificate{DNSNames: names, NotAfter: time.Now().Add(24 * time.Hour)}, authority.Leaf, key.Public(), authority.PrivateKey)
	require.NoError(t, err)
	return tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: key}
}
