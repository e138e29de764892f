package audit

import (
	"slices"
	"strings"
	"time"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/fold"
)

// watchLag is how much later than Muster the played kubelet may see a pod start.
const watchLag = time.Second

func (a *auditor) checkLaunches() {
	winners := map[fold.Key]int{}
	var contested []fold.Key
	for _, launch := range a.Launches {
		if launch.Races && !slices.Contains(contested, launch.Key) {
			contested = append(contested, launch.Key)
		}
		started := a.truth.started[launch.RequestID]
		if launch.Races && launch.NameTaken {
			a.always(OneWinner, len(started) == 0, "request %s was refused, but started %q", launch.RequestID, started)
			continue
		}
		if len(launch.UIDs) > 0 {
			winners[launch.Key]++
		}
		if a.always(LaunchKept, len(started) == 1 && slices.Equal(slices.Compact(slices.Clone(launch.UIDs)), started),
			"request %s was acknowledged as %q, and the log has %q", launch.RequestID, launch.UIDs, started) {
			a.checkOutcome(launch, a.truth.byUID[started[0]])
			a.checkStarts(launch, a.podsOf[started[0]])
			a.checkRestarts(launch, a.truth.byUID[started[0]])
			if launch.Recovery != nil {
				a.checkRuns(launch, a.podsOf[started[0]])
			}
		}
	}
	for _, key := range contested {
		a.always(OneWinner, winners[key] == 1, "%d launches of %s were acknowledged", winners[key], key)
	}
}

func (a *auditor) checkOutcome(launch Launch, statuses []*musterv1.Cluster) {
	final := statuses[len(statuses)-1]
	cause := final.GetDiagnosis().GetCause()
	a.Outcomes[outcome(final.GetState(), cause)]++
	if a.kubeletWasLate(launch, final) {
		a.Excused++
		return
	}
	if launch.Cause == musterv1.Cause_CAUSE_UNSPECIFIED {
		harmed := slices.IndexFunc(statuses, func(status *musterv1.Cluster) bool {
			return status.GetState() == musterv1.State_STATE_FAILED || status.GetState() == musterv1.State_STATE_DEGRADED && launch.Deleted == 0 && len(launch.Restarts) == 0
		})
		if !a.always(HealthyLives, harmed < 0, "%v", statuses[max(harmed, 0)]) {
			return
		}
		if a.outlasted(launch, statuses) {
			a.Outlasted++
		}
	}
	a.atLast(Outcome, final.GetState() == launch.State && cause == launch.Cause && final.GetDesired() == launch.Size,
		"%s should be %s with %d pods: %v", launch.Key, outcome(launch.State, launch.Cause), launch.Size, final)
	a.atLast(Outcome, final.GetAbandoned() == nil, "every node is back, but %s has an abandoned pod: %v", launch.Key, final)
}

// kubeletWasLate reports whether a launch timed out over a pod that an overloaded test really left waiting that long.
func (a *auditor) kubeletWasLate(launch Launch, final *musterv1.Cluster) bool {
	if launch.Timeout == 0 || final.GetDiagnosis().GetCause() != musterv1.Cause_CAUSE_STAGE_TIMEOUT {
		return false
	}
	return slices.ContainsFunc(a.podsOf[final.GetUid()], func(pod Pod) bool {
		due := pod.StartTime.Add(launch.Timeout - watchLag)
		return pod.Name == final.GetDiagnosis().GetPod() && pod.Started != 0 &&
			final.GetEndTime().AsTime().After(due) && (pod.ReportTime.IsZero() || pod.ReportTime.After(due))
	})
}

// outlasted reports whether the log showed a launch waiting for its kubelet for longer than the timeout.
func (a *auditor) outlasted(launch Launch, statuses []*musterv1.Cluster) bool {
	began := slices.IndexFunc(statuses, func(status *musterv1.Cluster) bool { return status.GetStage() == musterv1.Stage_STAGE_SCHEDULING })
	up := statuses[len(statuses)-1].GetUpTime()
	if launch.Timeout == 0 || began < 0 || up == nil {
		return false
	}
	return up.AsTime().Sub(a.Log[statuses[began].GetRevision()-1].Event.GetTime().AsTime()) > launch.Timeout
}

func outcome(state musterv1.State, cause musterv1.Cause) string {
	text := strings.TrimPrefix(state.String(), "STATE_")
	if cause != musterv1.Cause_CAUSE_UNSPECIFIED {
		text += " " + strings.TrimPrefix(cause.String(), "CAUSE_")
	}
	return text
}
