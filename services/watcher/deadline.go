package watcher

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/podmuster/muster/diagnose"
	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/fold"
)

// recoveryTime is how long kubelets get to report after an outage. Until then even a live read may
// show a pod as it was when the outage began.
const recoveryTime = 30 * time.Second

// giveUp logs a deadline, if a live look bears it out.
func (r *round) giveUp(ctx context.Context, slot fold.Slot) error {
	if err := r.sighted(); err != nil {
		return err
	}
	seen, err := r.seeLive(ctx, slot)
	if err != nil {
		return err
	}
	now := time.Now()
	f := classify(slot, seen, now)
	if r.holdBack(&f, now) {
		return nil
	}
	if f.isNews() {
		return r.tell(ctx, []finding{f})
	}
	wait, _ := f.overdue(now)
	if trusted := trustedFrom(wait, *r.started.Load(), r.pods.Recovered()); !wait.Over(now) || now.Before(trusted) {
		r.lookAgain(slot, now.Add(max(trusted.Sub(now), cacheLag)))
		return nil
	}

	diagnosis := f.state.Diagnosis
	if !f.report.Vague {
		diagnosis = diagnose.Timeout(seen.pod, seen.events, now, wait.Limit)
	}
	event := fold.NewEvent(r.status, r.attempt, r.basedOn)
	event.Kind = &musterv1.Event_Deadline{Deadline: &musterv1.Deadline{
		Rank: slot.Rank, PodUid: slot.UID, Diagnosis: r.withLogTail(ctx, seen.pod, diagnosis),
	}}
	r.logger.Info("out of time", zap.Stringer("cluster", fold.KeyOf(r.status)), zap.Stringer("cause", diagnosis.GetCause()))
	return r.fleet.Commit(ctx, event)
}

// trustedFrom is when what Kubernetes shows may be held against a pod.
func trustedFrom(wait fold.Wait, started, recovered time.Time) time.Time {
	// The time ran out while nobody was looking, and the API server may have been down too.
	if wait.Until.Before(started) && recovered.Before(started) {
		recovered = started
	}
	return recovered.Add(recoveryTime)
}
