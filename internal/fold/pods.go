package fold

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/store/storev1"
)

const (
	// PodsKept bounds what a released cluster costs for the length of the retention.
	PodsKept = 64
	// podsNamed is how many pods a ProblemGroup names.
	podsNamed = 5
)

// Pods yields the places of the gang from a rank onwards. With `unready`, it skips the pods that are up.
func (r *Record) Pods(from int32, unready bool, now time.Time) iter.Seq[*musterv1.Pod] {
	return func(yield func(*musterv1.Pod) bool) {
		for _, pod := range r.remains().GetPods() {
			if pod.Rank >= from && (!unready || pod.Stage != musterv1.Stage_STAGE_UNSPECIFIED) && !yield(pod) {
				return
			}
		}
		for rank := from; int(rank) < len(r.stored.Slots); rank++ {
			if slot := r.slot(rank); (!unready || !wanted(slot).GetUp()) && !yield(r.pod(rank, slot, now.UnixNano())) {
				return
			}
		}
	}
}

// wanted is the pod's state, without what its release has done to it.
func wanted(slot *storev1.Slot) *musterv1.PodState { return cmp.Or(slot.LastWanted, slot.State) }

func problemIn(slot *storev1.Slot) *musterv1.Diagnosis {
	return cmp.Or(wanted(slot).GetDiagnosis(), slot.Loss)
}

func (r *Record) pod(rank int32, slot *storev1.Slot, now int64) *musterv1.Pod {
	state, now := wanted(slot), cmp.Or(r.stored.HaltTime, now)
	return &musterv1.Pod{
		Rank: rank, Name: slot.Name, Uid: slot.Uid, Node: state.GetNode(), Replacements: slot.Generation,
		Stage: stageOf(state), Ready: state.GetReady(), Completed: state.GetCompleted(), Gone: slot.State.GetGone(),
		Diagnosis: problemIn(slot), Output: slot.Output, Timeline: spansOf(slot.Timeline, now), StageTimes: timesOf(slot.Timeline, now).list(),
	}
}

// blame gives a pod the diagnosis that ended the wait for it, which no observation holds.
func (r *Record) blame(rank int32, diagnosis *musterv1.Diagnosis) {
	slot := r.slot(rank)
	slot.LastWanted = proto.CloneOf(cmp.Or(slot.State, &musterv1.PodState{Stage: musterv1.Stage_STAGE_CREATING}))
	slot.LastWanted.Diagnosis = diagnosis
	r.stored.Slots[rank] = pack(slot)
}

// ranksByUrgency puts the pods with a problem first, and then the others that are not up.
func (r *Record) ranksByUrgency() []int32 {
	ranks, urgency := make([]int32, len(r.stored.Slots)), make([]int, len(r.stored.Slots))
	for rank, slot := range r.slots() {
		ranks[rank], urgency[rank] = rank, r.rules().urgency(problemIn(slot))
		if problemIn(slot) == nil {
			urgency[rank]++
		}
		if wanted(slot).GetUp() {
			urgency[rank]++
		}
	}
	slices.SortStableFunc(ranks, func(a, b int32) int { return cmp.Compare(urgency[a], urgency[b]) })
	return ranks
}

// problems groups the pods by cause.
func (r *Record) problems() (groups []*musterv1.ProblemGroup) {
	if r.Released() {
		return r.remains().GetProblems()
	}
	if r.tally.troubled == 0 && r.Active() {
		return nil
	}
	for _, rank := range r.ranksByUrgency() {
		slot := r.slot(rank)
		diagnosis := problemIn(slot)
		if diagnosis == nil {
			break
		}
		i := slices.IndexFunc(groups, func(group *musterv1.ProblemGroup) bool { return group.Diagnosis.Cause == diagnosis.Cause })
		if i < 0 {
			i, groups = len(groups), append(groups, &musterv1.ProblemGroup{Diagnosis: WithoutOutput(diagnosis)})
		}
		if groups[i].Count++; len(groups[i].Pods) < podsNamed {
			groups[i].Pods = append(groups[i].Pods, cmp.Or(slot.Name, diagnosis.Pod))
		}
	}
	return groups
}

// keepRemains comes just before the slots are dropped.
func (r *Record) keepRemains(now int64) {
	ranks := r.examplesFirst(r.ranksByUrgency())
	ranks = ranks[:min(len(ranks), PodsKept)]
	slices.Sort(ranks)
	remains := &storev1.Remains{Problems: r.problems()}
	for _, rank := range ranks {
		pod := r.pod(rank, r.slot(rank), now)
		pod.Gone = pod.Uid != ""
		remains.Pods = append(remains.Pods, pod)
	}
	// Neither this nor decoding can fail: it holds only what has been decoded from events.
	r.stored.Remains, _ = proto.Marshal(remains)
}

func (r *Record) remains() *storev1.Remains {
	remains := &storev1.Remains{}
	_ = proto.Unmarshal(r.stored.Remains, remains)
	return remains
}

// Slowest returns the pod that has been longest in the cluster's stage, while it is INIT or DEGRADED.
func (r *Record) Slowest() (Slot, bool) {
	stage, slowest := r.tally.slowestStage(), int32(-1)
	if !r.Active() || stage == musterv1.Stage_STAGE_UNSPECIFIED {
		return Slot{}, false
	}
	var since int64
	for rank, slot := range r.slots() {
		if stageOf(slot.State) == stage && (slowest < 0 || slot.StepStart < since) {
			slowest, since = rank, slot.StepStart
		}
	}
	return r.Slot(slowest)
}
