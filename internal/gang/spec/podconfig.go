package spec

import (
	corev1 "k8s.io/api/core/v1"
)

// EveryContainer is the name of the container in a pod config that stands for all of a pod's.
const EveryContainer = "*"

// ValidatePodConfig checks an operator's defaults for pod templates, which may be nil.
func ValidatePodConfig(config *corev1.PodTemplateSpec) error {
	if config == nil {
		return nil
	}
	var c checker
	pod := &config.Spec
	c.metadata("metadata", config.Labels, config.Annotations)
	c.gates("spec.schedulingGates", pod.SchedulingGates)
	for _, field := range [][2]string{{"restartPolicy", string(pod.RestartPolicy)}, {"hostname", pod.Hostname}, {"nodeName", pod.NodeName}} {
		if field[1] != "" {
			c.add("spec."+field[0], "is for each template to set; remove it")
		}
	}
	names := map[string]bool{}
	for i, container := range pod.InitContainers {
		if at := item("spec.initContainers", i) + ".name"; container.Name == EveryContainer {
			c.add(at, "put %q under containers, where it covers init containers too", EveryContainer)
		} else {
			c.uniqueName(at, container.Name, names)
		}
	}
	for i, container := range pod.Containers {
		switch at := item("spec.containers", i) + ".name"; {
		case container.Name != EveryContainer:
			c.uniqueName(at, container.Name, names)
		case names[EveryContainer]:
			c.add(at, "%q is used twice", EveryContainer)
		default:
			names[EveryContainer] = true
		}
	}
	return c.err()
}
