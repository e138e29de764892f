package watcher

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/timestamppb"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/fold"
)

func TestALargeGangLogsTheCulpritFirstAndOneTailOfEachEnding(t *testing.T) {
	var news []finding
	add := func(second int64, signature, line string) {
		news = append(news, finding{slot: fold.Slot{Rank: int32(len(news))}, state: &musterv1.PodState{
			Ended: true, EndTime: timestamppb.New(time.Unix(second, 0)),
			Diagnosis: &musterv1.Diagnosis{
				Cause: musterv1.Cause_CAUSE_CONTAINER_FAILED, Class: musterv1.Class_CLASS_PERMANENT, Signature: signature, ErrorLine: line, LogTail: line,
			},
		}})
	}
	for rank := range 200 {
		add(1, "peer-lost", fmt.Sprint("closed by ", rank))
	}
	add(3, "", "ValueError: shard 200")
	add(2, "", "ValueError: shard 201")
	add(4, "", "TypeError")

	slices.SortStableFunc(news, byBlame)
	news = withExamplesOnly(news)
	assert.Len(t, news, 203)
	var tails []string
	for _, f := range news {
		tails = append(tails, f.state.Diagnosis.GetLogTail())
	}
	assert.Equal(t, append([]string{"ValueError: shard 201", "TypeError", "closed by 0"}, make([]string, 200)...), tails)
}

func TestLostConnectionsOutwaitTorchrunsStopOfTheCulprit(t *testing.T) {
	b := &batch{watcher: &watcher{queue: newPodQueue()}, live: true, status: &musterv1.Cluster{Desired: 2}}
	defer b.queue.close()
	peer := &finding{state: &musterv1.PodState{Ended: true, Diagnosis: &musterv1.Diagnosis{Cause: musterv1.Cause_CAUSE_CONTAINER_FAILED, Signature: "peer-lost"}}}
	began := time.Now()
	waits := func(running int, after time.Duration) bool {
		return b.doubtOf(t.Context(), []*finding{peer}, running, true, began.Add(after)) != nil
	}
	assert.True(t, waits(1, 0))
	assert.True(t, waits(1, 32*time.Second))
	assert.False(t, waits(0, 32*time.Second), "no pod is left to explain it")
	assert.False(t, waits(1, 40*time.Second))
}
