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
	t := r.troubleOf(deadline.GetDiagnosis(), stage)
	t.overdue = true
	r.endRun(at, policy(t), deadline.GetDiagnosis(), stage)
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

func (r *Record) problemDue(diagnosis *musterv1.Diagnosis, sightings []*storev1.Sighting) int64 {
	limit := problemLimit(r.stored.Timeouts, diagnosis)
	if limit <= 0 || !r.timed() {
		return 0
	}
	return firstSight(sightings, diagnosis.GetCause()) + int64(limit)
}

func (r *Record) stageDue(slot *storev1.Slot) int64 {
	limit := stageLimit(r.stored.Timeouts, slot.State)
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
