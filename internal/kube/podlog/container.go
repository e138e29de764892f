package podlog

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podmuster/muster/internal/gang/podmeta"
)

// container is how far one container's output has been read, over all its restarts.
type container struct {
	pod  *corev1.Pod
	name string
	// blocking means that the pod's later containers start only once this one has exited.
	blocking bool
	status   corev1.ContainerStatus

	// read has the IDs of the instances that need no more reading.
	read []string
	// tailed is the instance that had begun before the first look. Later instances are read from their start.
	tailed string
	// cursor is the time of the latest whole line.
	cursor time.Time
	// busy means that a stream is open, or that the pause after one lasts.
	busy bool
	// intact means that the latest stream came to its end.
	intact bool
	warned bool
}

// instance is one life of a container.
type instance struct {
	id              string
	exited, earlier bool
}

// instancesOf returns the instances that the kubelet can serve. Either may have no ID.
func instancesOf(status corev1.ContainerStatus) (earlier, latest instance) {
	var last string
	if exit := status.LastTerminationState.Terminated; exit != nil {
		last = exit.ContainerID
	}
	switch state := status.State; {
	case state.Running != nil:
		latest = instance{id: status.ContainerID}
	case state.Terminated != nil:
		latest = instance{id: cmp.Or(state.Terminated.ContainerID, last), exited: true}
	default: // Between restarts, the kubelet serves the last instance as the present one.
		latest = instance{id: last, exited: true}
	}
	return instance{id: last, exited: true, earlier: true}, latest
}

// begin skips what came before the instance that was asked for.
func (c *container) begin(previous bool) {
	earlier, latest := instancesOf(c.status)
	wanted, skipped := latest, earlier
	if previous {
		wanted, skipped = earlier, latest
	}
	if c.tailed = wanted.id; skipped.id != wanted.id {
		c.read = append(c.read, skipped.id)
	}
}

// next returns the oldest instance that has more to read.
func (c *container) next() (instance, bool) {
	earlier, latest := instancesOf(c.status)
	for _, r := range []instance{earlier, latest} {
		if r.id != "" && !slices.Contains(c.read, r.id) && (!r.earlier || r.id != latest.id) {
			return r, true
		}
	}
	return instance{}, false
}

func (c *container) finish(r instance) {
	const servable = 2
	c.read = append(c.read[max(len(c.read)-servable, 0):], r.id)
}

// Containers names a pod's containers in the order that they start. Muster's own sidecar is left out.
func Containers(pod *corev1.Pod) (names []string) {
	for _, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if spec.Name != pod.Annotations[podmeta.AnnotationSignal] {
			names = append(names, spec.Name)
		}
	}
	return names
}

func blocks(pod *corev1.Pod, name string) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(spec corev1.Container) bool {
		return spec.Name == name && (spec.RestartPolicy == nil || *spec.RestartPolicy != corev1.ContainerRestartPolicyAlways)
	})
}

func statusOf(pod *corev1.Pod, name string) corev1.ContainerStatus {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.Name == name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}
