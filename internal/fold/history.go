package fold

import (
	"slices"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/store/storev1"
	"github.com/podmuster/muster/internal/text"
)

// A history keeps the launch and the recent past, however often a cluster degrades and recovers.
const (
	historyHead       = 16
	historyTail       = 32
	maxHistoryMessage = 256
)

// recordHistory notes a new status in the history and the cluster's timeline.
func (r *Record) recordHistory(at moment) {
	status, stored := r.stored.Status, r.stored
	if stored.Timeline.GetStage() != musterv1.Stage_STAGE_UNSPECIFIED &&
		(status.State == musterv1.State_STATE_UP || status.State == musterv1.State_STATE_SUCCEEDED) {
		stored.ArrivalTime = at.time
	}
	stage := status.Stage
	switch {
	case status.State != musterv1.State_STATE_INIT:
		stage = musterv1.Stage_STAGE_UNSPECIFIED
	case r.betweenRuns() && stored.GaveBackTo == "":
		// Making way for the next run is part of creating it.
		stage = musterv1.Stage_STAGE_CREATING
	}
	stored.Timeline = entered(stored.Timeline, stage, at.time)

	var last *storev1.Change
	if len(stored.History) > 0 {
		last = stored.History[len(stored.History)-1]
	}
	cause, attempts := status.GetDiagnosis().GetCause(), int32(len(status.Attempts))
	// A return to an earlier stage is no entry: a gang goes back to PULLING for each pod's next image.
	if last.GetState() == status.State && !StageBefore(last.GetStage(), status.Stage) && last.GetCause() == cause && last.GetAttempts() == attempts {
		return
	}
	change := &storev1.Change{Revision: at.sequence, Time: at.time, State: status.State, Stage: status.Stage, Cause: cause, Attempts: attempts}
	if cause != last.GetCause() {
		change.Message = text.Head(status.GetDiagnosis().GetMessage(), maxHistoryMessage)
	}
	if stored.History = append(stored.History, change); len(stored.History) > historyHead+historyTail {
		stored.History = slices.Concat(stored.History[:historyHead], stored.History[historyHead+1:])
		stored.HistoryOmitted++
	}
}

// History returns the changes of state, stage, cause and attempt, and how many of them are left out.
func (r *Record) History() (entries []*musterv1.HistoryEntry, omitted uint32) {
	for _, change := range r.stored.History {
		entry := &musterv1.HistoryEntry{
			Revision: change.Revision, Time: timestamp(change.Time), State: change.State, Stage: change.Stage, Cause: change.Cause, Message: change.Message,
		}
		if change.Attempts > 0 {
			entry.Attempt = r.optionName(change.Attempts)
		}
		entries = append(entries, entry)
	}
	return entries, r.stored.HistoryOmitted
}
