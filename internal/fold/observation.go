package fold

import (
	"cmp"
	"time"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/store/storev1"
)

// The first loss of a pod or a run is made good at once, and later ones after a doubling delay.
const (
	firstReplaceDelay = 5 * time.Second
	maxReplaceDelay   = 5 * time.Minute
	// A pod that has been up this long starts the delays afresh.
	stableUptime = 10 * time.Minute
)

func (r *Record) observed(at moment, observed *musterv1.Observed, change *Change) bool {
	active := r.Active()
	var fatal *musterv1.PodState
	var abandoned []*musterv1.AbandonedPod
	ending := keepWaiting
	for _, pod := range observed.GetPods() {
		// Most events come here, and this slot stays on the stack.
		slot, state := &storev1.Slot{}, pod.GetState()
		if !r.readSlot(pod.GetRank(), slot) || slot.Uid == "" || slot.Uid != pod.GetUid() || at.missed(slot.Sequence) || !r.accepts(slot.State, state) {
			continue
		}
		change.Ranks = append(change.Ranks, pod.GetRank())
		r.edit(pod.GetRank(), slot, at, func() {
			slot.ResourceVersion = pod.GetResourceVersion()
			if !active {
				r.observedAfterEnd(slot, state)
				return
			}
			if state.GetEnded() && state.GetUnreachableTime() != nil && state.GetDiagnosis().GetCause() == musterv1.Cause_CAUSE_NODE_LOST {
				abandoned = append(abandoned, &musterv1.AbandonedPod{Name: slot.Name, Uid: slot.Uid, Node: state.GetNode()})
			}
			upFor := uptime(slot, at.time)
			r.noteScaleUp(slot.State, state)
			advance(slot, state, pod.GetProblemCleared(), at.time)
			// The launcher lets go of a pod once its ending is logged.
			change.Work = change.Work || state.GetCompleted()
			switch result := r.outcomeOf(slot, at.time); {
			case result == keepWaiting:
			case result == replacePod:
				vacate(slot, at.time, upFor)
				change.Work = true
			case fatal == nil || r.rules().urgency(state.GetDiagnosis()) < r.rules().urgency(fatal.GetDiagnosis()):
				fatal, ending = state, result
			}
		})
	}
	// The pods that are left often crash when those that the cluster ends with have gone.
	if active && (r.tally.completed == r.Status().Desired && fatal == nil || r.tally.decisive > 0 && r.tally.decided == r.tally.decisive) {
		ending, fatal = succeed, nil
	}
	r.abandon(at, abandoned)
	r.endRun(at, ending, fatal.GetDiagnosis(), stageOf(fatal))
	change.Work = r.notePeers() || change.Work
	return len(change.Ranks) > 0
}

// Accepts reports whether a new state of the pod at a rank still matters. The fold drops any other.
func (r *Record) Accepts(rank int32, state *musterv1.PodState) bool {
	return r.accepts(r.slot(rank).GetState(), state)
}

func (r *Record) accepts(known, state *musterv1.PodState) bool {
	switch {
	case state == nil, state.GetEnded() && state.GetDiagnosis() == nil, known.GetGone():
		return false
	case known.GetCompleted():
		return state.GetGone() && state.GetCompleted()
	default:
		return r.Active() || state.GetGone() || r.outranksFailure(state)
	}
}

func (r *Record) observedAfterEnd(slot *storev1.Slot, state *musterv1.PodState) {
	if r.outranksFailure(state) {
		r.stored.Failure, slot.LastWanted = withGiveUpTime(state.GetDiagnosis(), 0), state
		r.recordRunCause(r.stored.Failure)
	}
	slot.LastWanted = cmp.Or(slot.LastWanted, slot.State, &musterv1.PodState{Stage: musterv1.Stage_STAGE_CREATING})
	slot.State = state
}

// outranksFailure reports whether a pod whose end was reported late is the reason that a peer exited.
// It must have ended before the cluster did, so that no death caused by the release counts.
func (r *Record) outranksFailure(state *musterv1.PodState) bool {
	cause := r.rules().cause(state.GetDiagnosis())
	explains := takesPeersDown(cause) && cause != musterv1.Cause_CAUSE_POD_DELETED
	if r.rules() >= culpritRules && IsExit(cause) && state.GetDiagnosis().GetErrorLine() != "" {
		explains = r.rules().urgency(state.GetDiagnosis()) < r.rules().urgency(r.stored.Failure)
	}
	if !IsExit(r.rules().cause(r.stored.Failure)) || r.stored.Stopping || !state.GetEnded() || state.GetEndTime() == nil || !explains {
		return false
	}
	// Kubernetes drops the fraction of a second.
	return !state.GetEndTime().AsTime().Add(time.Second).After(r.Status().GetEndTime().AsTime())
}

// advance records a state, and starts or resets the slot's clocks.
func advance(slot *storev1.Slot, state *musterv1.PodState, problemCleared bool, now int64) {
	if before := stageOf(slot.State); before != stageOf(state) || slot.State.GetStep() != state.GetStep() {
		if before == musterv1.Stage_STAGE_INITIALIZING {
			slot.InitSpent += max(now-slot.StepStart, 0)
		}
		slot.StepStart = now
		slot.Timeline = entered(slot.Timeline, stageOf(state), now)
	}
	if problemCleared {
		slot.StepStart = now
	}
	if state.GetProgress() > slot.BestProgress || state.GetUp() {
		slot.BestProgress = max(slot.BestProgress, state.GetProgress())
		slot.Sightings = nil
	}
	if state.GetUp() {
		slot.Loss = nil
	}
	if diagnosis := state.GetDiagnosis(); diagnosis != nil {
		slot.Sightings = sighted(slot.Sightings, diagnosis.GetCause(), now)
	}
	slot.State = state
}

// outcomeOf is what the state of a slot's pod leads to.
func (r *Record) outcomeOf(slot *storev1.Slot, now int64) outcome {
	diagnosis := slot.State.GetDiagnosis()
	if diagnosis == nil {
		return keepWaiting
	}
	t := r.troubleOf(diagnosis, stageOf(slot.State))
	t.podEnded, t.replaceable = slot.State.GetEnded(), slot.Replaceable
	// Each replacement is a retry, and this one has failed too. Any other wait ends only by a deadline.
	due := r.problemDue(diagnosis, slot.Sightings)
	t.overdue = t.podEnded && due != 0 && now >= due
	if t.podEnded && t.cause == musterv1.Cause_CAUSE_DEADLINE_EXCEEDED && r.rules() >= recoveryRules {
		// Its replacement would only run out of time again.
		t.lasting = true
	}
	return policy(t)
}

func uptime(slot *storev1.Slot, now int64) time.Duration {
	if !slot.State.GetUp() {
		return 0
	}
	return time.Duration(now - slot.StepStart)
}

func backOff(earlier uint32) time.Duration {
	if earlier == 0 {
		return 0
	}
	return min(firstReplaceDelay<<min(earlier-1, 10), maxReplaceDelay)
}

// vacate frees the slot of a lost pod for its replacement.
func vacate(slot *storev1.Slot, now int64, upFor time.Duration) {
	if upFor >= stableUptime {
		slot.Losses = 0
	}
	slot.Loss, slot.ReplaceTime = slot.State.GetDiagnosis(), now+int64(backOff(slot.Losses))
	slot.Losses++
	slot.Generation++
	slot.Name, slot.Uid, slot.ResourceVersion, slot.State, slot.Timeline, slot.InitSpent = "", "", "", nil, nil, 0
}
