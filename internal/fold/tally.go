package fold

import (
	"cmp"

	"github.com/google/btree"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/store/storev1"
)

// tally sums up the slots, so that an event never has to read them all.
type tally struct {
	recorded, current, initialized, ready, completed, troubled, placed, scalingUp int32
	// waitingForNode counts the pods that are with the scheduler.
	waitingForNode int32
	// decisive counts the slots of the groups in endsWith, and decided those of them that have completed.
	decisive, decided int32
	// stages counts the slots in each stage of stageOrder; those that are up count as unspecified.
	stages [len(stageOrder)]int32
	// problems is nil until there is one, and in a copy.
	problems *btree.BTreeG[problem]
}

// problem is a slot with a diagnosis. The least one leads.
type problem struct {
	urgency int
	since   int64
	rank    int32
}

func (p problem) less(other problem) bool {
	return cmp.Or(cmp.Compare(p.urgency, other.urgency), cmp.Compare(p.since, other.since), cmp.Compare(p.rank, other.rank)) < 0
}

func (r *Record) count(rank int32, slot *storev1.Slot, sign int32) {
	t := &r.tally
	add := func(counter *int32, holds bool) {
		if holds {
			*counter += sign
		}
	}
	state := slot.State
	add(&t.recorded, slot.Uid != "")
	add(&t.current, slot.Uid != "" && !state.GetGone())
	add(&t.initialized, state.GetInitialized())
	add(&t.ready, state.GetReady())
	add(&t.completed, state.GetCompleted())
	add(&t.decisive, slot.Decisive)
	add(&t.decided, slot.Decisive && state.GetCompleted())
	add(&t.placed, state.GetNode() != "")
	add(&t.scalingUp, state.GetScaleUpTime() != nil)
	add(&t.waitingForNode, waitsForNode(state))
	t.stages[position(stageOf(state))] += sign

	diagnosis := diagnosisOf(slot)
	if diagnosis == nil {
		return
	}
	t.troubled += sign
	if t.problems == nil {
		t.problems = btree.NewG(treeDegree, problem.less)
	}
	entry := problem{r.rules().urgency(diagnosis), firstSight(slot.Sightings, diagnosis.GetCause()), rank}
	if sign > 0 {
		t.problems.ReplaceOrInsert(entry)
	} else {
		t.problems.Delete(entry)
	}
}

func (t *tally) in(stage musterv1.Stage) int32 { return t.stages[position(stage)] }

func (t *tally) up() int32 { return t.in(musterv1.Stage_STAGE_UNSPECIFIED) }

func (t *tally) slowestStage() musterv1.Stage {
	for _, stage := range Stages {
		if t.in(stage) > 0 {
			return stage
		}
	}
	return musterv1.Stage_STAGE_UNSPECIFIED
}

func (t *tally) leadingProblem() (problem, bool) {
	if t.problems == nil {
		return problem{}, false
	}
	return t.problems.Min()
}

// edit changes a slot, stores it and keeps the tally in step.
func (r *Record) edit(rank int32, slot *storev1.Slot, at moment, change func()) {
	r.count(rank, slot, -1)
	change()
	slot.Sequence = at.sequence
	r.count(rank, slot, +1)
	r.stored.Slots[rank] = pack(slot)
}

func (r *Record) recount() {
	r.tally = tally{}
	for rank, slot := range r.slots() {
		r.count(rank, slot, +1)
	}
}

// diagnosisOf is the pod's own problem, or else the loss that it is making good.
func diagnosisOf(slot *storev1.Slot) *musterv1.Diagnosis {
	return cmp.Or(slot.State.GetDiagnosis(), slot.Loss)
}
