package durability

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	v1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/internal/store/eventlog"
	"github.com/podmuster/muster/test/harness"
)

const (
	bucket      = "KV_MUSTER_STATUS"
	transitions = "MUSTER_TRANSITIONS"
)

func (a *author) awaitBucket() {
	a.t.Helper()
	harness.Eventually(a.t, func(c *assert.CollectT) {
		assert.ElementsMatch(c, lines(withoutLogTails(current(a.fleet))), lines(a.statuses(c, bucket)))
	})
}

func TestEachTransitionIsWrittenOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.author()
	for range 3 {
		// Some happen while no statusd runs, and some as three of them race and stop.
		a.degrade(5)
		replicas := []*replica{w.statusd(often), w.statusd(often), w.statusd(never)}
		for _, r := range replicas {
			a.expire(a.degrade(5)[0])
			r.Stop()
		}
	}
	w.statusd(often)
	harness.Eventually(t, func(c *assert.CollectT) { assert.Equal(c, lines(a.transitions), lines(w.statuses(c, transitions))) })
	assert.Equal(t, "muster.transitions.ml.c00000.degraded", w.messages(t, transitions)[2].Subject)
}

func TestTheBucketIsOnlyOutput(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.author()
	w.statusd(never)
	w.statusd(never)
	name := a.degrade(3)[0]
	a.awaitBucket()

	require.NoError(t, w.js.DeleteKeyValue(t.Context(), "MUSTER_STATUS"))
	a.awaitBucket()
	stream, err := w.js.Stream(t.Context(), bucket)
	require.NoError(t, err)
	require.NoError(t, stream.Purge(t.Context()))
	a.awaitBucket()

	kv, err := w.js.KeyValue(t.Context(), "MUSTER_STATUS")
	require.NoError(t, err)
	entry, err := kv.Get(t.Context(), "ml."+name)
	require.NoError(t, err)
	var status v1.Cluster
	require.NoError(t, proto.Unmarshal(entry.Value(), &status))
	assert.Equal(t, v1.Cause_CAUSE_PROBE_FAILED, status.GetDiagnosis().GetCause())
	assert.Empty(t, status.GetDiagnosis().GetLogTail())
}

func TestARecreatedLogIsANewEpoch(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, r := w.author(), w.statusd(often)
	a.snapshotted(r)
	a.awaitBucket()
	before := r.list(0)
	watch, err := r.WatchClusters(t.Context(), &v1.WatchClustersRequest{AfterRevision: before.GetRevision(), Epoch: before.GetEpoch()})
	require.NoError(t, err)
	defer watch.Close()

	require.NoError(t, w.js.DeleteStream(t.Context(), eventlog.StreamName))
	b := w.author()
	b.launch("c00000", nil)
	assert.False(t, watch.Receive())
	assert.Equal(t, connect.CodeFailedPrecondition, connect.CodeOf(watch.Err()))
	b.requireAgrees(r)
	b.awaitBucket()
	harness.Eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, lines(append(a.transitions, b.transitions...)), lines(w.statuses(c, transitions)))
	})
	_, err = r.GetCluster(t.Context(), &v1.GetClusterRequest{Namespace: "ml", Name: "c00000", MinRevision: 1, Epoch: before.GetEpoch()})
	assert.Equal(t, connect.CodeFailedPrecondition, connect.CodeOf(err))
}

func TestAWatcherThatDoesNotReadHoldsUpNobody(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, r := w.author(), w.statusd(never)
	// Far more than the sockets' buffers hold, in more steps than the server keeps.
	a.launch("big", map[string]string{"padding": strings.Repeat("x", 8<<10)})
	a.launch("small", nil)
	watch := func(name string) *connect.ServerStreamForClient[v1.WatchClustersResponse] {
		client := musterv1connect.NewClusterServiceClient(http.DefaultClient, r.url, connect.WithAcceptCompression("gzip", nil, nil))
		stream, err := client.WatchClusters(t.Context(), &v1.WatchClustersRequest{Name: name})
		require.NoError(t, err)
		t.Cleanup(func() { stream.Close() })
		return stream
	}
	slow, quick := watch("big"), watch("small")
	const steps = 6500
	for range steps {
		a.refuse("big")
	}
	a.observe("small", true)
	for quick.Msg().GetCluster().GetState() != v1.State_STATE_UP {
		require.True(t, quick.Receive(), "%v", quick.Err())
	}

	var received int
	for last := uint64(0); last < a.fleet.Sequence()-1; received++ {
		require.True(t, slow.Receive(), "%v", slow.Err())
		require.Greater(t, slow.Msg().GetCluster().GetRevision(), last)
		last = slow.Msg().GetCluster().GetRevision()
	}
	assert.Less(t, received, steps, "the server kept every step for it")
}

func TestPagingIsStableWhileClustersChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, r := w.author(), w.statusd(never)
	names := a.degrade(9)
	var listed []string
	for request := (&v1.ListClustersRequest{PageSize: 2}); ; {
		request.MinRevision = a.fleet.Sequence()
		page, err := r.ListClusters(t.Context(), request)
		require.NoError(t, err)
		for _, status := range page.GetClusters() {
			listed = append(listed, status.GetName())
		}
		if request.PageToken = page.GetNextPageToken(); request.PageToken == "" {
			break
		}
		a.expire(listed[len(listed)-1])
		a.launch("a"+listed[len(listed)-1], nil)
		a.observe(names[len(names)-1], len(listed)%4 == 2)
	}
	assert.Equal(t, names, listed)
}

func TestALongReplayLeavesNoViewBehind(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.author()
	names := a.degrade(3)
	// The fold drops these, which make what came before the distant past.
	for range 5100 {
		_, err := w.js.PublishAsync("muster.events.ml.none.observed", nil, jetstream.WithStallWait(time.Minute))
		require.NoError(t, err)
	}
	<-w.js.PublishAsyncComplete()

	r := w.statusd(never)
	a.awaitBucket()
	harness.Eventually(t, func(c *assert.CollectT) { assert.Equal(c, lines(a.transitions), lines(w.statuses(c, transitions))) })
	stream, err := r.WatchClusters(t.Context(), &v1.WatchClustersRequest{})
	require.NoError(t, err)
	for _, name := range names {
		require.True(t, stream.Receive())
		assert.Equal(t, []any{name, v1.State_STATE_DEGRADED}, []any{stream.Msg().GetCluster().GetName(), stream.Msg().GetCluster().GetState()})
	}
}
