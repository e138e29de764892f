package fold

import (
	"maps"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

func (r *Record) created(at moment, created *musterv1.Created, change *Change) bool {
	if !r.Active() {
		return false
	}
	for _, pod := range created.GetPods() {
		slot := r.slot(pod.GetRank())
		if slot == nil || slot.Uid != "" || slot.Generation != pod.GetGeneration() || pod.GetUid() == "" {
			continue
		}
		r.edit(pod.GetRank(), slot, at, func() {
			slot.Name, slot.Uid, slot.Timeline = pod.GetName(), pod.GetUid(), newTimeline(at.time)
			// The gang's first pods have been on their way since it was asked for.
			if slot.Generation == 0 && r.stored.Timeline != nil {
				slot.Timeline.Start = r.stored.Timeline.Start
			}
			if slot.Generation == 0 && r.wasUp() {
				slot.Timeline.Start = r.presentRun().GetStartTime()
			}
		})
		change.Ranks = append(change.Ranks, pod.GetRank())
	}
	if len(change.Ranks) == 0 {
		return false
	}
	r.stored.CreationSequence = at.sequence
	if r.tally.recorded == r.Status().Desired {
		r.stored.Started = true
		r.stored.Refusal, r.stored.RefusalSightings = nil, nil
	}
	change.Work = true
	return true
}

func (r *Record) refused(at moment, refused *musterv1.Refused) bool {
	refusal := refused.GetDiagnosis()
	stopping := r.stored.Stopping && !r.Released()
	if !r.Live() && !stopping || at.missed(r.stored.CreationSequence) || refusal == nil && r.stored.Refusal == nil {
		return false
	}
	r.stored.CreationSequence = at.sequence
	// The wait for quota runs only while its line stands still.
	if r.rules() >= placingRules && LineMoved(r.stored.Refusal, refusal) {
		r.stored.RefusalSightings = nil
	}
	// A wait that had no limit is not held against the gang when it gets one.
	if r.stored.RefusalWaitsForOthers {
		r.stored.RefusalSightings = nil
	}
	r.stored.Refusal = refusal
	r.stored.RefusalWaitsForOthers = refused.GetWaitsForOthers()
	if refusal == nil {
		r.stored.RefusalSightings = nil
		return true
	}
	r.stored.RefusalSightings = sighted(r.stored.RefusalSightings, refusal.GetCause(), at.time)
	if r.Active() {
		t := r.troubleOf(refusal, musterv1.Stage_STAGE_CREATING)
		// A missing namespace may yet be made for a launch, but a gang that ran in it has lost everything.
		final := t.class == musterv1.Class_CLASS_PERMANENT || t.wasUp && t.cause == musterv1.Cause_CAUSE_NAMESPACE_UNAVAILABLE
		t.lasting, t.mayRestart = final && r.LacksPods() && r.rules() >= recoveryRules, false
		r.endRun(at, policy(t), refusal, t.stage)
	}
	return true
}

func (r *Record) resolved(resolved *musterv1.Resolved) bool {
	digests := map[string]string{}
	maps.Copy(digests, resolved.GetDigests())
	maps.Copy(digests, r.stored.Digests)
	if !r.Live() || len(digests) == len(r.stored.Digests) {
		return false
	}
	r.stored.Digests = digests
	return true
}

// LineMoved reports whether a gang that waits for quota has fewer ahead of it than before.
func LineMoved(before, after *musterv1.Diagnosis) bool {
	return after.GetCause() == musterv1.Cause_CAUSE_QUOTA_EXCEEDED && after.GetAhead() < before.GetAhead()
}
