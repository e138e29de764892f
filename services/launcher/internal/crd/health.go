package crd

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// The conditions that sum a status up for kstatus, by which Flux and Helm judge a resource. At most one of
// the first two is there, and none is ever False.
const (
	// reconciling reads as InProgress.
	reconciling = "Reconciling"
	// stalled reads as Failed.
	stalled = "Stalled"
	// succeeded takes the place of Ready, since kstatus never calls a resource Current while that is False.
	succeeded = "Succeeded"
)

const ready = "Ready"

// withHealth sums up the rest of the status. A cluster that has completed stays so when it is then stopped.
func (s status) withHealth(completed bool) status {
	if was := meta.FindStatusCondition(s.Conditions, ready); was != nil && (completed || s.State == name(musterv1.State_STATE_SUCCEEDED)) {
		s = s.withCondition(metav1.Condition{
			Type: succeeded, Status: metav1.ConditionTrue, Reason: "Succeeded", Message: "The cluster has completed.", ObservedGeneration: was.ObservedGeneration,
		})
	}
	kind, why := s.trouble()
	done := meta.IsStatusConditionTrue(s.Conditions, succeeded)
	s.Conditions = slices.DeleteFunc(slices.Clone(s.Conditions), func(c metav1.Condition) bool {
		return c.Type == ready && done || (c.Type == reconciling || c.Type == stalled) && c.Type != kind
	})
	if why == nil {
		return s
	}
	return s.withCondition(metav1.Condition{
		Type: kind, Status: metav1.ConditionTrue, Reason: why.Reason, Message: why.Message, ObservedGeneration: s.ObservedGeneration,
	})
}

// trouble is reconciling or stalled, with the condition that says why, or nothing if all is well.
func (s status) trouble() (kind string, why *metav1.Condition) {
	find := func(kind string) *metav1.Condition { return meta.FindStatusCondition(s.Conditions, kind) }
	holds := func(kind string) bool { return meta.IsStatusConditionTrue(s.Conditions, kind) }
	live := []string{name(musterv1.State_STATE_INIT), name(musterv1.State_STATE_UP), name(musterv1.State_STATE_DEGRADED)}
	// The verdict comes first, because the cluster may be that of an earlier generation.
	switch verdict := find(accepted); {
	case verdict != nil && verdict.Reason == waiting:
		return reconciling, verdict
	case verdict != nil && !holds(accepted):
		return stalled, verdict
	case s.ClusterUID == "":
		return reconciling, verdict
	case holds(succeeded):
		return "", nil
	case !slices.Contains(live, s.State):
		return stalled, find(ready)
	case holds(expired):
		return stalled, find(expired)
	case holds(stale):
		return reconciling, find(stale)
	case !holds(ready):
		return reconciling, find(ready)
	default:
		return "", nil
	}
}
