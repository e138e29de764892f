package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/blueprint"
	"github.com/podmuster/muster/internal/gang/podmeta"
	"github.com/podmuster/muster/internal/kube"
	"github.com/podmuster/muster/services/launcher/internal/kueue"
)

// dropFinalizers lets go of the pods that Kueue would keep in the hope of a replacement, whoever queued them.
func (d *decision) dropFinalizers() *action {
	if !d.plan.Active {
		return onPods(leaveQueue, where(d.cached, d.mayLeaveQueue))
	}
	// This comes before a replacement is made. Of two pods for one place, Kueue deletes the one without its finalizer, or else the newer.
	return onPods(dropFinalizers, where(d.cached, func(pod *corev1.Pod) bool {
		return hasKueueFinalizer(pod) && d.isStray(pod) && !d.keepsPlaceInQueue(pod)
	}))
}

// keepsPlaceInQueue is true of a lost pod that stays for the sake of its replacement. Kueue drops a Workload with its last pod.
func (d *decision) keepsPlaceInQueue(stray *corev1.Pod) bool {
	place, _ := podmeta.PlaceOf(stray)
	slot := d.plan.Slots[place.Rank]
	// The pod may be what a quota refuses its replacement for.
	if place.Run != d.plan.Run.Number || d.plan.Refusal != nil {
		return false
	}
	switch {
	case stray.Status.Phase == corev1.PodFailed, stray.DeletionTimestamp != nil && stray.Spec.NodeName == "":
		// Kueue does not count such a pod, and lets go of it once the replacement is an owner of the Workload.
		return true
	case stray.Status.Phase == corev1.PodSucceeded:
		// Kueue counts this one, and it vanishes with its finalizer. At the last moment, that would leave the
		// replacement in a Workload that is being deleted.
		return false
	default:
		return slot.UID == "" && !d.reached(slot.ReplaceTime)
	}
}

// mayLeaveQueue waits for the deletion of a pod that is to go: that stops it even while Kueue's webhook refuses every patch.
func (d *decision) mayLeaveQueue(pod *corev1.Pod) bool {
	if !hasKueueFinalizer(pod) || d.memo.written[pod.UID] == leaveQueue || d.isOfLaterRun(pod) {
		return false
	}
	return pod.DeletionTimestamp != nil || !d.isUnwanted(pod)
}

func hasKueueFinalizer(pod *corev1.Pod) bool {
	return slices.Contains(pod.Finalizers, podmeta.KueueFinalizer)
}

// deleteUnqueued takes back new pods that Kueue's webhook missed, although it had gated the dry run.
func (d *decision) deleteUnqueued() *action {
	return onPods(deleteUnqueued, where(d.live, func(pod *corev1.Pod) bool { return !d.isRecorded(pod) && d.escapedQueue(pod) }))
}

// escapedQueue is true of a pod that only Muster's gate holds. It is never recorded, and so never runs.
func (s *state) escapedQueue(pod *corev1.Pod) bool {
	return s.plan.Queue != nil && isGated(pod) && !podmeta.KueueManages(pod)
}

func (a *actor) actOnQueue(ctx context.Context, next *action) result {
	call := a.dropFinalizer
	if next.verb == deleteUnqueued {
		call = a.deletePod
	}
	outcome := resultOf(kube.InParallel(next.pods, func(_ int, pod *corev1.Pod) error { return call(ctx, pod) }))
	if next.verb == deleteUnqueued {
		outcome.refusal = cmp.Or(outcome.refusal, kueue.Unmanaged(a.namespace, a.plan.Queue.GetName()))
	}
	return outcome
}

func (a *actor) dropFinalizer(ctx context.Context, pod *corev1.Pod) error {
	var final string
	if pod.DeletionTimestamp == nil && !a.plan.Live {
		// The pod is kept, and with it the Workload. Kueue must finish that, and free its quota, once no pod runs.
		final = fmt.Sprintf(`,"annotations":{%q:null,%q:"false"}`, podmeta.KueueAnnotationServing, podmeta.KueueAnnotationRetriable)
	}
	return a.patch(ctx, pod, fmt.Sprintf(`{"metadata":{"uid":%q,"$deleteFromPrimitiveList/finalizers":[%q]%s}}`, pod.UID, podmeta.KueueFinalizer, final))
}

// mayBeQueued is also true of a gang with no queue that has no pod yet, since Kueue may have a queue for every pod.
func (s *state) mayBeQueued() bool { return s.plan.Queue != nil || len(s.plan.Ranks) == 0 }

// logQueue makes Kueue's choice the gang's own, so that Kueue admits it as a whole and not pod by pod.
func (d *decision) logQueue() *action {
	if d.impliedQueue == nil {
		return nil
	}
	return d.log(logQueue, &musterv1.Event{Kind: &musterv1.Event_Enqueue{Enqueue: &musterv1.Enqueue{Queue: d.impliedQueue}}})
}

// checkQueue finds out, before any pod exists, whether Kueue would hold it.
func (a *actor) checkQueue(ctx context.Context, launched *musterv1.ClusterSpec, plans *blueprint.Blueprint, missing []podmeta.Place) result {
	var admitted *corev1.Pod
	switch tried := a.createPod(ctx, plans, missing[0], metav1.DryRunAll); {
	case len(tried.pods) > 0:
		admitted = tried.pods[0]
	case tried.refusal.GetCause() != musterv1.Cause_CAUSE_QUOTA_EXCEEDED:
		// A quota is left to measureDemand, which judges the whole gang.
		return tried
	}
	if a.plan.Queue != nil {
		return result{refusal: cmp.Or(kueue.Look(ctx, a.Client, a.namespace, a.plan.Queue).Problems(admitted)...)}
	}
	queue, refusal := kueue.Implied(launched, plans, admitted)
	// The pods are made in the reconcile that follows the queue's event.
	return result{queue: queue, refusal: refusal, pending: queue != nil}
}
