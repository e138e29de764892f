package install

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/podmuster/muster/test/harness"
)

const withTLS = "nats.replicas=3,nats.tlsSecret=certificate"

func newAuthority(t *testing.T) tls.Certificate {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, NotAfter: time.Now().Add(time.Hour)}
	template.Subject.CommonName = rand.Text()
	raw, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(raw)
	require.NoError(t, err)
	return tls.Certificate{Leaf: leaf, PrivateKey: private}
}

// startNATS runs a rendered configuration on loopback, with the files of its Secret.
func startNATS(t *testing.T, config string, files map[string][]byte, routePort int) *server.Server {
	folder := t.TempDir()
	files["nats.conf"] = []byte(strings.ReplaceAll(config, "/secrets/tls", folder))
	for name, data := range files {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), data, 0o600))
	}
	t.Setenv("POD_NAME", "server"+rand.Text())
	options, err := server.ProcessConfigFile(filepath.Join(folder, "nats.conf"))
	require.NoError(t, err)
	options.Host, options.Port, options.HTTPPort, options.StoreDir, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, 0, folder, true
	options.Cluster.Host, options.Cluster.Port = options.Host, routePort
	started, err := server.NewServer(options)
	require.NoError(t, err)
	started.Start()
	t.Cleanup(func() {
		started.Shutdown()
		started.WaitForShutdown()
	})
	require.True(t, started.ReadyForConnections(harness.Patience))
	return started
}

func TestTheChartsNATSServesOnlyTLS(t *testing.T) {
	config := rendered[corev1.ConfigMap](t, "ConfigMap", "muster-nats", "--set", withTLS)[0].Data["nats.conf"]
	for _, user := range strings.Fields("LAUNCHER WATCHER STATUSD MIRROR SUBSCRIBER ADMIN ROUTE") {
		t.Setenv(user+"_PASSWORD", "secret")
	}
	route, err := net.ResolveTCPAddr("tcp", harness.FreeAddress(t))
	require.NoError(t, err)
	for i := range 3 {
		t.Setenv(fmt.Sprint("ROUTE_", i), fmt.Sprintf(`"nats://route:secret@localhost:%d"`, route.Port))
	}
	authority := newAuthority(t)
	first := startNATS(t, config, certificateFiles(t, authority, natsName, "localhost"), route.Port)
	second := startNATS(t, config, certificateFiles(t, authority, natsName, "localhost"), server.RANDOM_PORT)
	harness.Eventually(t, func(c *assert.CollectT) { assert.Positive(c, second.NumRoutes()) })

	for address, demand := range map[string]string{first.Addr().String(): `"tls_required":true`, route.String(): ""} {
		plain, err := net.Dial("tcp", address)
		require.NoError(t, err)
		defer plain.Close()
		// A route says nothing before its handshake, and hangs up on anything else.
		_, err = fmt.Fprint(plain, `CONNECT {"user": "admin", "pass": "secret"}`+"\r\nPING\r\n")
		require.NoError(t, err)
		greeting, _ := bufio.NewReader(plain).ReadString('\n')
		assert.Contains(t, greeting, demand)
		assert.Equal(t, demand == "", greeting == "", greeting)
	}

	connect := func(config *tls.Config) error {
		conn, err := nats.Connect(first.Addr().String(), nats.Secure(config), nats.UserInfo("launcher", "secret"), nats.Timeout(harness.Patience))
		conn.Close()
		return err
	}
	assert.NoError(t, connect(trusting(authority, natsName)))
	assert.ErrorContains(t, connect(trusting(newAuthority(t), natsName)), "unknown authority")
}

func TestEachServiceVerifiesNATSAndLacksItsKey(t *testing.T) {
	pods := []corev1.PodSpec{rendered[appsv1.StatefulSet](t, "StatefulSet", "muster-statusd", "--set", withTLS)[0].Spec.Template.Spec}
	for _, d := range rendered[appsv1.Deployment](t, "Deployment", "", "--set", withTLS) {
		pods = append(pods, d.Spec.Template.Spec)
	}
	require.Len(t, pods, 4)
	for _, pod := range pods {
		assert.Subset(t, pod.Containers[0].Args, []string{"--nats=tls://" + natsName + ":4222", "--nats-ca=/secrets/nats-ca/ca.crt"})
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == "nats-ca" })]
		assert.Equal(t, &corev1.SecretVolumeSource{SecretName: "certificate", Items: []corev1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}}}, volume.Secret)
	}
	_, err := render(t, "--set", withTLS+",nats.external.url=nats://nats.invalid")
	assert.ErrorContains(t, err, "set nats.external.caSecret")
}
