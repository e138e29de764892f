package reconcile

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podmuster/muster/internal/gang/podmeta"
)

// onPods returns nil if there are no pods.
func onPods(v verb, pods []*corev1.Pod) *action {
	if len(pods) == 0 {
		return nil
	}
	return &action{verb: v, pods: pods}
}

func where(pods []*corev1.Pod, holds func(*corev1.Pod) bool) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !holds(pod) })
}

func (s *state) isRecorded(pod *corev1.Pod) bool {
	_, recorded := s.plan.Ranks[string(pod.UID)]
	return recorded
}

// isStray reports whether a pod can never again be part of the gang. That stays true however far the
// log has moved on, so a launcher that was paused cannot delete a good pod.
func (s *state) isStray(pod *corev1.Pod) bool {
	if s.isRecorded(pod) {
		return false
	}
	place, ok := podmeta.PlaceOf(pod)
	if !ok || int(place.Rank) >= len(s.plan.Slots) {
		return false
	}
	switch slot := s.plan.Slots[place.Rank]; {
	case place.Run != s.plan.Run.Number:
		return place.Run < s.plan.Run.Number
	case place.Generation != slot.Generation:
		return place.Generation < slot.Generation
	default:
		// A copy under another name, as `kubectl debug` makes, is somebody's tool.
		return slot.UID != "" && slot.Name == pod.Name
	}
}

func isGated(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: podmeta.Gate})
}

func mayGoOn(pod *corev1.Pod) bool { return pod.Annotations[podmeta.AnnotationStart] != "" }

func runsInjectedContainer(pod *corev1.Pod) bool {
	own := strings.Split(pod.Annotations[podmeta.AnnotationContainers], ",")
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		return status.State.Terminated == nil && !slices.Contains(own, status.Name)
	})
}

func hasRunningContainer(pod *corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses),
		func(status corev1.ContainerStatus) bool { return status.State.Running != nil })
}

// mayBringWork is false for the many changes to a pod that no decision reads.
func mayBringWork(before, after *corev1.Pod) bool {
	return before == nil || isGated(after) || after.DeletionTimestamp != nil ||
		before.Annotations[podmeta.AnnotationInherited] != after.Annotations[podmeta.AnnotationInherited]
}

// trimPod drops what no decision reads.
func trimPod(pod *corev1.Pod) {
	pod.ManagedFields = nil
	// Such a pod may be diagnosed, and is about to go.
	if hasEndedInDeletion(pod) && hasOwnFinalizer(pod) {
		return
	}
	pod.Spec = corev1.PodSpec{NodeName: pod.Spec.NodeName, SchedulingGates: pod.Spec.SchedulingGates}
	pod.Status.Conditions = nil
}
