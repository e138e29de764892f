package reconcile

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/gang/podmeta"
	"github.com/podmuster/muster/internal/gang/quota"
)

func (v *view) mayHaveQuota() bool { return !v.quotasCurrent || len(v.quotas) > 0 }

// claim tells the line what the gang will need, going by its templates. It comes before anything that can wait,
// since later gangs wait for it.
func (d *decision) claim() *action {
	if !d.standing.inLine || !d.mayHaveQuota() {
		return nil
	}
	next := &action{verb: claimQuota}
	for _, slot := range d.plan.Slots {
		if slot.UID == "" || !d.plan.Active {
			next.places = append(next.places, podmeta.Place{Rank: slot.Rank})
		}
	}
	lostMore := d.plan.KeepsRoom && len(next.places) > d.memo.claimed
	if !d.standing.unclaimed && !lostMore {
		return nil
	}
	return next
}

// waitsForOthers reports whether a refusal, which may be nil, is a wait for quota that has no limit.
func (s *state) waitsForOthers(refusal *musterv1.Diagnosis) bool {
	full := refusal.GetCause() == musterv1.Cause_CAUSE_QUOTA_EXCEEDED && refusal.GetClass() == musterv1.Class_CLASS_WAITING
	return full && s.plan.MayWaitForOthers
}

// quotaVerdict is nil if the gang may create its missing pods.
func (s *state) quotaVerdict(quotas []*corev1.ResourceQuota) *musterv1.Diagnosis {
	if s.plan.KeepsRoom {
		return quota.Check(quotas, s.memo.demand)
	}
	inLine := quota.Check(quotas, s.memo.demand, slices.Concat(s.standing.kept, s.standing.ahead)...)
	// A gang that fits is never given up for standing in line. It still leaves alone the room that others keep.
	outOfTime := !s.plan.MayWaitForOthers && s.plan.RefusalWait.Over(s.now) && !fold.LineMoved(s.plan.Refusal, inLine)
	if outOfTime && quota.Check(quotas, s.memo.demand, s.standing.kept...) == nil {
		return nil
	}
	return inLine
}

// stillOverQuota answers from the cache alone, so that a gang that waits makes no calls.
// Giving up needs a fresh refusal, so it returns nil once the wait is over.
func (d *decision) stillOverQuota() *musterv1.Diagnosis {
	if d.plan.Refusal.GetCause() != musterv1.Cause_CAUSE_QUOTA_EXCEEDED || d.tried(listPods) || !d.quotasCurrent || d.plan.RefusalWait.Over(d.now) ||
		!slices.Equal(d.memo.measured, d.vacancies()) || !d.plan.Run.Started && slices.ContainsFunc(d.cached, d.hasOurNames) {
		return nil
	}
	if verdict := d.quotaVerdict(d.quotas); verdict.GetClass() == musterv1.Class_CLASS_WAITING {
		return verdict
	}
	return nil
}

func (s *state) awaitsTurn() bool { return s.tried(takeTurn) && !s.succeeded[takeTurn] }

// tell passes on to the line what an action found that the gang needs. One whose needs are unknown claims nothing.
func (s *state) tell(lines *quotaLines, done *action, r result) {
	if status := s.plan.Status; done.verb == claimQuota || r.demand != nil {
		lines.setClaim(status.GetNamespace(), status.GetUid(), quota.ClaimOf(status.GetName(), r.demand))
	}
}
