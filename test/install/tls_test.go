package install

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/podmuster/muster/internal/bus/broker"
	"github.com/podmuster/muster/test/harness"
)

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

// trio runs the chart's three NATS servers on loopback, with the configuration that it renders by default.
type trio struct {
	t       *testing.T
	config  string
	servers [3]member
}

type member struct {
	folder, clients, routes, probe string
	stop                           func()
}

func newTrio(t *testing.T) *trio {
	three := &trio{t: t, config: rendered[corev1.ConfigMap](t, "ConfigMap", "muster-nats", "--set", "nats.replicas=3")[0].Data["nats.conf"]}
	for _, user := range strings.Fields("LAUNCHER WATCHER STATUSD MIRROR SUBSCRIBER ADMIN ROUTE") {
		t.Setenv(user+"_PASSWORD", "secret")
	}
	for i := range three.servers {
		m := member{folder: t.TempDir(), clients: harness.FreeAddress(t), routes: harness.FreeAddress(t), probe: harness.FreeAddress(t), stop: func() {}}
		t.Setenv(fmt.Sprint("ROUTE_", i), fmt.Sprintf(`"nats://route:secret@%s"`, strings.Replace(m.routes, "127.0.0.1", "localhost", 1)))
		three.servers[i] = m
	}
	return three
}

// store writes the files of a server's Secret.
func (m member) store(t *testing.T, files map[string][]byte) {
	for name, data := range files {
		require.NoError(t, os.WriteFile(filepath.Join(m.folder, name), data, 0o600))
	}
}

// replace starts a server on the data of the one before it. With no files, it has no TLS.
func (three *trio) replace(i int, files map[string][]byte) {
	t, m := three.t, &three.servers[i]
	m.stop()
	config := strings.NewReplacer(
		"/secrets/tls", m.folder, "/data", m.folder, "$POD_NAME", fmt.Sprint("server", i), "10Gi", "1Gi",
		"http_port: 8222", "", "port: 4222", "listen: "+m.clients, "port: 6222", "listen: "+m.routes,
	).Replace(three.config)
	if files == nil {
		config = regexp.MustCompile(`tls \{.*\}`).ReplaceAllString(config, "")
	}
	m.store(t, files)
	m.store(t, map[string][]byte{"nats.conf": []byte(config + "\nlog_file: " + filepath.Join(m.folder, "log"))})

	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	command := broker.Server()
	command.SetArgs([]string{filepath.Join(m.folder, "nats.conf"), "--certificates", m.folder, "--probe-listen", m.probe})
	go func() {
		defer close(ended)
		assert.NoError(t, command.ExecuteContext(ctx))
	}()
	m.stop = func() {
		cancel()
		<-ended
	}
	t.Cleanup(m.stop)
}

func (m member) awaitStarted(t *testing.T) {
	t.Helper()
	harness.Eventually(t, func(c *assert.CollectT) {
		code, reason := harness.Get("http://" + m.probe)
		assert.Equal(c, http.StatusOK, code, reason)
	})
}

func (m member) connect(options ...nats.Option) (*nats.Conn, error) {
	return nats.Connect(m.clients, append(options, nats.UserInfo("admin", "secret"), nats.Timeout(harness.Patience), nats.NoReconnect())...)
}

