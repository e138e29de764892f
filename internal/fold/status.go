package fold

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// publish works out the status after an event, and gives it a new revision if it differs.
func (r *Record) publish(at moment) {
	before := r.stored.Status
	next := shallowCopy(before)
	next.Revision, next.State = at.sequence, r.state()
	next.Current, next.Ready, next.Diagnosis = r.tally.current, 0, r.stored.Failure
	next.Stage = r.stored.FailureStage
	stuckIn := next.Stage

	switch next.State {
	case musterv1.State_STATE_INIT, musterv1.State_STATE_DEGRADED:
		if r.betweenRuns() {
			next.Diagnosis, next.Stage = cmp.Or(r.stored.Refusal, r.stored.RunEnd), r.stageBetweenRuns()
			stuckIn = next.Stage
			break
		}
		next.Ready, next.Stage = r.tally.ready, r.tally.slowestStage()
		if next.Diagnosis, stuckIn = r.leadingDiagnosis(); next.Diagnosis == nil {
			next.Diagnosis, stuckIn = r.makingGood(), next.Stage
		}
	case musterv1.State_STATE_UP:
		next.Ready = r.tally.ready
		if next.UpTime == nil {
			next.UpTime = timestamp(at.time)
		}
	case musterv1.State_STATE_TERMINATING:
		next.Diagnosis = cmp.Or(r.stored.Failure, r.stored.Refusal)
	case musterv1.State_STATE_SUCCEEDED, musterv1.State_STATE_FAILED, musterv1.State_STATE_TERMINATED:
		if next.EndTime == nil {
			next.EndTime = timestamp(at.time)
		}
	}
	r.recordState(before.State, next.State, at.time)
	r.concludeAttempt(next, at.time)
	if now := r.standing(before, next, stuckIn); now != r.judged {
		next.Conditions, r.judged = now.conditions(before.Conditions, at.time), now
	}
	if differs(before, next) {
		r.stored.Status = next
	}
	if r.stored.Status.Revision == at.sequence {
		r.recordHistory(at)
	}
}

func (r *Record) state() musterv1.State {
	switch {
	case r.stored.Stopping && r.Released():
		return musterv1.State_STATE_TERMINATED
	case r.stored.Stopping:
		return musterv1.State_STATE_TERMINATING
	case r.stored.Failure != nil:
		return musterv1.State_STATE_FAILED
	case r.stored.Succeeded:
		return musterv1.State_STATE_SUCCEEDED
	case r.tally.up() == r.Status().Desired && !r.betweenRuns():
		return musterv1.State_STATE_UP
	case r.wasUp():
		return musterv1.State_STATE_DEGRADED
	default:
		return musterv1.State_STATE_INIT
	}
}

// leadingDiagnosis also returns the stage in which the problem holds its pod.
func (r *Record) leadingDiagnosis() (*musterv1.Diagnosis, musterv1.Stage) {
	if refusal := r.stored.Refusal; refusal != nil {
		return withGiveUpTime(refusal, r.refusalDue()), musterv1.Stage_STAGE_CREATING
	}
	leader, ok := r.tally.leadingProblem()
	if !ok {
		return nil, musterv1.Stage_STAGE_UNSPECIFIED
	}
	slot := r.slot(leader.rank)
	var due int64
	if slot.State.GetDiagnosis() != nil {
		due = sooner(r.slotDue(slot), r.nodeDue(slot))
	}
	return r.withOutlook(withGiveUpTime(diagnosisOf(slot), due), slot.State), stageOf(slot.State)
}

// differs skips the fields that only change along with these.
func differs(a, b *musterv1.Cluster) bool {
	return a.State != b.State || a.Stage != b.Stage || a.Current != b.Current || a.Ready != b.Ready ||
		!proto.Equal(a.Diagnosis, b.Diagnosis) || !slices.Equal(a.Conditions, b.Conditions)
}

func shallowCopy(status *musterv1.Cluster) *musterv1.Cluster {
	return &musterv1.Cluster{
		Namespace: status.Namespace, Name: status.Name, Uid: status.Uid, Revision: status.Revision,
		State: status.State, Stage: status.Stage,
		Desired: status.Desired, Current: status.Current, Ready: status.Ready,
		CreateTime: status.CreateTime, UpTime: status.UpTime, EndTime: status.EndTime,
		Diagnosis: status.Diagnosis, Conditions: status.Conditions, Attempts: status.Attempts,
		Labels: status.Labels, Annotations: status.Annotations, Owner: status.Owner, Resource: status.Resource,
		Resources: status.Resources, Queue: status.Queue, Restarts: status.Restarts, LastRestart: status.LastRestart, Abandoned: status.Abandoned,
	}
}

// HasOutput reports whether a status holds any of a container's output.
func HasOutput(status *musterv1.Cluster) bool {
	return status.GetDiagnosis().GetLogTail() != "" || status.GetLastRestart().GetLogTail() != ""
}

// WithoutLogTail returns a status as it is shown to readers whose rights are not known.
func WithoutLogTail(status *musterv1.Cluster) *musterv1.Cluster {
	if !HasOutput(status) {
		return status
	}
	status = shallowCopy(status)
	status.Diagnosis, status.LastRestart = WithoutOutput(status.Diagnosis), WithoutOutput(status.LastRestart)
	return status
}

// WithoutOutput returns a copy of a diagnosis with no log tail, and no error line, which is part of that.
func WithoutOutput(diagnosis *musterv1.Diagnosis) *musterv1.Diagnosis {
	if diagnosis = proto.CloneOf(diagnosis); diagnosis != nil {
		diagnosis.LogTail, diagnosis.ErrorLine = "", ""
	}
	return diagnosis
}
