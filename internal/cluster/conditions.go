package cluster

import (
	"fmt"
	"strings"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// milestone describes a condition. Its texts hold no counts, so that one pod's step is seldom a new revision.
type milestone struct {
	name string
	// lastStage is the last stage in which a problem can hold it back.
	lastStage  musterv1.Stage
	met, unmet string
}

var (
	podsCreated = milestone{"PodsCreated", musterv1.Stage_STAGE_CREATING, "Every pod exists.", "Not every pod exists."}
	scheduled   = milestone{"Scheduled", musterv1.Stage_STAGE_SCHEDULING, "Every pod has a node.", "Not every pod has a node."}
	initialized = milestone{"Initialized", musterv1.Stage_STAGE_INITIALIZING, "Every pod is initialized.", "Not every pod is initialized."}
	ready       = milestone{"Ready", musterv1.Stage_STAGE_SETUP, "Every pod is ready or completing.", "Not every pod is ready."}
)

// conditions reuses each condition of before that is unchanged. stuckIn is the stage of next's diagnosis.
func (r *Record) conditions(before, next *musterv1.Cluster, stuckIn musterv1.Stage, now int64) []*musterv1.Condition {
	unscheduled := r.tally.stages[musterv1.Stage_STAGE_CREATING] + r.tally.stages[musterv1.Stage_STAGE_SCHEDULING]
	conditions := []*musterv1.Condition{
		podsCreated.condition(r.tally.recorded == next.Desired, next, stuckIn),
		scheduled.condition(unscheduled == 0, next, stuckIn),
		initialized.condition(unscheduled == 0 && r.tally.initialized == next.Desired, next, stuckIn),
		readyCondition(next),
	}
	// After the end, the first three keep saying how far the cluster got.
	frozen := before.EndTime != nil || r.stored.Stopping
	for i, condition := range conditions {
		condition.LastTransitionTime = timestamp(now)
		if i >= len(before.Conditions) {
			continue
		}
		switch old := before.Conditions[i]; {
		case frozen && old.Type != ready.name,
			old.Status == condition.Status && old.Reason == condition.Reason && old.Message == condition.Message:
			conditions[i] = old
		case old.Status == condition.Status:
			condition.LastTransitionTime = old.LastTransitionTime
		}
	}
	return conditions
}

func (m milestone) condition(met bool, status *musterv1.Cluster, stuckIn musterv1.Stage) *musterv1.Condition {
	switch diagnosis := status.Diagnosis; {
	case met:
		return &musterv1.Condition{Type: m.name, Status: "True", Reason: m.name, Message: m.met}
	case diagnosis != nil && stuckIn <= m.lastStage:
		return m.isFalse(diagnosis.Cause, diagnosis.Message)
	case status.EndTime != nil:
		return m.isFalse(status.State, m.unmet)
	default:
		return m.isFalse(status.Stage, m.unmet)
	}
}

func readyCondition(status *musterv1.Cluster) *musterv1.Condition {
	switch status.State {
	case musterv1.State_STATE_SUCCEEDED:
		return ready.isFalse(status.State, "Every pod has completed.")
	case musterv1.State_STATE_TERMINATING, musterv1.State_STATE_TERMINATED:
		return ready.isFalse(status.State, "The cluster was asked to stop.")
	default:
		return ready.condition(status.State == musterv1.State_STATE_UP, status, ready.lastStage)
	}
}

// isFalse takes its reason from an enum value: CAUSE_INIT_FAILED gives InitFailed.
func (m milestone) isFalse(value fmt.Stringer, message string) *musterv1.Condition {
	var reason strings.Builder
	for _, word := range strings.Split(value.String(), "_")[1:] {
		reason.WriteString(word[:1] + strings.ToLower(word[1:]))
	}
	return &musterv1.Condition{Type: m.name, Status: "False", Reason: reason.String(), Message: message}
}
