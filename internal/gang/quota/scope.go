package quota

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

func inScope(quota *corev1.ResourceQuota, pod *corev1.Pod) bool {
	var terms []corev1.ScopedResourceSelectorRequirement
	for _, scope := range quota.Spec.Scopes {
		terms = append(terms, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if selector := quota.Spec.ScopeSelector; selector != nil {
		terms = append(terms, selector.MatchExpressions...)
	}
	return !slices.ContainsFunc(terms, func(term corev1.ScopedResourceSelectorRequirement) bool { return !matches(term, pod) })
}

// matches is false for any other scope, which leaves that quota to the API server to enforce.
func matches(term corev1.ScopedResourceSelectorRequirement, pod *corev1.Pod) bool {
	switch term.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return pod.Spec.ActiveDeadlineSeconds != nil
	case corev1.ResourceQuotaScopeNotTerminating:
		return pod.Spec.ActiveDeadlineSeconds == nil
	case corev1.ResourceQuotaScopeBestEffort:
		return isBestEffort(pod)
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !isBestEffort(pod)
	case corev1.ResourceQuotaScopePriorityClass:
		return matchesPriorityClass(term, pod.Spec.PriorityClassName)
	default:
		return false
	}
}

func matchesPriorityClass(term corev1.ScopedResourceSelectorRequirement, class string) bool {
	switch term.Operator {
	case corev1.ScopeSelectorOpIn:
		return slices.Contains(term.Values, class)
	case corev1.ScopeSelectorOpNotIn:
		return !slices.Contains(term.Values, class)
	case corev1.ScopeSelectorOpDoesNotExist:
		return class == ""
	default:
		return class != ""
	}
}

func isBestEffort(pod *corev1.Pod) bool {
	return !slices.ContainsFunc([]corev1.ResourceName{"requests.cpu", "requests.memory", "limits.cpu", "limits.memory"},
		func(name corev1.ResourceName) bool {
			used := usage(pod, name)
			return !used.IsZero()
		})
}
