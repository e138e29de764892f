package reconcile

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/blueprint"
	"github.com/podmuster/muster/internal/gang/podmeta"
)

// podsPerEvent keeps an event well within a NATS message.
const podsPerEvent = 2000

// create makes the pods that the gang lacks, behind the gate.
func (d *decision) create() *action {
	if d.pending && d.tried(listPods) {
		// It waits for pods that the cache may never have seen, and so might not tell of.
		d.wakeAt(d.now.Add(maxRetryDelay))
	}
	if d.backsOff() || d.refusal != nil || d.pending || len(d.vacancies()) == 0 {
		return nil
	}
	// Pinning only the replacements of a gang that started unpinned would gain nothing.
	pins := d.pinsImages && (!d.plan.Run.Started || len(d.plan.Digests) > 0)
	_, missing := d.adopt()
	switch overQuota := d.stillOverQuota(); {
	case overQuota != nil:
		d.wakeAt(d.plan.RefusalWait.Until)
		if d.isNews(overQuota) && !d.tried(logRefusal) {
			return d.logRefusal(overQuota)
		}
		d.pending = true
	case d.othersMayRestart && !d.plan.KeepsRoom:
		// The quota that looks free may be theirs, which the log will soon tell.
		d.wakeAt(d.now.Add(firstRetryDelay))
		d.pending = true
	case pins && !d.tried(resolveImages):
		return &action{verb: resolveImages}
	case !d.tried(takeTurn) && d.mayHaveQuota():
		return &action{verb: takeTurn}
	case !d.tried(listPods):
		// An earlier create may have worked without our hearing of it, and even a refused duplicate is charged to the quota.
		return &action{verb: listPods}
	case d.namesAreHeld():
		d.wakeAt(d.now.Add(maxRetryDelay))
		d.pending = true
	case len(missing) == 0:
	case d.mayBeQueued() && !d.tried(checkQueue):
		return &action{verb: checkQueue, places: missing}
	case !d.tried(measureDemand) && d.mayHaveQuota():
		return &action{verb: measureDemand, places: missing}
	default:
		return &action{verb: createPods, places: missing}
	}
	return nil
}

func (d *decision) logDigests() *action {
	if len(d.digests) == 0 {
		return nil
	}
	return d.log(logDigests, &musterv1.Event{Kind: &musterv1.Event_Resolved{Resolved: &musterv1.Resolved{Digests: d.digests}}})
}

// vacancies returns the places that may be filled now.
func (d *decision) vacancies() (places []podmeta.Place) {
	running := d.ranksStillRunning(slices.Concat(d.cached, d.live))
	for _, slot := range d.plan.Slots {
		if slot.UID != "" || !d.reached(slot.ReplaceTime) {
			continue
		}
		// Kueue needs to see a replacement before the lost pod has gone, so that one waits behind its gate instead.
		if lost := running[slot.Rank]; lost != nil && !podmeta.KueueManages(lost) {
			// The cache may never have seen the pod, and so might not tell of its going.
			d.wakeAt(d.now.Add(maxRetryDelay))
			continue
		}
		places = append(places, podmeta.Place{Run: d.plan.Run.Number, Rank: slot.Rank, Generation: slot.Generation})
	}
	return places
}

// adopt splits the vacancies into those whose pod exists, and the rest.
func (d *decision) adopt() (found []*musterv1.CreatedPod, missing []podmeta.Place) {
	byPlace := map[podmeta.Place]*corev1.Pod{}
	for _, pod := range d.live {
		if place, ok := podmeta.PlaceOf(pod); ok && !d.escapedQueue(pod) {
			byPlace[place] = pod
		}
	}
	for _, place := range d.vacancies() {
		if pod := byPlace[place]; pod != nil {
			found = append(found, &musterv1.CreatedPod{Rank: place.Rank, Generation: place.Generation, Name: pod.Name, Uid: string(pod.UID)})
		} else {
			missing = append(missing, place)
		}
	}
	return found, missing
}

// hasOurNames is false for a pod of an earlier option, which is stuck and in nobody's way.
func (d *decision) hasOurNames(pod *corev1.Pod) bool {
	place, _ := podmeta.PlaceOf(pod)
	return place.Run >= d.plan.Run.NamesSince
}

// namesAreHeld reports whether pods that were rolled back have yet to go.
func (d *decision) namesAreHeld() bool {
	return !d.plan.Run.Started && slices.ContainsFunc(d.live, func(pod *corev1.Pod) bool { return d.hasOurNames(pod) && d.isStray(pod) })
}

func (d *decision) record() *action {
	if !d.succeeded[listPods] || d.namesAreHeld() || d.plan.RollsBack(d.refusal) {
		return nil
	}
	found, _ := d.adopt()
	var all *action
	for chunk := range slices.Chunk(found, podsPerEvent) {
		next := d.log(logCreated, &musterv1.Event{Kind: &musterv1.Event_Created{Created: &musterv1.Created{Pods: chunk}}})
		if all != nil {
			next.events = append(all.events, next.events...)
		}
		all = next
	}
	return all
}

func (d *decision) rollBack() *action {
	if !d.plan.RollsBack(d.refusal) || !slices.ContainsFunc(d.live, d.hasOurNames) {
		return nil
	}
	return d.log(logRollback, &musterv1.Event{Kind: &musterv1.Event_Rollback{Rollback: &musterv1.Rollback{}}})
}

// start lets the recorded pods of a whole gang run, once they have their DNS names.
func (d *decision) start() *action {
	if !d.plan.Run.Started || d.backsOff() {
		return nil
	}
	intact := func(service *corev1.Service) bool { return blueprint.Serves(service, d.plan.Status) }
	if !d.succeeded[ensureService] && !slices.ContainsFunc(d.services, intact) {
		return &action{verb: ensureService}
	}
	running := d.ranksStillRunning(d.cached)
	return onPods(liftGates, where(d.cached, func(pod *corev1.Pod) bool {
		rank, recorded := d.plan.Ranks[string(pod.UID)]
		return recorded && isGated(pod) && d.memo.written[pod.UID] != liftGates && running[rank] == nil
	}))
}

// endPeerWait tells each pod of a gang with startTogether that it may go on. A replacement hears it at once.
func (d *decision) endPeerWait() *action {
	if !d.plan.Run.PeersReady || d.backsOff() {
		return nil
	}
	return onPods(endPeerWait, where(d.cached, func(pod *corev1.Pod) bool {
		return d.isRecorded(pod) && d.needsStart(pod)
	}))
}
