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
	// When several of a cluster's pods change together, more are about to. A pause lets those share an event,
	// which costs every process far more than one more pod in it does.
	pausePerPod = 10 * time.Millisecond
	maxPause    = 100 * time.Millisecond
	// memoryTime outlasts every wait over a pod's failure, and any retry of the reconcile that ends it.
	memoryTime = noticeTime + time.Minute
	// maxEventBytes keeps an event well within a NATS message.
	maxEventBytes = 512 << 10
)

// batch is one reconcile of those of a cluster's pods that are queued.
type batch struct {
	*watcher
	status  *musterv1.Cluster
	run     uint32
	basedOn uint64
	// live and active are as for a fold.Record.
	live, active bool
	// countsLosses is set if the pods are wanted, and the spec restarts on a loss.
	countsLosses bool
	// answered and lostNodes keep what live reads have found.
	answered  *bool
	lostNodes map[string]bool
	// arrival is nil until a pod's wait depends on it.
	arrival *arrival
	// published counts the pods that it has logged.
	published int
}

func (w *watcher) reconcile(ctx context.Context, uid string) error {
	// An outdated cache must not be written over what another watcher saw since.
	current := func() error { return w.cachesCurrent(w.fleet.NamespaceOf(uid)) }
	if err := cmp.Or(w.fleet.AwaitCurrent(ctx), poll(ctx, current), w.fleet.AwaitCurrent(ctx)); err != nil {
		return err
	}
	due := w.queue.take(uid)
	b := &batch{watcher: w, lostNodes: map[string]bool{}}
	var slots []fold.Slot
	w.fleet.View(func(fleet *fold.Fleet) {
		record := fleet.ByUID(uid)
		if record == nil {
			return
		}
		b.status, b.run, b.basedOn, b.live = record.Status(), record.Run().Number, fleet.Sequence(), record.Live()
		b.active, b.countsLosses = record.Active(), record.Active() && record.CountsLosses()
		for _, rank := range slices.Sorted(maps.Keys(due)) {
			if slot, ok := record.Slot(rank); ok && slot.UID != "" && !slot.State.GetGone() {
				slots = append(slots, slot)
			}
		}
	})
	err := b.process(ctx, slots, due)
	if err != nil {
		for rank, deleted := range due {
			w.queue.note(place{uid, rank}, deleted)
		}
	}
	if b.published > 1 && w.queue.clusters.Len() == 0 {
		time.Sleep(min(time.Duration(b.published)*pausePerPod, maxPause))
	}
	return err
}

func (b *batch) process(ctx context.Context, slots []fold.Slot, deleted map[int32]*corev1.Pod) error {
	var findings, news, overdue []finding
	for _, slot := range slots {
		seen, ok, err := b.read(ctx, slot, deleted[slot.Rank])
		if err != nil {
			return err
		}
		if !ok {
			continue
		}
		now := time.Now()
		f := b.examine(slot, seen, now)
		b.requeue(slot, f.report.RecheckAt)
		findings = append(findings, f)
	}
	for _, f := range b.holdBack(ctx, findings, time.Now()) {
		now := time.Now()
		if err := b.giveUpOnNode(ctx, &f, now); err != nil {
			return err
		}
		if f.isNews() {
			news = append(news, f)
		} else if wait, next := f.overdue(now); wait.Over(now) && !f.held {
			overdue = append(overdue, f)
		} else {
			b.requeue(f.slot, next)
		}
	}
	if err := b.publish(ctx, news); err != nil || len(overdue) == 0 {
		return err
	}
	// One deadline ends the cluster. If this one does not hold, the others get their turn.
	slices.SortStableFunc(overdue, byUrgency)
	for _, f := range overdue[1:] {
		b.requeue(f.slot, time.Now().Add(cacheLag))
	}
	return b.giveUp(ctx, overdue[0].slot)
}

// examine classifies a pod, with what its queue and its node say.
func (b *batch) examine(slot fold.Slot, seen evidence, now time.Time) finding {
	f := classify(slot, seen, now)
	b.explainQueue(&f, now)
	b.addNode(&f, now)
	b.allowForPeers(&f, now)
	return f
}