func TestTheChartsNATSServesOnlyTLSAndFollowsARenewal(t *testing.T) {
	three, authority := newTrio(t), newAuthority(t)
	for i := range three.servers {
		three.replace(i, certificateFiles(t, authority, natsName, "localhost"))
	}
	for _, m := range three.servers {
		m.awaitStarted(t)
	}
	first := three.servers[0]

	for address, demand := range map[string]string{first.clients: `"tls_required":true`, first.routes: ""} {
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

	next := newAuthority(t)
	trustingNext := nats.Secure(trusting(authorityPEM(next), natsName))
	_, err := first.connect(trustingNext)
	assert.ErrorContains(t, err, "unknown authority")
	old, err := first.connect(nats.Secure(trusting(authorityPEM(authority), natsName)))
	require.NoError(t, err)
	defer old.Close()

	for _, m := range three.servers[:2] {
		m.store(t, certificateFiles(t, next, natsName, "localhost"))
		harness.Eventually(t, func(c *assert.CollectT) {
			conn, err := m.connect(trustingNext)
			require.NoError(c, err)
			conn.Close()
		})
	}
	assert.NoError(t, old.Flush(), "a connection outlives a renewal")
	// Only routes with the new certificates let the third server join again, and so hear the first.
	three.replace(2, certificateFiles(t, next, natsName, "localhost"))
	three.servers[2].awaitStarted(t)
	third, err := three.servers[2].connect(trustingNext)
	require.NoError(t, err)
	defer third.Close()
	greetings, err := third.SubscribeSync("hello")
	require.NoError(t, err)
	harness.Eventually(t, func(c *assert.CollectT) {
		require.NoError(c, old.Publish("hello", nil))
		_, err := greetings.NextMsg(harness.Tick)
		assert.NoError(c, err)
	})
}

func TestARollingUpdateTurnsTLSOnAndLosesNothing(t *testing.T) {
	three, authority := newTrio(t), newAuthority(t)
	for i := range three.servers {
		three.replace(i, nil)
	}
	for _, m := range three.servers {
		m.awaitStarted(t)
	}
	write := func(m member, options ...nats.Option) (sequence uint64) {
		conn, err := m.connect(options...)
		require.NoError(t, err)
		defer conn.Close()
		js, err := jetstream.New(conn)
		require.NoError(t, err)
		id := jetstream.WithMsgID(rand.Text())
		harness.Eventually(t, func(c *assert.CollectT) {
			_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "LOG", Replicas: 3})
			require.NoError(c, err)
			// Like Muster's leases, this one does not survive a restart.
			_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "LEASES", Replicas: 3, Storage: jetstream.MemoryStorage})
			require.NoError(c, err)
			_, err = js.Publish(t.Context(), "LEASES", nil)
			require.NoError(c, err)
			stored, err := js.Publish(t.Context(), "LOG", nil, id)
			require.NoError(c, err)
			sequence = stored.Sequence
		})
		return sequence
	}
	require.EqualValues(t, 1, write(three.servers[0]))

	// Like a StatefulSet, this goes on to the next server only when the probe has passed.
	for _, i := range []int{2, 1, 0} {
		three.replace(i, certificateFiles(t, authority, natsName, "localhost"))
		three.servers[i].awaitStarted(t)
		if i == 2 {
			require.EqualValues(t, 2, write(three.servers[0]), "the two old servers still take writes")
		}
	}
	assert.EqualValues(t, 3, write(three.servers[2], nats.Secure(trusting(authorityPEM(authority), natsName))))
}

func TestEachServiceVerifiesNATSAndLacksItsKey(t *testing.T) {
	for values, secret := range map[string]string{"nats.replicas=1": "muster-nats-tls", "nats.tlsSecret=own": "own"} {
		pods := []corev1.PodSpec{rendered[appsv1.StatefulSet](t, "StatefulSet", "muster-statusd", "--set", values)[0].Spec.Template.Spec}
		for _, d := range rendered[appsv1.Deployment](t, "Deployment", "", "--set", values) {
			if d.Name != "muster-keeper" {
				pods = append(pods, d.Spec.Template.Spec)
			}
		}
		require.Len(t, pods, 4)
		for _, pod := range pods {
			require.Subset(t, pod.Containers[0].Args, []string{"--nats=tls://" + natsName + ":4222", "--nats-ca=/secrets/nats-ca/ca.crt"})
			volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == "nats-ca" })]
			assert.Equal(t, &corev1.SecretVolumeSource{SecretName: secret, Items: []corev1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}}}, volume.Secret)
		}
	}
	_, err := render(t, "--set", "nats.tlsSecret=own,nats.external.url=nats://nats.invalid")
	assert.ErrorContains(t, err, "set nats.external.caSecret")
}

func TestTheKeeperGetsOnlyEmptySecretsAndNoneOfTheOperators(t *testing.T) {
	for values, want := range map[string]string{
		"nats.replicas=1":                       "muster-nats-tls muster-statusd-tls",
		"statusd.tlsSecret=own":                 "muster-nats-tls",
		"nats.tlsSecret=own":                    "muster-statusd-tls",
		"nats.external.url=nats://nats.invalid": "muster-statusd-tls",
	} {
		var certificates []string
		for _, secret := range rendered[corev1.Secret](t, "Secret", "", "--set", values) {
			assert.Empty(t, secret.Data)
			assert.Empty(t, secret.StringData)
			if strings.HasSuffix(secret.Name, "-tls") {
				certificates = append(certificates, secret.Name)
			}
		}
		assert.ElementsMatch(t, strings.Fields(want), certificates, values)
	}

	keeper := rendered[appsv1.Deployment](t, "Deployment", "muster-keeper", "--set", "statusd.extraNames={muster.invalid,192.0.2.1}")[0]
	assert.Regexp(t, `--certificate=muster-statusd-tls=\S*`+statusdName+`,\S*,muster.invalid,192.0.2.1 `, keeper.Spec.Template.Spec.Containers[0].Args)
}
