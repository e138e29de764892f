package durability

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/store/eventlog"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/node"
)

func (w *world) subscribe(subject string) *nats.Subscription {
	conn := w.connect()
	subscription, err := conn.SubscribeSync(subject)
	require.NoError(w.t, err)
	require.NoError(w.t, conn.Flush())
	return subscription
}

func next[M proto.Message](t require.TestingT, subscription *nats.Subscription, into M) (M, *nats.Msg) {
	message, err := subscription.NextMsg(harness.Patience)
	require.NoError(t, err)
	require.NoError(t, proto.Unmarshal(message.Data, into))
	return into, message
}

func awaitFreshness(t *testing.T, subscription *nats.Subscription, reason string) {
	t.Helper()
	harness.Eventually(t, func(c *assert.CollectT) {
		report, _ := next(c, subscription, &v1.Freshness{})
		assert.Regexp(c, reason, report.GetStaleness().GetReason())
	})
}

func TestSubscribersLearnOfAFullDisk(t *testing.T) {
	t.Parallel()
	data, fill := smallDisk(t)
	s := &site{kubernetes: node.Config(t), namespace: node.Namespace(t), world: worldIn(t, data)}
	s.api, s.pods = s.statusd(never), node.Client(t).CoreV1().Pods(s.namespace)
	s.launcher(s.kubernetes, 0)
	s.watcher(s.kubernetes)
	s.launch("c")
	s.await("c", v1.State_STATE_UP)
	live := s.subscribe("muster.freshness")
	awaitFreshness(t, live, noReason)

	free := fill()
	// The last page of the log's file still has room.
	for i, err := 0, error(nil); err == nil; i++ {
		require.Less(t, i, 20)
		_, err = s.api.LaunchCluster(t.Context(), request(s.namespace, fmt.Sprint("filler", i), 50<<10))
	}
	require.NoError(t, s.pods.Delete(t.Context(), "c-w-0", metav1.DeleteOptions{}))
	awaitFreshness(t, live, ".")
	awaitFreshness(t, s.subscribe("muster.freshness"), ".")

	free()
	s.await("c", v1.State_STATE_FAILED)
	awaitFreshness(t, live, noReason)
}

func TestSubscribersLearnThatOnlyTheirCopyIsBehind(t *testing.T) {
	s := newSite(t)
	s.watcher(s.kubernetes)
	s.launcher(noKubernetes, 0)
	s.launch("first")
	live := s.subscribe("muster.freshness")
	awaitFreshness(t, live, noReason)
	for stream, what := range map[string]string{bucket: "statuses", transitions: "transitions"} {
		limit := func(bytes int32) {
			found, err := s.js.Stream(t.Context(), stream)
			require.NoError(t, err)
			config := found.CachedInfo().Config
			config.MaxMsgSize = bytes
			_, err = s.js.UpdateStream(t.Context(), config)
			require.NoError(t, err)
		}
		limit(1)
		s.launch(what)
		awaitFreshness(t, live, "cannot write "+what)
		s.awaitStaleness(noReason)
		limit(-1)
		awaitFreshness(t, live, noReason)
	}
}

func TestSubscribersLearnOfExpiry(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, r := w.author(), w.statusd(never)
	statuses, expiries := w.subscribe("muster.status.>"), w.subscribe("muster.expired.>")
	names := a.degrade(2)
	a.awaitBucket()
	heard := func(name string) {
		status, message := next(t, expiries, &v1.Cluster{})
		assert.Equal(t, []string{"muster.expired.ml." + name, "uid-" + name, fmt.Sprint(status.GetRevision())},
			[]string{message.Subject, status.GetUid(), message.Header.Get(eventlog.RevisionHeader)})
		assert.Empty(t, status.GetDiagnosis().GetLogTail())
		a.awaitBucket()
	}
	a.expire(names[0])
	heard(names[0])

	r.Stop()
	a.expire(names[1])
	w.statusd(never)
	heard(names[1])

	for message, err := statuses.NextMsg(0); err == nil; message, err = statuses.NextMsg(0) {
		assert.NotEmpty(t, message.Data, "muster.status.> has only statuses")
	}
}