func (b *batch) requeue(slot fold.Slot, when time.Time) {
	b.queue.addAt(place{b.status.GetUid(), slot.Rank}, when)
}

func byUrgency(a, b finding) int {
	return cmp.Compare(fold.Urgency(a.state.GetDiagnosis()), fold.Urgency(b.state.GetDiagnosis()))
}

// read reports false if it is too early to tell.
func (b *batch) read(ctx context.Context, slot fold.Slot, deleted *corev1.Pod) (evidence, bool, error) {
	if deleted != nil && string(deleted.UID) == slot.UID {
		return evidence{pod: deleted, events: b.events.Group(slot.UID), gone: true}, true, nil
	}
	if seen, ok := b.readCache(slot); ok {
		return seen, true, nil
	}
	if slot.State == nil && !b.waited(slot, "missing", cacheLag, time.Now()) {
		return evidence{}, false, nil
	}
	seen, err := b.readLive(ctx, slot)
	if err == nil && !seen.gone {
		// The watch may not cover it.
		b.requeue(slot, time.Now().Add(5*cacheLag))
	}
	return seen, true, err
}

func (b *batch) readCache(slot fold.Slot) (evidence, bool) {
	pod, ok := b.pods.Get(b.status.GetNamespace(), slot.Name)
	if !ok || string(pod.UID) != slot.UID || isBehind(pod, slot) {
		return evidence{}, false
	}
	return evidence{pod: pod, events: b.events.Group(slot.UID)}, true
}

// isBehind reports whether a cached pod is older than what a live read, or another watcher, has logged.
func isBehind(pod *corev1.Pod, slot fold.Slot) bool {
	order, err := resourceversion.CompareResourceVersion(pod.ResourceVersion, slot.ResourceVersion)
	return err == nil && order < 0
}

// waited reports whether a time has passed since it was first asked about a matter, and requeues the pod for then.
func (b *batch) waited(slot fold.Slot, matter string, limit time.Duration, now time.Time) bool {
	key := slot.UID + "/" + matter
	first, known := b.firstSeen.LoadOrStore(key, now)
	if !known {
		time.AfterFunc(memoryTime, func() { b.firstSeen.Delete(key) })
	}
	until := first.(time.Time).Add(limit)
	if now.Before(until) {
		b.requeue(slot, until)
	}
	return !now.Before(until)
}

// publish logs what is new, the most urgent first. Folding it puts the pods back in the queue.
func (b *batch) publish(ctx context.Context, news []finding) error {
	fails := false
	b.fleet.View(func(fleet *fold.Fleet) {
		record := fleet.ByUID(b.status.GetUid())
		news = slices.DeleteFunc(news, func(f finding) bool { return record == nil || !record.Accepts(f.slot.Rank, f.state) })
		fails = slices.ContainsFunc(news, func(f finding) bool { return record.FailsOn(f.slot, f.state) })
	})
	slices.SortStableFunc(news, byBlame)
	b.addLogTails(ctx, news, finding.isNews)
	slices.SortStableFunc(news, byBlame)
	var outputs map[string]*musterv1.Output
	if b.status.GetDesired() > fold.PodsKept {
		news = withExamplesOnly(news)
	} else if fails {
		outputs = b.lastOutputs(ctx, news)
	}
	b.published += len(news)
	for len(news) > 0 {
		observed := &musterv1.Observed{}
		for size := 0; len(news) > 0 && size < maxEventBytes; news = news[1:] {
			pod := &musterv1.PodObservation{Rank: news[0].slot.Rank, Uid: news[0].slot.UID, State: news[0].state}
			pod.ProblemCleared = fold.ProblemCleared(news[0].slot.State, news[0].state)
			if seen := news[0].pod; seen != nil {
				pod.ResourceVersion = seen.ResourceVersion
			}
			observed.Pods = append(observed.Pods, pod)
			size += proto.Size(pod)
		}
		event := fold.NewEvent(b.status, b.run, b.basedOn)
		event.Kind, event.Outputs, outputs = &musterv1.Event_Observed{Observed: observed}, outputs, nil
		if err := b.fleet.Commit(ctx, event); err != nil {
			return err
		}
	}
	return nil
}
