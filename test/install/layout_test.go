package install

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"flag"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podmuster/muster/test/harness/node"
)

var layoutName = flag.String("layout", "chart", "how to install: chart, manifest, three (NATS servers), or replicated (three, listed namespaces and own certificates)")

const plainManifest = "../../deploy/muster.yaml"

// layout is one way to install Muster.
type layout struct {
	servers            int
	ownCertificates    bool
	defaults           bool // It has none of siteValues.
	install, uninstall func(*testing.T)
}

func chosenLayout(t *testing.T) layout {
	uninstallChart := func(t *testing.T) { helm(t, "uninstall", "muster") }
	layouts := map[string]layout{
		"chart": {servers: 1, uninstall: uninstallChart, install: func(t *testing.T) { installChart(t) }},
		"three": {servers: 3, uninstall: uninstallChart, install: func(t *testing.T) { installChart(t, "--set", "nats.replicas=3") }},
		"replicated": {servers: 3, ownCertificates: true, uninstall: uninstallChart, install: func(t *testing.T) {
			makeHome(t)
			storeOwnCertificates(t)
			installChart(t, "--set", "nats.replicas=3,namespaces={ml,small},watcher.readNodes=true,statusd.tlsSecret=api,nats.tlsSecret=nats")
		}},
		"manifest": {
			servers:   1,
			defaults:  true,
			uninstall: func(t *testing.T) { must(t, kubectl(t, "delete", "-f", plainManifest, "--timeout=2m"), "") },
			install: func(t *testing.T) {
				must(t, kubectl(t, "apply", "-f", plainManifest), "")
				awaitReady(t)
			},
		},
	}
	require.Contains(t, layouts, *layoutName)
	return layouts[*layoutName]
}

// certificateFiles returns what a Secret of cert-manager's holds.
func certificateFiles(t *testing.T, authority tls.Certificate, hosts ...string) map[string][]byte {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	certificate, err := x509.CreateCertificate(rand.Reader,
		&x509.Certificate{DNSNames: hosts, NotAfter: time.Now().Add(time.Hour)}, authority.Leaf, key.Public(), authority.PrivateKey)
	require.NoError(t, err)
	keyDER, err := x509.MarshalECPrivateKey(key)
	require.NoError(t, err)
	return map[string][]byte{
		"ca.crt":                authorityPEM(authority),
		corev1.TLSCertKey:       pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		corev1.TLSPrivateKeyKey: pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}),
	}
}

func storeOwnCertificates(t *testing.T) {
	storeCertificate(t, "api", statusdName, statusdName+".cluster.local")
	storeCertificate(t, "nats", natsName, natsName+".cluster.local", "*.muster-nats-peers."+home+".svc", "localhost")
}

// storeCertificate renews the one that is there, if any.
func storeCertificate(t *testing.T, name string, hosts ...string) {
	secrets := node.Client(t).CoreV1().Secrets(home)
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Type: corev1.SecretTypeTLS, Data: certificateFiles(t, node.Authority(t), hosts...),
	}
	_, err := secrets.Create(t.Context(), secret, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		_, err = secrets.Update(t.Context(), secret, metav1.UpdateOptions{})
	}
	require.NoError(t, err)
}

// authority returns the CA of the servers' certificates. It reads the chart's as a user with no right to Secrets.
func (l layout) authority(t *testing.T) []byte {
	if l.ownCertificates {
		return authorityPEM(node.Authority(t))
	}
	return []byte(must(t, kubectl(t, "--as=grace", "-n", home, "get", "configmap", "muster-ca", "-o", `jsonpath={.data.ca\.crt}`), ""))
}

func authorityPEM(authority tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Leaf.Raw})
}
