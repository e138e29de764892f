package quota

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

func (c charge) inScope(quota *corev1.ResourceQuota) bool {
	if quota.Name == c.refusedBy && c.refusedBy != "" {
		return true
	}
	var terms []corev1.ScopedResourceSelectorRequirement
	for _, scope := range quota.Spec.Scopes {
		terms = append(terms, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if selector := quota.Spec.ScopeSelector; selector != nil {
		terms = append(terms, selector.MatchExpressions...)
	}
	return !slices.ContainsFunc(terms, func(term corev1.ScopedResourceSelectorRequirement) bool { return !c.matches(term) })
}

// matches is false for any other scope, which leaves that quota to the API server to enforce.
func (c charge) matches(term corev1.ScopedResourceSelectorRequirement) bool {
	// So is a scope that admission may yet move the pod into, or out of.
	if byClass := term.ScopeName == corev1.ResourceQuotaScopePriorityClass; c.unadmitted &&
		(byClass && c.priorityClass == "" || term.ScopeName == corev1.ResourceQuotaScopeBestEffort) {
		return false
	}
	switch term.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return c.terminating
	case corev1.ResourceQuotaScopeNotTerminating:
		return !c.terminating
	case corev1.ResourceQuotaScopeBestEffort:
		return c.isBestEffort()
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !c.isBestEffort()
	case corev1.ResourceQuotaScopePriorityClass:
		return matchesPriorityClass(term, c.priorityClass)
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

func (c charge) isBestEffort() bool {
	return !slices.ContainsFunc([]corev1.ResourceName{"requests.cpu", "requests.memory", "limits.cpu", "limits.memory"},
		func(name corev1.ResourceName) bool {
			used := c.usage(name)
			return !used.IsZero()
		})
}
