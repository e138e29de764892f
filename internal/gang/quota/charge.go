package quota

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// charge is all that a quota sees of a pod.
type charge struct {
	requests, limits corev1.ResourceList
	terminating      bool
	priorityClass    string
}

func chargeOf(pod *corev1.Pod) charge {
	return charge{
		requests: resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}), limits: resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}),
		terminating: pod.Spec.ActiveDeadlineSeconds != nil, priorityClass: pod.Spec.PriorityClassName,
	}
}

// usage is what one pod is charged under a name in a quota.
func (c charge) usage(name corev1.ResourceName) resource.Quantity {
	if name == corev1.ResourcePods || name == "count/pods" {
		return *resource.NewQuantity(1, resource.DecimalSI)
	}
	if limit, ok := strings.CutPrefix(string(name), "limits."); ok {
		// Quotas cap extended resources and huge pages by their requests only.
		if !isNative(limit) {
			return resource.Quantity{}
		}
		return c.limits[corev1.ResourceName(limit)]
	}
	request, prefixed := strings.CutPrefix(string(name), "requests.")
	if !prefixed && !isNative(request) && !strings.HasPrefix(request, corev1.ResourceHugePagesPrefix) {
		return resource.Quantity{}
	}
	return c.requests[corev1.ResourceName(request)]
}

func isNative(name string) bool {
	return name == "cpu" || name == "memory" || name == "ephemeral-storage"
}

// DefaultRequests sets each missing request to its limit, as the API server will.
func DefaultRequests(pod *corev1.Pod) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			requests := corev1.ResourceList{}
			maps.Copy(requests, containers[i].Resources.Limits)
			maps.Copy(requests, containers[i].Resources.Requests)
			containers[i].Resources.Requests = requests
		}
	}
}
