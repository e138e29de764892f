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

var layoutName = flag.String("layout", "chart", "how to install: chart, manifest, or replicated (three NATS servers, listed namespaces and TLS)")

const plainManifest = "../../deploy/muster.yaml"

// layout is one way to install Muster.
type layout struct {
	servers            int
	tls                bool
	defaults           bool // It has none of siteValues.
	install, uninstall func(*testing.T)
}

func chosenLayout(t *testing.T) layout {
	uninstallChart := func(t *testing.T) { helm(t, "uninstall", "muster") }
	layouts := map[string]layout{
		"chart": {servers: 1, uninstall: uninstallChart, install: func(t *testing.T) { installChart(t) }},
		"replicated": {servers: 3, tls: true, uninstall: uninstallChart, install: func(t *testing.T) {
			makeHome(t)
			storeCertificate(t, "api", statusdName)
			storeCertificate(t, "nats", natsName, "*.muster-nats-peers."+home+".svc")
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
		"ca.crt":                pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Leaf.Raw}),
		corev1.TLSCertKey:       pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		corev1.TLSPrivateKeyKey: pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}),
	}
}

// storeCertificate does nothing if the Secret exists.
func storeCertificate(t *testing.T, name string, hosts ...string) {
	_, err := node.Client(t).CoreV1().Secrets(home).Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Type: corev1.SecretTypeTLS, Data: certificateFiles(t, node.Authority(t), hosts...),
	}, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		require.NoError(t, err)
	}
}
