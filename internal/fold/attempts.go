package fold

import (
	"cmp"
	"slices"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// Primary names the option that has no fallback's patch.
const Primary = "primary"

// nextOption moves on to the next fallback.
func (r *Record) nextOption(at moment) {
	status := r.revise(at)
	status.Attempts = append(slices.Clip(status.Attempts), &musterv1.Attempt{Name: r.stored.Fallbacks[0], StartTime: timestamp(at.time)})
	r.stored.Fallbacks = r.stored.Fallbacks[1:]
	r.beginOption(at, status)
}

// firstOption gives a restart every option afresh.
func (r *Record) firstOption(at moment) {
	// With one option, the status has nothing to begin.
	if recovery := r.stored.Recovery; len(recovery.GetFallbacks()) > 0 {
		r.stored.Fallbacks, r.stored.Profiles = recovery.Fallbacks, recovery.Profiles
		r.beginAttempts(at, r.revise(at))
	}
}

// beginAttempts and beginOption take a status that has not been handed out.
func (r *Record) beginAttempts(at moment, status *musterv1.Cluster) {
	if len(r.stored.Fallbacks) > 0 {
		status.Attempts = []*musterv1.Attempt{{Name: Primary, StartTime: timestamp(at.time)}}
	}
	r.beginOption(at, status)
}

func (r *Record) beginOption(at moment, status *musterv1.Cluster) {
	var profile *musterv1.Profile
	if len(r.stored.Profiles) > 0 {
		profile, r.stored.Profiles = r.stored.Profiles[0], r.stored.Profiles[1:]
	}
	status.Resources = profile.GetResources()
	// The timeline is that of the way to the first UP, which later launches are compared with.
	if !r.wasUp() {
		r.stored.EarlierTimes = r.stageTimes(at.time).list()
		r.stored.Profile, r.stored.Timeline = profile.GetKey(), newTimeline(at.time)
	}
}

// optionName takes the length that the status' attempts had at some time.
func (r *Record) optionName(attempts int32) string {
	if int(attempts) <= len(r.Status().Attempts) {
		return r.Status().Attempts[attempts-1].Name
	}
	if fallbacks := r.stored.Recovery.GetFallbacks(); attempts >= 2 && int(attempts)-2 < len(fallbacks) {
		return fallbacks[attempts-2]
	}
	return ""
}

// concludeAttempt ends the present attempt when it is up, or the cluster has ended.
func (r *Record) concludeAttempt(status *musterv1.Cluster, now int64) {
	wasUp := r.runWasUp() || status.State == musterv1.State_STATE_UP
	switch last := lastAttempt(status); {
	case last == nil || r.Live() && !wasUp:
	case r.stored.Failure != nil && !wasUp:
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
