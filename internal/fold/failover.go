package fold

import (
	"cmp"
	"slices"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// Primary names the attempt that has no fallback's patch.
const Primary = "primary"

// isOwnFault reports whether the user's code ran and failed or hung, as it would anywhere else.
func isOwnFault(cause musterv1.Cause, stage musterv1.Stage) bool {
	switch cause {
	case musterv1.Cause_CAUSE_OOM_KILLED, musterv1.Cause_CAUSE_PROBE_FAILED:
		return true
	case musterv1.Cause_CAUSE_STAGE_TIMEOUT, musterv1.Cause_CAUSE_DEADLINE_EXCEEDED:
		return stage >= musterv1.Stage_STAGE_INITIALIZING
	default:
		return IsExit(cause)
	}
}

// abandon gives up an attempt. Its slots stay until the failover, so that `current` counts its pods down.
func (r *Record) abandon(at moment, diagnosis *musterv1.Diagnosis, stage musterv1.Stage) {
	r.stored.Abandoned, r.stored.Refusal, r.stored.CreationSequence = diagnosis, nil, at.sequence
	endAttempt(r.revise(at), at.time, stage, diagnosis)
}

// failover starts the next fallback, with every clock reset.
func (r *Record) failover(at moment) bool {
	if !r.Live() || r.stored.Abandoned == nil {
		return false
	}
	r.startAfresh(at)
	status := r.revise(at)
	status.Attempts = append(slices.Clip(status.Attempts), &musterv1.Attempt{Name: r.stored.Fallbacks[0], StartTime: timestamp(at.time)})
	times := r.stageTimes(at.time)
	r.stored.EarlierTimes = make([]int64, len(times))
	for stage, each := range times {
		r.stored.EarlierTimes[stage] = int64(each)
	}
	r.beginOption(at, status)
	r.stored.Fallbacks, r.stored.FailoverAttempt = r.stored.Fallbacks[1:], r.stored.Attempt
	r.stored.Abandoned, r.stored.Refusal, r.stored.RefusalSightings = nil, nil, nil
	return true
}

// beginOption takes the next profile, and a status that has not been handed out.
func (r *Record) beginOption(at moment, status *musterv1.Cluster) {
	var profile *musterv1.Profile
	if len(r.stored.Profiles) > 0 {
		profile, r.stored.Profiles = r.stored.Profiles[0], r.stored.Profiles[1:]
	}
	status.Resources, r.stored.Profile = profile.GetResources(), profile.GetKey()
	r.stored.Timeline, r.stored.HaltTime = newTimeline(at.time), 0
}

// concludeAttempt ends the present attempt when the cluster leaves INIT.
func (r *Record) concludeAttempt(status *musterv1.Cluster, now int64) {
	switch last := lastAttempt(status); {
	case last == nil || status.State == musterv1.State_STATE_INIT:
	case r.stored.Failure != nil && status.UpTime == nil:
		// Each time, because a late report can still outrank the failure.
		endAttempt(status, now, r.stored.FailureStage, r.stored.Failure)
	case last.EndTime == nil:
		endAttempt(status, now, musterv1.Stage_STAGE_UNSPECIFIED, nil)
	}
}

// lastAttempt is nil for a spec with no fallbacks.
func lastAttempt(status *musterv1.Cluster) *musterv1.Attempt {
	if len(status.Attempts) == 0 {
		return nil
	}
	return status.Attempts[len(status.Attempts)-1]
}

// endAttempt takes a status that has not been handed out.
func endAttempt(status *musterv1.Cluster, now int64, stage musterv1.Stage, diagnosis *musterv1.Diagnosis) {
	last := lastAttempt(status)
	ended := &musterv1.Attempt{Name: last.Name, StartTime: last.StartTime, EndTime: cmp.Or(last.EndTime, timestamp(now)), Stage: stage}
	if diagnosis != nil {
		ended.Diagnosis = WithoutOutput(diagnosis)
	}
	status.Attempts = append(slices.Clone(status.Attempts[:len(status.Attempts)-1]), ended)
}
