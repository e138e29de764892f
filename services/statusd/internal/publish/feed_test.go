package publish

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/fold"
)

func statusAt(name string, revision uint64) *musterv1.Cluster {
	return &musterv1.Cluster{Namespace: "ml", Name: name, Uid: name, Revision: revision}
}

func revisions(feed *Feed, position *Cursor) (seen []uint64) {
	for batch, _ := feed.Next(position); len(batch) > 0; batch, _ = feed.Next(position) {
		for _, status := range batch {
			seen = append(seen, status.GetRevision())
		}
	}
	return seen
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestANewWatchGetsThePresentAndAResumedOneEveryStep(t *testing.T) {
	feed := NewFeed()
	for i, name := range []string{"a", "b", "a", "a"} {
		feed.add(statusAt(name, uint64(i+1)))
	}
	fresh := feed.Cursor("", 0)
	assert.Equal(t, []uint64{2, 4}, revisions(feed, &fresh))
	assert.Equal(t, []uint64{2, 3, 4}, revisions(feed, new(feed.Cursor("", 1))))

	_, more := feed.Next(&fresh)
	assert.False(t, closed(more))
	feed.add(statusAt("b", 5))
	feed.add(statusAt("b", 6))
	assert.True(t, closed(more))
	assert.Equal(t, []uint64{5, 6}, revisions(feed, &fresh))
}

func TestASlowWatchMissesStepsButNoCluster(t *testing.T) {
	feed := NewFeed()
	slow := feed.Cursor("", 0)
	feed.add(statusAt("quiet", 1))
	const last = 2 * supersededKept
	for revision := uint64(2); revision <= last; revision++ {
		feed.add(statusAt("busy", revision))
	}
	batch, more := feed.Next(new(slow))
	assert.Len(t, batch, batchSize)
	assert.True(t, closed(more), "a full batch has more behind it")

	seen := revisions(feed, &slow)
	require.Len(t, seen, supersededKept+2)
	assert.Equal(t, []uint64{1, last}, []uint64{seen[0], seen[len(seen)-1]})
}

func TestAnExpiryLeavesANamesake(t *testing.T) {
	feed := NewFeed()
	old, successor := statusAt("a", 1), statusAt("a", 2)
	successor.Uid = "another"
	feed.add(old)
	feed.add(successor)
	feed.remove(old)
	assert.Equal(t, []uint64{2}, revisions(feed, new(feed.Cursor("", 0))))
	feed.remove(successor)
	assert.Empty(t, revisions(feed, new(feed.Cursor("", 0))))
}

func TestAWatchEndsWithItsLog(t *testing.T) {
	feed, restored := NewFeed(), fold.NewFleet()
	position := feed.Cursor("", 0)
	restored.SetEpoch("new")
	feed.reset(restored)
	_, more := feed.Next(&position)
	assert.Nil(t, more)
}
