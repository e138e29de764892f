package podmeta

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const kueuePrefix = "kueue.x-k8s.io/"

// What Kueue reads from a pod.
const (
	KueueLabelQueue    = kueuePrefix + "queue-name"
	KueueLabelPriority = kueuePrefix + "priority-class"
	// KueueLabelGroup also names the group's Workload.
	KueueLabelGroup          = kueuePrefix + "pod-group-name"
	KueueAnnotationCount     = kueuePrefix + "pod-group-total-count"
	KueueAnnotationRetriable = kueuePrefix + "retriable-in-group"
	// KueueAnnotationServing keeps a Workload from finishing when none of its pods is left running.
	KueueAnnotationServing = kueuePrefix + "pod-group-serving"
)

// What Kueue's webhook adds to a pod.
const (
	KueueLabelManaged = kueuePrefix + "managed"
	KueueFinalizer    = kueuePrefix + "managed"
	KueueGate         = kueuePrefix + "admission"
)

// The keys that decide how a pod is queued. Kueue's others, such as those for topology, only add to that.
var (
	KueueLabels      = []string{KueueLabelQueue, KueueLabelPriority, KueueLabelGroup, KueueLabelManaged, kueuePrefix + "prebuilt-workload-name"}
	KueueAnnotations = []string{
		KueueAnnotationCount, KueueAnnotationRetriable, KueueAnnotationServing,
		kueuePrefix + "pod-group-fast-admission", kueuePrefix + "role-hash", kueuePrefix + "pod-suspending-parent",
	}
)

// KueueManages reports whether Kueue's webhook has taken a pod on. That stays true after its admission.
func KueueManages(pod *corev1.Pod) bool { return pod.Labels[KueueLabelManaged] == "true" }

// KueueHolds reports whether a pod waits for Kueue to admit it.
func KueueHolds(pod *corev1.Pod) bool {
	return KueueManages(pod) && slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: KueueGate})
}
