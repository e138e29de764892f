// Package quota works out whether a whole gang fits a namespace's ResourceQuotas. It is pure.
package quota

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/podmuster/muster/diagnose"
	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/fold"
)

// Demand is a number of like pods.
type Demand struct {
	Pod *corev1.Pod
	// Existing pods already count as used.
	Existing, Missing int64
}

// Check returns the first of CheckAll, or nil if the missing pods fit.
func Check(quotas []*corev1.ResourceQuota, gang []Demand) *musterv1.Diagnosis {
	return cmp.Or(CheckAll(quotas, gang)...)
}

// CheckAll has a refusal for each quota that the missing pods do not fit. Those that can never hold the gang lead.
func CheckAll(quotas []*corev1.ResourceQuota, gang []Demand) []*musterv1.Diagnosis {
	var refusals []*musterv1.Diagnosis
	byName := func(a, b *corev1.ResourceQuota) int { return cmp.Compare(a.Name, b.Name) }
	for _, quota := range slices.SortedFunc(slices.Values(quotas), byName) {
		if refusal := check(quota, gang); refusal != nil {
			refusals = append(refusals, refusal)
		}
	}
	slices.SortStableFunc(refusals, fold.ByUrgency)
	return refusals
}

func check(quota *corev1.ResourceQuota, gang []Demand) *musterv1.Diagnosis {
	var short []diagnose.Shortfall
	var pods int64
	gang = slices.DeleteFunc(slices.Clone(gang), func(d Demand) bool { return !inScope(quota, d.Pod) })
	for _, demand := range gang {
		pods += demand.Existing + demand.Missing
	}
	// Admission goes by the status, not by the spec.
	for _, name := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
		var existing, missing resource.Quantity
		for _, demand := range gang {
			each := usage(demand.Pod, name)
			existing.Add(times(each, demand.Existing))
			missing.Add(times(each, demand.Missing))
		}
		hard, after := quota.Status.Hard[name], quota.Status.Used[name].DeepCopy()
		after.Add(missing)
		if missing.IsZero() || after.Cmp(hard) <= 0 {
			continue
		}
		needed, others := missing.DeepCopy(), quota.Status.Used[name].DeepCopy()
		needed.Add(existing)
		others.Sub(existing)
		short = append(short, diagnose.Shortfall{Resource: name, Needed: needed, Used: others, Hard: hard})
	}
	if len(short) == 0 {
		return nil
	}
	return diagnose.Quota(quota.Name, int(pods), short)
}

func times(quantity resource.Quantity, count int64) resource.Quantity {
	quantity = quantity.DeepCopy()
	quantity.Mul(count)
	return quantity
}

// usage is what one pod is charged under a name in a quota.
func usage(pod *corev1.Pod, name corev1.ResourceName) resource.Quantity {
	if name == corev1.ResourcePods || name == "count/pods" {
		return *resource.NewQuantity(1, resource.DecimalSI)
	}
	if limit, ok := strings.CutPrefix(string(name), "limits."); ok {
		// Quotas cap extended resources and huge pages by their requests only.
		if !isNative(limit) {
			return resource.Quantity{}
		}
		return resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})[corev1.ResourceName(limit)]
	}
	request, prefixed := strings.CutPrefix(string(name), "requests.")
	if !prefixed && !isNative(request) && !strings.HasPrefix(request, corev1.ResourceHugePagesPrefix) {
		return resource.Quantity{}
	}
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})[corev1.ResourceName(request)]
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
