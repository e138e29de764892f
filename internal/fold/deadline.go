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
	if deadline.GetLimit() != musterv1.Limit_LIMIT_UNSPECIFIED {
		return r.limitReached(at, deadline)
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
	t.overdue, t.mayRestart = true, t.mayRestart && deadline.GetPodUid() != ""
	r.endRun(at, policy(t), deadline.GetDiagnosis(), stage)
	return true
}

// Limit returns one of the timeouts that follow the first UP. Output puts off that of silence, which the fold does not see.
func (r *Record) Limit(which musterv1.Limit) Wait {
	var since int64
	var limit time.Duration
	switch state, timeouts := r.Status().State, r.stored.Timeouts; {
	case which == musterv1.Limit_LIMIT_RUN && r.Live() && r.wasUp():
		since, limit = r.Status().UpTime.AsTime().UnixNano(), timeouts.GetRun().AsDuration()
	case which == musterv1.Limit_LIMIT_DEGRADED && state == musterv1.State_STATE_DEGRADED:
		since, limit = r.stored.StateTime, timeouts.GetDegraded().AsDuration()
	case which == musterv1.Limit_LIMIT_SILENCE && state == musterv1.State_STATE_UP:
		since, limit = r.stored.StateTime, timeouts.GetSilence().AsDuration()
	}
	if limit <= 0 {
		return Wait{}
	}
	return waitUntil(since+int64(limit), limit)
}

func (r *Record) limitReached(at moment, deadline *musterv1.Deadline) bool {
	if !r.Limit(deadline.GetLimit()).Over(time.Unix(0, at.time)) {
		return false
	}
	t := r.troubleOf(deadline.GetDiagnosis(), r.Status().Stage)
	t.lasting, t.hasFallback = true, false
	t.mayRestart = t.mayRestart && deadline.GetLimit() == musterv1.Limit_LIMIT_SILENCE
	r.endRun(at, policy(t), deadline.GetDiagnosis(), t.stage)
	return true
}

// nodeDue is when a pod on an unreachable node counts as lost.
func (r *Record) nodeDue(slot *storev1.Slot) int64 {
	since, limit := slot.State.GetUnreachableTime(), r.stored.Timeouts.GetNodeLost().AsDuration()
	if since == nil || limit <= 0 || !r.Active() || slot.State.GetEnded() {
		return 0
	}
	return since.AsTime().Add(limit).UnixNano()
}

// timed reports whether the timeouts of a launch run: they end when the run is up.
func (r *Record) timed() bool { return r.Active() && !r.runWasUp() }

func (r *Record) refusalDue() int64 {
	if r.stored.RefusalWaitsForOthers {
		return 0
	}
	return r.problemDue(r.stored.Refusal, r.stored.RefusalSightings)
}

func (r *Record) slotDue(slot *storev1.Slot) int64 {
	return sooner(r.stageDue(slot), r.problemDue(slot.State.GetDiagnosis(), slot.Sightings))
}

// sooner takes 0 for never.
func sooner(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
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
	if waitsForNode(slot.State) {
		if r.waitsForNodesWithoutLimit() {
			return 0
		}
		// The time in which waiting made sense does not count.
		due = max(due, r.stored.OutlookTime+int64(limit))
	}
	scaleUp := r.stored.ScaleUpTime
	if own := slot.State.GetScaleUpTime(); own != nil {
		scaleUp = max(scaleUp, own.AsTime().UnixNano())
	}
	switch stage := stageOf(slot.State); {
	case stage == musterv1.Stage_STAGE_INITIALIZING:
		return due - slot.InitSpent
	case stage == musterv1.Stage_STAGE_SCHEDULING && scaleUp != 0:
		return max(due, scaleUp+int64(scaleUpWait))
	default:
		return due
	}
}

// noteScaleUp counts an autoscaler's promise to one pod for the whole gang, since it may tell only some of them.
func (r *Record) noteScaleUp(before, after *musterv1.PodState) {
	switch promise := after.GetScaleUpTime(); {
	case r.rules() < placingRules:
	case promise != nil:
		r.stored.ScaleUpTime = max(r.stored.ScaleUpTime, promise.AsTime().UnixNano())
	case before.GetScaleUpTime() != nil && after.GetNode() == "" && r.tally.scalingUp == 0:
		r.stored.ScaleUpTime = 0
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
	diagnosis.GiveUpTime = timestampOrNil(due)
	return diagnosis
}

func timestamp(unixNano int64) *timestamppb.Timestamp {
	return timestamppb.New(time.Unix(0, unixNano))
}
