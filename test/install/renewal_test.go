package install

import (
	"crypto/tls"
	"crypto/x509"
	"flag"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmuster/muster/test/harness"
)

var lifetime = flag.Duration("lifetime", 0, "give the CA and the certificates this lifetime, such as 4m, and watch until all have been outlived")

// served returns the certificates that statusd and NATS give a new connection, verified with the CA of the moment.
func served(t *testing.T, c require.TestingT, layout layout) (statusd, server *x509.Certificate) {
	authority := layout.authority(t)
	relay, err := serviceNamed(t, "muster-statusd").Dial("", "")
	require.NoError(c, err)
	defer relay.Close()
	api := tls.Client(relay, trusting(authority, statusdName))
	require.NoError(c, api.HandshakeContext(t.Context()))

	servers := serviceNamed(t, "muster-nats")
	conn, err := nats.Connect("tls://"+servers.ip, nats.SetCustomDialer(servers), nats.Secure(trusting(authority, natsName)),
		nats.UserInfo("subscriber", secret(t, "subscriber")), nats.Timeout(harness.Patience))
	require.NoError(c, err)
	defer conn.Close()
	state, err := conn.TLSConnectionState()
	require.NoError(c, err)
	return api.ConnectionState().PeerCertificates[0], state.PeerCertificates[0]
}

func renewalsAreServed(t *testing.T, layout layout, ada user) {
	containers := func() string {
		return must(t, kubectl(t, "-n", home, "get", "pods", "-o", "jsonpath={..containerStatuses[*].containerID}"), "")
	}
	before := containers()
	// It does not reconnect, so it shows whether a renewal cuts anyone off.
	listener := subscriber(t, layout)
	oldStatusd, oldServer := served(t, t, layout)

	switch {
	case *lifetime != 0:
		// Whatever is valid now, the CA included, will have expired by the end.
		for end := time.Now().Add(*lifetime); time.Now().Before(end); <-time.After(3 * time.Second) {
			served(t, t, layout)
		}
	case layout.ownCertificates:
		storeOwnCertificates(t)
	default:
		for _, name := range []string{"muster-statusd-tls", "muster-nats-tls"} {
			must(t, kubectl(t, "-n", home, "patch", "secret", name, "--type=json", "-p", `[{"op": "remove", "path": "/data/tls.crt"}]`), "")
		}
		harness.Eventually(t, func(c *assert.CollectT) {
			for _, name := range []string{"muster-statusd-tls", "muster-nats-tls"} {
				assert.NotEmpty(c, must(t, kubectl(t, "-n", home, "get", "secret", name, "-o", `jsonpath={.data.tls\.crt}`), ""))
			}
		})
	}
	harness.Eventually(t, func(c *assert.CollectT) {
		// A change to a pod makes its kubelet refresh the volumes now, and not within 90 s.
		must(t, kubectl(t, "-n", home, "annotate", "pods", "-l", "app.kubernetes.io/component in (nats,statusd)", "--overwrite", "look="+time.Now().String()), "")
		statusd, server := served(t, c, layout)
		assert.False(c, statusd.Equal(oldStatusd), "statusd has its old certificate")
		assert.False(c, server.Equal(oldServer), "NATS has its old certificate")
	})

	_, err := ada.muster(t, gang("renewed"), "launch", "-f", "-")
	require.NoError(t, err)
	harness.Eventually(t, func(c *assert.CollectT) { assert.Equal(c, up, stored(t, c, listener, "ml.renewed").GetState()) })
	_, err = ada.muster(t, "", "down", "renewed")
	require.NoError(t, err)
	assert.Equal(t, before, containers())
}
