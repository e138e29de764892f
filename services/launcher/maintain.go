package launcher

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/podmuster/muster/diagnose"
	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/daemon/work"
)

// Retries after a refusal come after 1, 2, 4, 8, 10, 10… seconds.
const (
	firstRetryDelay = time.Second
	maxRetryDelay   = 10 * time.Second
)

// refusal is an error that belongs in the cluster's status.
type refusal struct {
	diagnosis *musterv1.Diagnosis
	// foreseen is set if it comes from our own sums over the quotas, and not from the API server.
	foreseen bool
}

func (r *refusal) Error() string { return r.diagnosis.GetMessage() }

// refusedBy classifies an error from the API server, which may be nil.
func refusedBy(err error) error {
	if err == nil {
		return nil
	}
	return &refusal{diagnosis: diagnose.Refusal(err)}
}

// diagnosisIn returns nil unless the error is a refusal.
func diagnosisIn(err error) *musterv1.Diagnosis {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.diagnosis
	}
	return nil
}

// errPending means that a change in Kubernetes must come first, and will bring another pass.
var errPending = errors.New("waiting for a change in Kubernetes")

// maintain brings a live cluster's pods into line with its plan.
func (p *pass) maintain(ctx context.Context) error {
	// A stray that cannot be deleted, or a label that cannot be set, must neither hold up the gang nor fail it.
	tidyErr := errors.Join(p.remove(ctx, p.strays(p.cachedPods())), p.relabel(ctx))
	if time.Now().Before(p.memo.notBefore) {
		p.queue.AddAt(p.uid, p.memo.notBefore)
		return tidyErr
	}
	err := p.fillVacancies(ctx)
	if p.plan.Run.Option != p.memo.option {
		// Another launcher has failed over meanwhile, and the outcome says nothing of the new option.
		return tidyErr
	}
	if p.plan.Run.Started && p.plan.Active {
		err = cmp.Or(p.start(ctx), err)
	}
	if errors.Is(err, errPending) {
		return tidyErr
	}
	return errors.Join(tidyErr, p.settle(ctx, err))
}

// settle logs how the calls to Kubernetes went, if that is news, and gives up if the wait is over.
func (p *pass) settle(ctx context.Context, outcome error) error {
	diagnosis := diagnosisIn(outcome)
	if outcome != nil && diagnosis == nil || ctx.Err() != nil {
		return outcome
	}
	event := p.event()
	switch {
	case !diagnose.Same(diagnosis, p.plan.Refusal):
		event.Kind = &musterv1.Event_Refused{Refused: &musterv1.Refused{Diagnosis: diagnosis}}
	case p.plan.RefusalWait.Over(time.Now()):
		event.Kind = &musterv1.Event_Deadline{Deadline: &musterv1.Deadline{Diagnosis: diagnosis}}
	}
	if event.Kind != nil {
		if diagnosis != nil {
			p.logger.Info("refused", named(p.plan.Status), zap.Stringer("cause", diagnosis.GetCause()))
		}
		if err := p.commit(ctx, event); err != nil {
			return err
		}
	}
	if diagnosis == nil {
		p.memo.refusals = 0
		return nil
	}
	delay := min(firstRetryDelay<<min(p.memo.refusals, 10), maxRetryDelay)
	p.memo.refusals++
	retry := time.Now().Add(delay)
	if wait := p.plan.RefusalWait; !wait.Over(time.Now()) {
		retry = work.Sooner(retry, wait.Until)
	}
	// The sums are done again from the cache, with no calls, so the gang can start the moment that it fits.
	if refused, _ := errors.AsType[*refusal](outcome); !refused.foreseen {
		p.memo.notBefore = retry
	}
	p.queue.AddAt(p.uid, retry)
	return nil
}
