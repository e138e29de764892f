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

// standing is all that the conditions depend on.
type standing struct {
	created, scheduled, initialized bool
	// After the end, the first three conditions are frozen, and keep saying how far the cluster got.
	frozen, ended, endsWith, diagnosed bool
	state                              musterv1.State
	// stuckIn is the stage of the diagnosis.
	stage, stuckIn musterv1.Stage
	cause          musterv1.Cause
	message        string
}

func (r *Record) standing(before, next *musterv1.Cluster, stuckIn musterv1.Stage) standing {
	placed := r.tally.in(musterv1.Stage_STAGE_CREATING)+r.tally.in(musterv1.Stage_STAGE_SCHEDULING) == 0
	return standing{
		created: r.tally.recorded == next.Desired, scheduled: placed, initialized: placed && r.tally.initialized == next.Desired,
		frozen: before.EndTime != nil || r.stored.Stopping, ended: next.EndTime != nil, endsWith: r.tally.decisive > 0,
		state: next.State, stage: next.Stage, stuckIn: stuckIn,
		diagnosed: next.Diagnosis != nil, cause: r.rules().cause(next.Diagnosis), message: next.Diagnosis.GetMessage(),
	}
}

// conditions returns those of before, unless one has changed.
func (s standing) conditions(before []*musterv1.Condition, now int64) []*musterv1.Condition {
	conditions := before
	for i, c := range [...]condition{
		s.condition(podsCreated, s.created), s.condition(scheduled, s.scheduled), s.condition(initialized, s.initialized), s.readyCondition(),
	} {
		var old *musterv1.Condition
		if i < len(before) {
			old = before[i]
		}
		if old != nil && (s.frozen && c.name != ready.name || old.Status == c.status && old.Reason == c.reason && old.Message == c.message) {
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

func (s standing) condition(m milestone, met bool) condition {
	switch {
	case met:
		return condition{m.name, "True", m.name, m.met}
	case s.diagnosed && !StageBefore(m.lastStage, s.stuckIn):
		return m.isFalse(causeReasons[int32(s.cause)], s.message)
	case s.ended:
		return m.isFalse(stateReasons[int32(s.state)], m.unmet)
	default:
		return m.isFalse(stageReasons[int32(s.stage)], m.unmet)
	}
}

func (s standing) readyCondition() condition {
	switch s.state {
	case musterv1.State_STATE_SUCCEEDED:
		if s.endsWith {
			return ready.isFalse(stateReasons[int32(s.state)], "The groups that it ends with have completed.")
		}
		return ready.isFalse(stateReasons[int32(s.state)], "Every pod has completed.")
	case musterv1.State_STATE_TERMINATING, musterv1.State_STATE_TERMINATED:
		return ready.isFalse(stateReasons[int32(s.state)], "The cluster was asked to stop.")
	default:
		s.stuckIn = ready.lastStage
		return s.condition(ready, s.state == musterv1.State_STATE_UP)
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
