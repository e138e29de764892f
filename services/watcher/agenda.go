package watcher

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/daemon/work"
)

// place is a rank in a cluster.
type place struct {
	clusterUID string
	rank       int32
}

// agenda holds the pods that need a look. Those of one cluster are taken together, so that changes
// which come while one event is being written share the next.
type agenda struct {
	queue  work.Queue
	timers workqueue.TypedDelayingInterface[place]

	mu sync.Mutex
	// due holds, by cluster UID and rank, the last state of a pod that was seen to be deleted, or nil.
	due map[string]map[int32]*corev1.Pod
}

func newAgenda() *agenda {
	return &agenda{queue: work.NewQueue(), timers: workqueue.NewTypedDelayingQueue[place](), due: map[string]map[int32]*corev1.Pod{}}
}

func (a *agenda) add(at place, deleted *corev1.Pod) {
	a.note(at, deleted)
	a.queue.Add(at.clusterUID)
}

func (a *agenda) addAll(status *musterv1.Cluster) {
	for rank := range status.GetDesired() {
		a.add(place{status.GetUid(), rank}, nil)
	}
}

// note is add for a caller that arranges the look itself.
func (a *agenda) note(at place, deleted *corev1.Pod) {
	a.mu.Lock()
	defer a.mu.Unlock()
	ranks := a.due[at.clusterUID]
	if ranks == nil {
		ranks = map[int32]*corev1.Pod{}
		a.due[at.clusterUID] = ranks
	}
	if deleted != nil || ranks[at.rank] == nil {
		ranks[at.rank] = deleted
	}
}

// addAt does nothing for the zero time.
func (a *agenda) addAt(at place, when time.Time) {
	if !when.IsZero() {
		a.timers.AddAfter(at, time.Until(when))
	}
}

func (a *agenda) take(clusterUID string) map[int32]*corev1.Pod {
	a.mu.Lock()
	defer a.mu.Unlock()
	ranks := a.due[clusterUID]
	delete(a.due, clusterUID)
	return ranks
}

func (a *agenda) runTimers(ctx context.Context) error {
	defer context.AfterFunc(ctx, a.timers.ShutDown)()
	for at, closed := a.timers.Get(); !closed; at, closed = a.timers.Get() {
		a.add(at, nil)
		a.timers.Done(at)
	}
	return nil
}

func (a *agenda) close() {
	a.queue.ShutDown()
	a.timers.ShutDown()
}
