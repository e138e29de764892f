package quota

import (
	"maps"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// charge is all that a quota sees of a pod.
type charge struct {
	requests, limits corev1.ResourceList
	// claims is what the objects that are made for the pod take, by the quota's names.
	claims        corev1.ResourceList
	terminating   bool
	priorityClass string
	// refusedBy names a quota that is known to count an unadmitted pod.
	unadmitted bool
	refusedBy  string
}

var exceededQuota = regexp.MustCompile(`exceeded quota: ([^,]+),`)

func chargeOf(demand Demand) charge {
	pod, all := demand.Pod, resourcehelper.PodResourcesOptions{}
	c := charge{
		requests: resourcehelper.PodRequests(pod, all), limits: resourcehelper.PodLimits(pod, all), claims: claimsOf(pod),
		terminating: pod.Spec.ActiveDeadlineSeconds != nil, priorityClass: pod.Spec.PriorityClassName, unadmitted: demand.Unadmitted,
	}
	if match := exceededQuota.FindStringSubmatch(demand.Refusal); match != nil {
		c.refusedBy = match[1]
	}
	return c
}

// claimsOf counts a pod's ephemeral volumes, and its ResourceClaims that come from templates.
func claimsOf(pod *corev1.Pod) corev1.ResourceList {
	claims, one := corev1.ResourceList{}, *resource.NewQuantity(1, resource.DecimalSI)
	add := func(name string, amount resource.Quantity) {
		sum := claims[corev1.ResourceName(name)]
		sum.Add(amount)
		claims[corev1.ResourceName(name)] = sum
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.Ephemeral == nil || volume.Ephemeral.VolumeClaimTemplate == nil {
			continue
		}
		claim, prefixes := volume.Ephemeral.VolumeClaimTemplate.Spec, []string{""}
		if class := claim.StorageClassName; class != nil {
			prefixes = append(prefixes, *class+".storageclass.storage.k8s.io/")
		}
		add("count/persistentvolumeclaims", one)
		for _, prefix := range prefixes {
			add(prefix+"persistentvolumeclaims", one)
			add(prefix+"requests.storage", claim.Resources.Requests[corev1.ResourceStorage])
		}
	}
	for _, claim := range pod.Spec.ResourceClaims {
		if claim.ResourceClaimTemplateName != nil {
			add("count/resourceclaims.resource.k8s.io", one)
		}
	}
	return claims
}

// usage is what one pod is charged under a name in a quota.
func (c charge) usage(name corev1.ResourceName) resource.Quantity {
	if name == corev1.ResourcePods || name == "count/pods" {
		return *resource.NewQuantity(1, resource.DecimalSI)
	}
	if amount, ok := c.claims[name]; ok {
		return amount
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
			containers[i].Resources.Requests = Requests(containers[i].Resources)
		}
	}
}

// Requests returns a container's requests, each of which defaults to its limit.
func Requests(resources corev1.ResourceRequirements) corev1.ResourceList {
	requests := corev1.ResourceList{}
	maps.Copy(requests, resources.Limits)
	maps.Copy(requests, resources.Requests)
	return requests
}
