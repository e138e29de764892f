package podlog

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// container is how far one container's output has been read, over all its restarts.
type container struct {
	pod  *corev1.Pod
	name string
	// blocking means that the pod's later containers start only once this one has exited.
	blocking bool
	status   corev1.ContainerStatus

	// read has the IDs of the runs that need no more reading.
	read []string
	// tailed is the run that had begun before the first look. Later runs are read from their start.
	tailed string
	// cursor is the time of the latest whole line.
	cursor time.Time
	// busy means that a stream is open, or that the pause after one lasts.
	busy bool
	// intact means that the latest stream came to its end.
	intact bool
	warned bool
}

// run is one life of a container.
type run struct {
	id              string
	exited, earlier bool
}

// runsOf returns the runs that the kubelet can serve. Either may have no ID.
func runsOf(status corev1.ContainerStatus) (earlier, latest run) {
	var last string
	if exit := status.LastTerminationState.Terminated; exit != nil {
		last = exit.ContainerID
	}
	switch state := status.State; {
	case state.Running != nil:
		latest = run{id: status.ContainerID}
	case state.Terminated != nil:
		latest = run{id: cmp.Or(state.Terminated.ContainerID, last), exited: true}
	default: // Between restarts, the kubelet serves the last run as the present one.
		latest = run{id: last, exited: true}
	}
	return run{id: last, exited: true, earlier: true}, latest
}

// begin skips what came before the run that was asked for.
func (c *container) begin(previous bool) {
	earlier, latest := runsOf(c.status)
	wanted, skipped := latest, earlier
	if previous {
		wanted, skipped = earlier, latest
	}
	if c.tailed = wanted.id; skipped.id != wanted.id {
		c.read = append(c.read, skipped.id)
	}
}

// next returns the oldest run that has more to read.
func (c *container) next() (run, bool) {
	earlier, latest := runsOf(c.status)
	for _, r := range []run{earlier, latest} {
		if r.id != "" && !slices.Contains(c.read, r.id) && (!r.earlier || r.id != latest.id) {
			return r, true
		}
	}
	return run{}, false
}

func (c *container) finish(r run) {
	const servable = 2
	c.read = append(c.read[max(len(c.read)-servable, 0):], r.id)
}

// Containers names a pod's containers in the order that they start.
func Containers(pod *corev1.Pod) (names []string) {
	for _, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		names = append(names, spec.Name)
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
