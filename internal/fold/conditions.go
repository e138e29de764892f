package fold

import (
	"slices"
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

// condition is a musterv1.Condition that needs no allocation, since most events change none.
type condition struct {
	name, status, reason, message string
}

// conditions returns those of before, unless one has changed. stuckIn is the stage of next's diagnosis.
func (r *Record) conditions(before, next *musterv1.Cluster, stuckIn musterv1.Stage, now int64) []*musterv1.Condition {
	unscheduled := r.tally.in(musterv1.Stage_STAGE_CREATING) + r.tally.in(musterv1.Stage_STAGE_SCHEDULING)
	// After the end, the first three keep saying how far the cluster got.
	frozen := before.EndTime != nil || r.stored.Stopping
	conditions, cause := before.Conditions, r.rules().cause(next.Diagnosis)
	for i, c := range [...]condition{
		podsCreated.condition(r.tally.recorded == next.Desired, next, cause, stuckIn),
		scheduled.condition(unscheduled == 0, next, cause, stuckIn),
		initialized.condition(unscheduled == 0 && r.tally.initialized == next.Desired, next, cause, stuckIn),
		readyCondition(next, cause, r.tally.decisive > 0),
	} {
		var old *musterv1.Condition
		if i < len(before.Conditions) {
			old = before.Conditions[i]
		}
		if old != nil && (frozen && c.name != ready.name || old.Status == c.status && old.Reason == c.reason && old.Message == c.message) {
			continue
		}
		changed := &musterv1.Condition{Type: c.name, Status: c.status, Reason: c.reason, Message: c.message, LastTransitionTime: old.GetLastTransitionTime()}
		if old.GetStatus() != c.status {
			changed.LastTransitionTime = timestamp(now)
		}
		conditions = slices.Concat(conditions[:i], []*musterv1.Condition{changed}, conditions[min(i+1, len(conditions)):])
	}
	return conditions
}

func (m milestone) condition(met bool, status *musterv1.Cluster, cause musterv1.Cause, stuckIn musterv1.Stage) condition {
	switch diagnosis := status.Diagnosis; {
	case met:
		return condition{m.name, "True", m.name, m.met}
	case diagnosis != nil && !StageBefore(m.lastStage, stuckIn):
		return m.isFalse(causeReasons[int32(cause)], diagnosis.Message)
	case status.EndTime != nil:
		return m.isFalse(stateReasons[int32(status.State)], m.unmet)
	default:
		return m.isFalse(stageReasons[int32(status.Stage)], m.unmet)
	}
}

func readyCondition(status *musterv1.Cluster, cause musterv1.Cause, endsWith bool) condition {
	switch status.State {
	case musterv1.State_STATE_SUCCEEDED:
		if endsWith {
			return ready.isFalse(stateReasons[int32(status.State)], "The groups that it ends with have completed.")
		}
		return ready.isFalse(stateReasons[int32(status.State)], "Every pod has completed.")
	case musterv1.State_STATE_TERMINATING, musterv1.State_STATE_TERMINATED:
		return ready.isFalse(stateReasons[int32(status.State)], "The cluster was asked to stop.")
	default:
		return ready.condition(status.State == musterv1.State_STATE_UP, status, cause, ready.lastStage)
	}
}

func (m milestone) isFalse(reason, message string) condition {
	return condition{m.name, "False", reason, message}
}

var causeReasons, stateReasons, stageReasons = reasonsOf(musterv1.Cause_name), reasonsOf(musterv1.State_name), reasonsOf(musterv1.Stage_name)

// reasonsOf names the values of an enum: CAUSE_INIT_FAILED gives InitFailed.
func reasonsOf(names map[int32]string) map[int32]string {
	all := map[int32]string{}
	for value, name := range names {
		for _, word := range strings.Split(name, "_")[1:] {
			all[value] += word[:1] + strings.ToLower(word[1:])
		}
	}
	return all
}
