package durability

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmuster/muster/internal/bus/broker"
	"github.com/podmuster/muster/test/harness"
)

func TestTheChartsNATSFailsItsLivenessProbeAfterAFullDisk(t *testing.T) {
	t.Parallel()
	data, fill := smallDisk(t)
	clients, monitor, file := harness.FreeAddress(t), harness.FreeAddress(t), filepath.Join(t.TempDir(), "nats.conf")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil,
		"listen: %q\nhttp: %q\nlog_file: %q\njetstream {store_dir: %q, sync_interval: always}", clients, monitor, file+".log", data), 0o600))
	command, ended := broker.Server(), make(chan error)
	command.SetArgs([]string{file})
	go func() { ended <- command.ExecuteContext(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, <-ended) })
	awaitProbe := func(want int) {
		harness.Eventually(t, func(c *assert.CollectT) {
			status, body := harness.Get("http://" + monitor + "/healthz?js-enabled-only=true")
			assert.Equal(c, want, status, body)
		})
	}
	awaitProbe(http.StatusOK)
	conn := must(nats.Connect("nats://"+clients, nats.RetryOnFailedConnect(true)))
	defer conn.Close()
	js := must(jetstream.New(conn))
	must(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "log"}))
	must(js.Publish(t.Context(), "log", []byte("fits")))

	free := fill()
	_, err := js.Publish(t.Context(), "log", make([]byte, 50<<10))
	require.Error(t, err)
	free()
	_, err = js.Publish(t.Context(), "log", []byte("fits"))
	require.Error(t, err, "NATS now recovers by itself")
	awaitProbe(http.StatusServiceUnavailable)
}
