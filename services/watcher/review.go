package watcher

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/fold"
)

const (
	// cacheLag is how long a pod that was just recorded may be missing from the cache before it is looked for.
	cacheLag = time.Second
	// settleTime is how long a pod's exit is held back, in case a peer's loss or OOM kill turns out to be its cause.
	settleTime = 2 * time.Second
	// When several of a cluster's pods change together, more are about to. A pause lets those share an event,
	// which costs every process far more than one more pod in it does.
	pausePerPod = 10 * time.Millisecond
	maxPause    = 100 * time.Millisecond
	// maxEventBytes keeps an event well within a NATS message.
	maxEventBytes = 512 << 10
)

// round is one look at those of a cluster's pods that are on the agenda.
type round struct {
	*watcher
	status  *musterv1.Cluster
	attempt uint32
	basedOn uint64
	live    bool
	// told counts the pods that it has logged.
	told int
}

func (w *watcher) review(ctx context.Context, uid string) error {
	due := w.agenda.take(uid)
	r := &round{watcher: w}
	var slots []fold.Slot
	w.fleet.View(func(fleet *fold.Fleet) {
		record := fleet.ByUID(uid)
		if record == nil {
			return
		}
		r.status, r.attempt, r.basedOn, r.live = record.Status(), record.Run().Number, fleet.Sequence(), record.Live()
		for _, rank := range slices.Sorted(maps.Keys(due)) {
			if slot, ok := record.Slot(rank); ok && slot.UID != "" && !slot.State.GetGone() {
				slots = append(slots, slot)
			}
		}
	})
	err := r.run(ctx, slots, due)
	if err != nil {
		for rank, deleted := range due {
			w.agenda.note(place{uid, rank}, deleted)
		}
	}
	if r.told > 1 && w.agenda.queue.Len() == 0 {
		time.Sleep(min(time.Duration(r.told)*pausePerPod, maxPause))
	}
	return err
}

func (r *round) run(ctx context.Context, slots []fold.Slot, deleted map[int32]*corev1.Pod) error {
	var news, overdue []finding
	for _, slot := range slots {
		seen, ok, err := r.see(ctx, slot, deleted[slot.Rank])
		if err != nil {
			return err
		}
		if !ok {
			continue
		}
		now := time.Now()
		f := classify(slot, seen, now)
		r.lookAgain(slot, f.report.RecheckAt)
		held := r.holdBack(&f, now)
		if f.isNews() {
			news = append(news, f)
		} else if wait, next := f.overdue(now); wait.Over(now) && !held {
			overdue = append(overdue, f)
		} else {
			r.lookAgain(slot, next)
		}
	}
	if err := r.tell(ctx, news); err != nil || len(overdue) == 0 {
		return err
	}
	// One deadline ends the cluster. If this one does not hold, the others get their turn.
	slices.SortStableFunc(overdue, byUrgency)
	for _, f := range overdue[1:] {
		r.lookAgain(f.slot, time.Now().Add(cacheLag))
	}
	return r.giveUp(ctx, overdue[0].slot)
}

func (r *round) lookAgain(slot fold.Slot, when time.Time) {
	r.agenda.addAt(place{r.status.GetUid(), slot.Rank}, when)
}

func byUrgency(a, b finding) int {
	return cmp.Compare(fold.Urgency(a.state.GetDiagnosis()), fold.Urgency(b.state.GetDiagnosis()))
}

// see reports false if it is too early to tell.
func (r *round) see(ctx context.Context, slot fold.Slot, deleted *corev1.Pod) (sighting, bool, error) {
	if deleted != nil && string(deleted.UID) == slot.UID {
		return sighting{pod: deleted, events: r.events.Group(slot.UID), gone: true}, true, nil
	}
	if pod, ok := r.pods.Get(r.status.GetNamespace(), slot.Name); ok && string(pod.UID) == slot.UID && !isBehind(pod, slot) {
		return sighting{pod: pod, events: r.events.Group(slot.UID)}, true, nil
	}
	if slot.State == nil && !r.waited(slot, "missing", cacheLag, time.Now()) {
		return sighting{}, false, nil
	}
	seen, err := r.seeLive(ctx, slot)
	if err == nil && !seen.gone {
		// The watch may not cover it.
		r.lookAgain(slot, time.Now().Add(5*cacheLag))
	}
	return seen, true, err
}

// isBehind reports whether a cached pod is older than what a live read, or another watcher, has logged.
func isBehind(pod *corev1.Pod, slot fold.Slot) bool {
	order, err := resourceversion.CompareResourceVersion(pod.ResourceVersion, slot.ResourceVersion)
	return err == nil && order < 0
}

// holdBack hides a fatal exit for settleTime, and reports whether it is doing so.
func (r *round) holdBack(f *finding, now time.Time) bool {
	fatalExit := f.state.Ended && !f.slot.Replaceable && fold.IsExit(f.state.Diagnosis.GetCause())
	if !fatalExit || !r.live || f.gone || r.status.GetDesired() == 1 || r.waited(f.slot, "exit", settleTime, now) {
		return false
	}
	if f.slot.State.GetUp() && r.status.GetState() != musterv1.State_STATE_UP {
		// Meanwhile the pod must not help to make the cluster UP.
		f.state.Ended, f.state.Diagnosis, f.state.EndTime = false, nil, nil
	} else {
		f.state = cmp.Or(f.slot.State, &musterv1.PodState{Stage: musterv1.Stage_STAGE_CREATING})
	}
	return true
}

// waited reports whether a time has passed since it was first asked about a matter, and arranges a look for then.
func (r *round) waited(slot fold.Slot, matter string, limit time.Duration, now time.Time) bool {
	key := slot.UID + "/" + matter
	first, known := r.firstSeen.LoadOrStore(key, now)
	if !known {
		// Long enough for any retry of the look that ends the wait.
		time.AfterFunc(time.Minute, func() { r.firstSeen.Delete(key) })
	}
	until := first.(time.Time).Add(limit)
	if now.Before(until) {
		r.lookAgain(slot, until)
	}
	return !now.Before(until)
}

// tell logs what is new, the most urgent first. Folding it puts the pods back on the agenda.
func (r *round) tell(ctx context.Context, news []finding) error {
	r.fleet.View(func(fleet *fold.Fleet) {
		record := fleet.ByUID(r.status.GetUid())
		news = slices.DeleteFunc(news, func(f finding) bool { return record == nil || !record.Accepts(f.slot.Rank, f.state) })
	})
	slices.SortStableFunc(news, byUrgency)
	r.addLogTails(ctx, news)
	r.told += len(news)
	for len(news) > 0 {
		observed := &musterv1.Observed{}
		for size := 0; len(news) > 0 && size < maxEventBytes; news = news[1:] {
			pod := &musterv1.PodObservation{Rank: news[0].slot.Rank, Uid: news[0].slot.UID, State: news[0].state}
			if seen := news[0].pod; seen != nil {
				pod.ResourceVersion = seen.ResourceVersion
			}
			observed.Pods = append(observed.Pods, pod)
			size += proto.Size(pod)
		}
		event := fold.NewEvent(r.status, r.attempt, r.basedOn)
		event.Kind = &musterv1.Event_Observed{Observed: observed}
		if err := r.fleet.Commit(ctx, event); err != nil {
			return err
		}
	}
	return nil
}
