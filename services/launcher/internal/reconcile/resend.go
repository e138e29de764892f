package reconcile

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podmuster/muster/internal/gang/podmeta"
)

// A kubelet misses a change of annotations that comes while it is refreshing the pod's volumes, and then takes
// over a minute. So a pod that is not yet ready is sent its start again after 1, 2, 4 and 8 seconds.
const (
	firstResendDelay = time.Second
	maxStartsSent    = 5
)

// needsStart reports whether it is time to tell a pod that it may go on, for the first time or again.
func (d *decision) needsStart(pod *corev1.Pod) bool {
	if d.memo.written[pod.UID] == endPeerWait && (!mayGoOn(pod) || d.tried(endPeerWait)) {
		// The cache is behind the write, and catching up brings no reconcile.
		if mayStillWait(pod) {
			d.wakeAt(d.now.Add(firstResendDelay))
		}
		return false
	}
	times, last := startsSent(pod)
	if !mayGoOn(pod) {
		return true
	}
	return times > 0 && times < maxStartsSent && mayStillWait(pod) && d.reached(last.Add(firstResendDelay<<(times-1)))
}

func mayStillWait(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		return status.Name == pod.Annotations[podmeta.AnnotationScripts] && status.State.Running != nil && !status.Ready
	})
}

func startsSent(pod *corev1.Pod) (times int, last time.Time) {
	var milliseconds int64
	if _, err := fmt.Sscanf(pod.Annotations[podmeta.AnnotationStartSent], "%d/%d", &times, &milliseconds); err != nil {
		return 0, time.Time{}
	}
	return times, time.UnixMilli(milliseconds)
}

// startPatch differs each time, since only a change makes the kubelet look again.
func startPatch(pod *corev1.Pod, now time.Time) string {
	times, _ := startsSent(pod)
	return fmt.Sprintf(`{"metadata":{"uid":%q,"annotations":{%q:"true",%q:"%d/%d"}}}`,
		pod.UID, podmeta.AnnotationStart, podmeta.AnnotationStartSent, times+1, now.UnixMilli())
}
