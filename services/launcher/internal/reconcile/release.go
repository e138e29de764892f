package reconcile

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/podmeta"
)

// Both count from the end of a pod's grace period.
const (
	// forceAfter is how long a pod with nothing running may stay. The kubelet ignores a delete while a pull hangs.
	forceAfter = 10 * time.Second
	// stuckAfter is how long a pod's node is waited for, and how long a finalizer may hold up the next run.
	stuckAfter = 30 * time.Second
)

// release deletes the pods of a run that has ended. Once a live read finds none, it begins the next run
// or frees the cluster's name.
func (d *decision) release() *action {
	pods := where(d.cached, d.isInTheWay)
	if d.heldBack && len(pods) == 0 && d.podsCurrent {
		d.wakeAt(d.now.Add(placementPoll))
		return nil
	}
	if !d.plan.Released && (len(pods) == 0 || !d.podsCurrent) {
		if !d.succeeded[listPods] {
			return &action{verb: listPods}
		}
		if pods = where(d.live, d.isInTheWay); len(pods) > 0 {
			// The cache has not seen these, so it might not tell of their going.
			d.wakeAt(d.now.Add(maxRetryDelay))
		}
	}
	switch {
	case len(pods) > 0:
		return d.delete(deletePods, where(pods, d.isUnwanted))
	case d.heldBack:
		d.wakeAt(d.now.Add(maxRetryDelay))
		return nil
	case d.plan.Live && !d.reached(d.plan.NextRunTime):
		return nil
	case d.plan.Live:
		return d.log(logEnd, &musterv1.Event{Kind: &musterv1.Event_Failover{Failover: &musterv1.Failover{}}})
	case !d.succeeded[deleteService] && (!d.plan.Released || len(d.services) > 0):
		return &action{verb: deleteService}
	case !d.plan.Released:
		return d.log(logEnd, &musterv1.Event{Kind: &musterv1.Event_Released{Released: &musterv1.Released{}}})
	case d.reached(d.plan.ReleaseTime.Add(d.retention)):
		return d.log(logEnd, &musterv1.Event{Kind: &musterv1.Event_Expired{Expired: &musterv1.Expired{}}})
	default:
		return nil
	}
}

// isInTheWay is never true of a pod of a later run, however old the plan is.
func (d *decision) isInTheWay(pod *corev1.Pod) bool {
	if !d.plan.Live {
		return true
	}
	if d.isOfLaterRun(pod) || isForced(pod) && d.plan.Abandoned[string(pod.UID)] {
		return false
	}
	return pod.DeletionTimestamp == nil || !d.reached(d.stuckTime(pod))
}

func (d *decision) isOfLaterRun(pod *corev1.Pod) bool {
	place, _ := podmeta.PlaceOf(pod)
	return d.plan.Live && place.Run > d.plan.Run.Number
}

// isUnwanted is false for what an ended cluster keeps. One that succeeded keeps its completed pods for their logs,
// unless an injected container would hold their resources for ever.
func (d *decision) isUnwanted(pod *corev1.Pod) bool {
	if d.plan.Live || d.plan.Releasing || d.isStray(pod) || pod.DeletionTimestamp != nil {
		return true
	}
	return d.plan.Status.GetState() == musterv1.State_STATE_SUCCEEDED &&
		(d.isRecorded(pod) && !d.plan.Slots[d.plan.Ranks[string(pod.UID)]].State.GetCompleted() || runsInjectedContainer(pod) ||
			d.reached(d.plan.Status.GetEndTime().AsTime().Add(d.retention)))
}

func (d *decision) deleteStrays() *action { return d.delete(deleteStrays, where(d.cached, d.isStray)) }

// delete picks the pods that have not been told to go, and those that the kubelet leaves behind. To delete
// a pod a second time is to force it out.
func (d *decision) delete(v verb, pods []*corev1.Pod) *action {
	return onPods(v, where(pods, func(pod *corev1.Pod) bool {
		if pod.DeletionTimestamp == nil {
			return d.memo.written[pod.UID] != v && d.memo.written[pod.UID] != abandonPods
		}
		return !isForced(pod) && !hasRunningContainer(pod) && d.reached(pod.DeletionTimestamp.Add(forceAfter))
	}))
}
