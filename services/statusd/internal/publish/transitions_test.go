package publish

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmuster/muster/internal/bus/streams"
	"github.com/podmuster/muster/internal/store/eventlog"
	"github.com/podmuster/muster/test/harness/inprocess"
)

func TestLargeStatusesDoNotFillTheDisk(t *testing.T) {
	conn, err := nats.Connect(inprocess.NATS(t))
	require.NoError(t, err)
	defer conn.Close()
	client, err := streams.New(conn, 1)
	require.NoError(t, err)
	written := newTransitions(client)
	written.epoch, written.maxBytes = "epoch", 1<<20

	const count, size = 200, 32 << 10
	for revision := range uint64(count) {
		status := statusAt("a", revision+1)
		status.Annotations = map[string]string{"notes": strings.Repeat("x", size)}
		written.add(status)
		require.NoError(t, written.catchUp(t.Context(), nil))
	}
	stream, err := client.Stream(t.Context(), eventlog.TransitionsStream)
	require.NoError(t, err)
	state := stream.CachedInfo().State
	assert.EqualValues(t, count, state.LastSeq, "each is written once")
	assert.Less(t, state.Bytes, written.maxBytes+2*size)
	assert.Greater(t, state.Bytes, written.maxBytes/2)
}
