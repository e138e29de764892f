package broker

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSubscribersReadStatusesAndTransitions(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	js := w.connect("subscriber")
	live := listen(t, js.Conn(), "muster.status.ml.*")
	bucket, err := js.KeyValue(t.Context(), "MUSTER_STATUS")
	require.NoError(t, err)
	entry, err := bucket.Get(t.Context(), "ml.a")
	require.NoError(t, err)
	assert.Equal(t, "up", string(entry.Value()))
	watch, err := bucket.WatchAll(t.Context(), jetstream.UpdatesOnly())
	require.NoError(t, err)

	w.put(statusOf+"ml.a", "failed")
	assert.Empty(t, until(t, live, "failed"))
	assert.Equal(t, "failed", string((<-watch.Updates()).Value()))

	consumer, err := js.CreateOrUpdateConsumer(t.Context(), transitionsStream,
		jetstream.ConsumerConfig{Durable: "bot", FilterSubject: "muster.transitions.*.*.up"})
	require.NoError(t, err)
	message, err := consumer.Next(jetstream.FetchMaxWait(patience))
	require.NoError(t, err)
	assert.Equal(t, "muster.transitions.ml.a.up", message.Subject())
	assert.NoError(t, message.DoubleAck(t.Context()))
}

func TestMirrorsAnswerFlowControl(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	asked := listen(t, w.admin.Conn(), "$JS.FC.>")
	for range 40 {
		w.put("muster.transitions.ml.a.up", strings.Repeat("x", 256<<10))
	}
	w.awaitMirrors(1, 41)
	_, err := asked.NextMsg(patience)
	assert.NoError(t, err)
}

func TestAnExpiredStatusLeavesTheMirror(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.put(statusOf+"ml.b", "up")
	w.awaitMirrors(2, 1)
	origin, err := w.admin.Stream(t.Context(), bucketStream)
	require.NoError(t, err)
	require.NoError(t, origin.Purge(t.Context(), jetstream.WithPurgeSubject(statusOf+"ml.a")))
	w.awaitMirrors(1, 1)
	assert.Equal(t, []string{"ml.b"}, w.keys())
}

func TestTrimmedTransitionsLeaveTheMirror(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.put("muster.transitions.ml.a.failed", "failed")
	w.awaitMirrors(1, 2)
	origin, err := w.admin.Stream(t.Context(), transitionsStream)
	require.NoError(t, err)
	require.NoError(t, origin.Purge(t.Context(), jetstream.WithPurgeSequence(2)))
	w.awaitMirrors(1, 1)
	w.put("muster.transitions.ml.b.up", "up")
	w.awaitMirrors(1, 2)
}

func TestTheMirrorFollowsARecreatedBucket(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	require.NoError(t, w.admin.DeleteStream(t.Context(), bucketStream))
	require.ErrorIs(t, w.mirrors.Sync(t.Context()), jetstream.ErrStreamNotFound)
	w.createBucket()
	w.put(statusOf+"ml.b", "up")
	w.awaitMirrors(1, 1)
	assert.Equal(t, []string{"ml.b"}, w.keys())
}

func (w *world) keys() []string {
	bucket, err := w.connect("subscriber").KeyValue(w.t.Context(), "MUSTER_STATUS")
	require.NoError(w.t, err)
	keys, err := bucket.Keys(w.t.Context())
	require.NoError(w.t, err)
	return keys
}
