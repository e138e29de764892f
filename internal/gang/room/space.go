package room

import (
	"cmp"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// space is a node as the scheduler's filters see it, apart from volumes and topology.
type space struct {
	node *corev1.Node
	free corev1.ResourceList
	pods []*corev1.Pod
}

func newSpace(node *corev1.Node) *space {
	return &space{node: node, free: node.Status.Allocatable.DeepCopy()}
}

func (s *space) take(pod *corev1.Pod) {
	s.pods = append(s.pods, pod)
	for name, amount := range requestsOf(pod) {
		if free, ok := s.free[name]; ok {
			free.Sub(amount)
			s.free[name] = free
		}
	}
}

func (s *space) fits(pod *corev1.Pod) bool {
	if int64(len(s.pods)) >= s.free.Pods().Value() || !selects(pod, s.node) || !tolerates(pod, s.node) {
		return false
	}
	for name, amount := range requestsOf(pod) {
		if !amount.IsZero() && amount.Cmp(s.free[name]) > 0 {
			return false
		}
	}
	lacksDevices := schedulerSays(pod, "cannot allocate all claims")
	return !slices.ContainsFunc(s.pods, func(other *corev1.Pod) bool {
		return sharePort(pod, other) || lacksDevices && len(other.Spec.ResourceClaims) > 0
	})
}

func selects(pod *corev1.Pod, node *corev1.Node) bool {
	// The API server has validated the selector.
	selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return selected
}

func tolerates(pod *corev1.Pod, node *corev1.Node) bool {
	_, repelled := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Spec.Tolerations, func(taint *corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule
	}, true)
	return !repelled
}

func sharePort(a, b *corev1.Pod) bool {
	taken := hostPorts(a)
	return len(taken) > 0 && slices.ContainsFunc(hostPorts(b), func(port corev1.ContainerPort) bool { return slices.Contains(taken, port) })
}

func hostPorts(pod *corev1.Pod) (ports []corev1.ContainerPort) {
	for i := range pod.Spec.Containers {
		for _, port := range pod.Spec.Containers[i].Ports {
			if port.HostPort != 0 {
				ports = append(ports, corev1.ContainerPort{HostPort: port.HostPort, Protocol: cmp.Or(port.Protocol, corev1.ProtocolTCP)})
			}
		}
	}
	return ports
}
