package fold

import (
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/store/storev1"
)

// scaleUpWait is how long the cluster autoscaler itself waits for a node that it has asked for.
const scaleUpWait = 15 * time.Minute

// Wait is a running timeout. The zero Wait never ends.
type Wait struct {
	Until time.Time
	Limit time.Duration
}

// Over reports whether the time is up.
func (w Wait) Over(now time.Time) bool { return !w.Until.IsZero() && !now.Before(w.Until) }

func waitUntil(due int64, limit time.Duration) Wait {
	if due == 0 {
		return Wait{}
	}
	return Wait{time.Unix(0, due), limit}
}

// deadline gives up, if the wait that the event names has really run out.
func (r *Record) deadline(at moment, deadline *musterv1.Deadline) bool {
	if deadline.GetDiagnosis() == nil {
		return false
	}
	due, changed, stage := r.refusalDue(), r.stored.CreationSequence, musterv1.Stage_STAGE_CREATING
	if deadline.GetPodUid() != "" {
		slot := r.slot(deadline.GetRank())
		if slot.GetUid() != deadline.GetPodUid() {
			return false
		}
		due, changed, stage = r.slotDue(slot), slot.Sequence, stageOf(slot.State)
	}
	if due == 0 || at.time < due || at.missed(changed) {
		return false
	}
	if deadline.GetPodUid() != "" {
		r.blame(deadline.GetRank(), deadline.GetDiagnosis())
	}
	r.fail(at, deadline.GetDiagnosis(), stage)
	return true
}

// timed reports whether timeouts run: they end at the first UP.
func (r *Record) timed() bool { return r.Active() && !r.wasUp() }

func (r *Record) refusalDue() int64 {
	return r.problemDue(r.stored.Refusal, r.stored.RefusalSightings)
}

func (r *Record) slotDue(slot *storev1.Slot) int64 {
	stage, problem := r.stageDue(slot), r.problemDue(slot.State.GetDiagnosis(), slot.Sightings)
	if stage == 0 || problem != 0 && problem < stage {
		return problem
	}
	return stage
}

// problemLimit is zero for a problem that has no clock of its own.
func (r *Record) problemLimit(diagnosis *musterv1.Diagnosis) time.Duration {
	timeouts := r.stored.Timeouts
	switch {
	case diagnosis.GetCause() == musterv1.Cause_CAUSE_API_UNAVAILABLE:
		return 0
	case diagnosis.GetClass() == musterv1.Class_CLASS_BLOCKED:
		return timeouts.GetBlocked().AsDuration()
	case diagnosis.GetClass() == musterv1.Class_CLASS_TRANSIENT:
		return timeouts.GetTransient().AsDuration()
	case diagnosis.GetCause() == musterv1.Cause_CAUSE_QUOTA_EXCEEDED:
		return timeouts.GetSchedule().AsDuration()
	default:
		return 0
	}
}

func (r *Record) problemDue(diagnosis *musterv1.Diagnosis, sightings []*storev1.Sighting) int64 {
	limit := r.problemLimit(diagnosis)
	if limit <= 0 || !r.timed() {
		return 0
	}
	return firstSight(sightings, diagnosis.GetCause()) + int64(limit)
}

func (r *Record) stageLimit(state *musterv1.PodState) time.Duration {
	timeouts := r.stored.Timeouts
	switch stageOf(state) {
	case musterv1.Stage_STAGE_SCHEDULING:
		if state.GetDiagnosis().GetCause() == musterv1.Cause_CAUSE_SCHEDULING_GATED {
			return 0
		}
		return timeouts.GetSchedule().AsDuration()
	case musterv1.Stage_STAGE_PREPARING:
		// This stage only borrows `transient`, for a pod with no error. An error's class has its own say.
		if state.GetDiagnosis() != nil {
			return 0
		}
		return timeouts.GetTransient().AsDuration()
	case musterv1.Stage_STAGE_PULLING:
		return timeouts.GetPull().AsDuration()
	case musterv1.Stage_STAGE_INITIALIZING:
		return timeouts.GetInit().AsDuration()
	case musterv1.Stage_STAGE_SETUP:
		return timeouts.GetSetup().AsDuration()
	default:
		return 0
	}
}

func (r *Record) stageDue(slot *storev1.Slot) int64 {
	limit := r.stageLimit(slot.State)
	if limit <= 0 || !r.timed() {
		return 0
	}
	due := slot.StepStart + int64(limit)
	switch stage, scaleUp := stageOf(slot.State), slot.State.GetScaleUpTime(); {
	case stage == musterv1.Stage_STAGE_INITIALIZING:
		return due - slot.InitSpent
	case stage == musterv1.Stage_STAGE_SCHEDULING && scaleUp != nil:
		return max(due, scaleUp.AsTime().Add(scaleUpWait).UnixNano())
	default:
		return due
	}
}

func sighted(sightings []*storev1.Sighting, cause musterv1.Cause, now int64) []*storev1.Sighting {
	if firstSight(sightings, cause) != 0 {
		return sightings
	}
	return append(sightings, &storev1.Sighting{Cause: cause, Time: now})
}

func firstSight(sightings []*storev1.Sighting, cause musterv1.Cause) int64 {
	for _, sighting := range sightings {
		if sighting.Cause == cause {
			return sighting.Time
		}
	}
	return 0
}

func withGiveUpTime(diagnosis *musterv1.Diagnosis, due int64) *musterv1.Diagnosis {
	diagnosis = proto.CloneOf(diagnosis)
	diagnosis.GiveUpTime = nil
	if due != 0 {
		diagnosis.GiveUpTime = timestamp(due)
	}
	return diagnosis
}

func timestamp(unixNano int64) *timestamppb.Timestamp {
	return timestamppb.New(time.Unix(0, unixNano))
}
