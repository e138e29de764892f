package fold

import (
	"time"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// Slot is a copy of one place in a gang.
type Slot struct {
	Rank       int32
	Generation uint32
	// Name and UID are empty while the place is vacant.
	Name, UID   string
	Replaceable bool
	// ReplaceTime is when a vacant place may be filled.
	ReplaceTime time.Time
	// State is nil until the pod is first observed.
	State           *musterv1.PodState
	ResourceVersion string
	// StageWait and ProblemWait are the timeouts that run for the pod.
	StageWait, ProblemWait Wait
}

// Slot returns the place at a rank, if there is one. A released cluster has none.
func (r *Record) Slot(rank int32) (Slot, bool) {
	slot := r.slot(rank)
	if slot == nil {
		return Slot{}, false
	}
	diagnosis := slot.State.GetDiagnosis()
	return Slot{
		Rank: rank, Generation: slot.Generation, Name: slot.Name, UID: slot.Uid, State: slot.State, ResourceVersion: slot.ResourceVersion,
		Replaceable: slot.Replaceable, ReplaceTime: time.Unix(0, slot.ReplaceTime),
		StageWait:   waitUntil(r.stageDue(slot), r.stageLimit(slot.State)),
		ProblemWait: waitUntil(r.problemDue(diagnosis, slot.Sightings), r.problemLimit(diagnosis)),
	}, true
}

// Plan is a copy of what a cluster's pods should be.
type Plan struct {
	// Sequence is the fleet's, when the copy was made.
	Sequence uint64
	Status   *musterv1.Cluster
	Attempt  uint32
	// Spec is an encoded musterv1.ClusterSpec.
	Spec     []byte
	Timeouts *musterv1.Timeouts
	Slots    []Slot
	// Option counts the failovers so far, and FailoverAttempt is the first attempt since the last of them.
	Option          int
	FailoverAttempt uint32
	// FailingOver is set while the pods of an attempt that was given up make way for the next.
	FailingOver bool
	// Digests holds the pinned images.
	Digests map[string]string
	// Started is set once the whole gang is recorded.
	Started                   bool
	Live, Releasing, Released bool
	// Relabelled is set if the labels or annotations have changed since the launch.
	Relabelled  bool
	ReleaseTime time.Time
	Refusal     *musterv1.Diagnosis
	RefusalWait Wait
}

// Plan returns the plan of a launch, or nil if the fleet does not know it.
func (f *Fleet) Plan(uid string) *Plan {
	r := f.byUID[uid]
	if r == nil {
		return nil
	}
	slots := make([]Slot, len(r.stored.Slots))
	for rank := range slots {
		slots[rank], _ = r.Slot(int32(rank))
	}
	return &Plan{
		Sequence: f.sequence, Status: r.Status(), Attempt: r.stored.Attempt,
		Spec: r.stored.Spec, Timeouts: r.stored.Timeouts, Slots: slots,
		Option: max(len(r.Status().Attempts)-1, 0), FailoverAttempt: r.stored.FailoverAttempt,
		FailingOver: r.Live() && !r.Active(), Digests: r.stored.Digests,
		Started: r.stored.Started, Live: r.Live(), Releasing: r.Releasing(), Released: r.Released(),
		ReleaseTime: time.Unix(0, r.stored.ReleaseTime), Relabelled: r.stored.RelabelSequence != 0,
		Refusal: r.stored.Refusal, RefusalWait: waitUntil(r.refusalDue(), r.problemLimit(r.stored.Refusal)),
	}
}

// NewEvent returns an event about a cluster, decided on at a sequence, with its kind still to be set.
func NewEvent(status *musterv1.Cluster, attempt uint32, basedOn uint64) *musterv1.Event {
	return &musterv1.Event{
		Namespace: status.GetNamespace(), Name: status.GetName(), ClusterUid: status.GetUid(),
		Attempt: attempt, BasedOn: basedOn,
	}
}
