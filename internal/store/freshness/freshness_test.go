package freshness

import (
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/podmuster/muster/internal/bus/lease"
	"github.com/podmuster/muster/internal/bus/streams"
	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/store/projection"
	"github.com/podmuster/muster/internal/store/storev1"
	"github.com/podmuster/muster/test/harness/inprocess"
)

type deaf struct{}

func (deaf) Reset(*fold.Fleet)   {}
func (deaf) Changed(fold.Change) {}

func newJudge(t *testing.T) *Judge {
	conn, err := nats.Connect(inprocess.NATS(t))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	client, err := streams.New(conn, 1)
	require.NoError(t, err)
	fleet := projection.New(client, 0, zap.NewNop(), deaf{})
	var folding sync.WaitGroup
	folding.Go(func() { assert.NoError(t, fleet.Run(t.Context())) })
	t.Cleanup(folding.Wait)
	require.NoError(t, fleet.Await(t.Context(), 0))
	return New("this server", client, fleet)
}

func TestStalenessFollowsTheWatchersLease(t *testing.T) {
	fresh, now := newJudge(t), time.Now()
	later := now.Add(time.Hour)
	reason := func(held *storev1.Lease, age time.Duration, looked time.Time) string {
		fresh.note(lease.Sighting{Lease: held, Written: now.Add(-age), Noticed: now.Add(time.Hour)}, looked)
		return fresh.Staleness("").GetReason()
	}
	assert.Equal(t, "no watcher is running", reason(&storev1.Lease{Holder: "a"}, time.Hour, time.Time{}), "an old lease that was only just read")
	assert.Equal(t, "no watcher is running", reason(&storev1.Lease{Holder: "a"}, 4*time.Minute, now.Add(-time.Minute)), "a renewal during a long pause")
	assert.Empty(t, reason(&storev1.Lease{Holder: "a"}, 3*time.Minute, later), "a renewal, whatever the clock of NATS says")
	assert.Equal(t, "the watcher cannot follow the pods: cut", reason(&storev1.Lease{Holder: "a", Trouble: "cut"}, 2*time.Minute, later))

	changed := fresh.Changed()
	assert.Equal(t, "no watcher is running", reason(&storev1.Lease{}, time.Minute, later))
	fresh.announce()
	assert.NotEqual(t, changed, fresh.Changed(), "watches were not told")
}

func TestAReportNamesTheNamespacesThatAreStale(t *testing.T) {
	fresh := newJudge(t)
	assert.Equal(t, "no watcher is running", fresh.Report().GetStaleness().GetReason())

	held := &storev1.Lease{Holder: "a", Blind: map[string]string{"ml": "forbidden"}}
	fresh.note(lease.Sighting{Lease: held, Written: time.Now(), Noticed: time.Now().Add(time.Hour)}, time.Now().Add(time.Hour))
	report := fresh.Report()
	assert.Nil(t, report.GetStaleness())
	assert.Len(t, report.GetNamespaces(), 1)
	assert.Equal(t, "the watcher cannot follow the pods: forbidden", report.GetNamespaces()["ml"].GetReason())
}
