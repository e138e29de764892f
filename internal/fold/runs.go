package fold

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/store/storev1"
	"github.com/podmuster/muster/internal/text"
)

const (
	runsHead = 4
	runsTail = 16
)

// presentRun is nil under rules that keep no history of runs.
func (r *Record) presentRun() *storev1.Run {
	if len(r.stored.Runs) == 0 {
		return nil
	}
	return r.stored.Runs[len(r.stored.Runs)-1]
}

func (r *Record) runWasUp() bool {
	return r.wasUp() && (r.presentRun() == nil || r.presentRun().UpTime != 0)
}

func (r *Record) recordRunStart(now int64) {
	if r.rules() < recoveryRules {
		return
	}
	run := &storev1.Run{Number: r.stored.Run, Reason: r.stored.RunReason, Attempt: lastAttempt(r.Status()).GetName(), StartTime: now}
	runs := append(slices.Clone(r.stored.Runs), run)
	if len(runs) > runsHead+runsTail {
		runs = slices.Delete(runs, runsHead, runsHead+1)
	}
	r.stored.Runs = runs
}

func (r *Record) editRun(change func(*storev1.Run)) {
	run := proto.CloneOf(r.presentRun())
	change(run)
	r.stored.Runs = append(slices.Clone(r.stored.Runs[:len(r.stored.Runs)-1]), run)
}

func (r *Record) recordRunEnd(now int64, diagnosis *musterv1.Diagnosis) {
	if present := r.presentRun(); present != nil && present.EndTime == 0 {
		r.editRun(func(run *storev1.Run) { run.EndTime = now })
		r.recordRunCause(diagnosis)
	}
}

func (r *Record) recordRunCause(diagnosis *musterv1.Diagnosis) {
	if r.presentRun() != nil {
		r.editRun(func(run *storev1.Run) {
			run.Cause, run.Message = diagnosis.GetCause(), text.Head(diagnosis.GetMessage(), maxHistoryMessage)
		})
	}
}

// recordState keeps the clocks that run from a change of state.
func (r *Record) recordState(before, next musterv1.State, now int64) {
	stored := r.stored
	if before == next || r.rules() < recoveryRules {
		return
	}
	if before == musterv1.State_STATE_UP {
		stored.UpSpent += max(now-stored.StateTime, 0)
	}
	if next == musterv1.State_STATE_UP && r.presentRun().UpTime == 0 {
		r.editRun(func(run *storev1.Run) { run.UpTime = now })
	}
	stored.StateTime = now
}

// Runs is nil under rules that keep no history of runs.
func (r *Record) Runs(now time.Time) *musterv1.Runs {
	if r.presentRun() == nil {
		return nil
	}
	status, up, end := r.Status(), r.stored.UpSpent, now.UnixNano()
	switch {
	case status.State == musterv1.State_STATE_UP:
		up += max(end-r.stored.StateTime, 0)
	case status.EndTime != nil:
		end = status.EndTime.AsTime().UnixNano()
	}
	life := max(end-status.CreateTime.AsTime().UnixNano(), up)
	all := &musterv1.Runs{
		Omitted: r.stored.Run + 1 - uint32(len(r.stored.Runs)), Up: durationpb.New(time.Duration(up)), Life: durationpb.New(time.Duration(life)),
	}
	for _, run := range r.stored.Runs {
		all.Runs = append(all.Runs, &musterv1.Run{
			Number: run.Number, Reason: run.Reason, Attempt: run.Attempt, Cause: run.Cause, Message: run.Message,
			StartTime: timestamp(run.StartTime), UpTime: timestampOrNil(run.UpTime), EndTime: timestampOrNil(run.EndTime),
		})
	}
	return all
}

func timestampOrNil(unixNano int64) *timestamppb.Timestamp {
	if unixNano == 0 {
		return nil
	}
	return timestamp(unixNano)
}
