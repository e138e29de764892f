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
	StageWait, ProblemWait, NodeWait Wait
}

// Slot returns the place at a rank, if there is one. A released cluster has none.
func (r *Record) Slot(rank int32) (Slot, bool) {
	slot := r.slot(rank)
	if slot == nil {
		return Slot{}, false
	}
	diagnosis := slot.State.GetDiagnosis()
	stageWait := waitUntil(r.stageDue(slot), stageLimit(r.stored.Timeouts, slot.State))
	if waitsForNode(slot.State) && r.awaitsOutlook() {
		stageWait = Wait{}
	}
	return Slot{
		Rank: rank, Generation: slot.Generation, Name: slot.Name, UID: slot.Uid, State: slot.State, ResourceVersion: slot.ResourceVersion,
		Replaceable: slot.Replaceable, ReplaceTime: time.Unix(0, slot.ReplaceTime),
		StageWait:   stageWait,
		ProblemWait: waitUntil(r.problemDue(diagnosis, slot.Sightings), problemLimit(r.stored.Timeouts, diagnosis)),
		NodeWait:    waitUntil(r.nodeDue(slot), r.stored.Timeouts.GetNodeLost().AsDuration()),
	}, true
}

// Plan is a copy of what a cluster's pods should be.
type Plan struct {
	// Sequence is the fleet's, when the copy was made.
	Sequence uint64
	Status   *musterv1.Cluster
	Run      Run
	// Spec is an encoded musterv1.ClusterSpec.
	Spec     []byte
	Timeouts *musterv1.Timeouts
	Queue    *musterv1.Queue
	Slots    []Slot
	// Ranks holds the recorded pods, by UID.
	Ranks map[string]int32
	// Digests holds the pinned images.
	Digests map[string]string
	// These are as for a Record.
	Live, Active, Releasing, Released bool
	// Relabelled is set if the labels or annotations have changed since the launch.
	Relabelled  bool
	ReleaseTime time.Time
	Refusal     *musterv1.Diagnosis
	RefusalWait Wait
	Placement   Placement
	// NextRunTime is the end of the back-off or the pause before the next run.
	NextRunTime time.Time
	// KeepsRoom is as for a Record.
	KeepsRoom bool
	// MayWaitForOthers is set if a wait for others to finish has no limit, and RefusalWaitsForOthers if the refusal is one.
	MayWaitForOthers, RefusalWaitsForOthers bool
	// NeedsOutlook is set while the gang's wait for nodes depends on its Outlook.
	NeedsOutlook bool
	// WaitsForNodesSince is when the first of the pods that are with the scheduler got there.
	WaitsForNodesSince time.Time
	Outlook            musterv1.Outlook
	// RetryWait ends when a gang that is partly placed gives its pods back and tries again.
	RetryWait Wait
	// LostNodes and FaultyNodes are those that new pods avoid.
	LostNodes, FaultyNodes []string
	// Abandoned holds the UIDs of pods that their nodes are not waited for.
	Abandoned map[string]bool
}

// Plan takes the fleet's sequence. It decodes every slot, so call it on a Copy.
func (r *Record) Plan(sequence uint64) *Plan {
	stored := r.stored
	slots, ranks := make([]Slot, len(stored.Slots)), make(map[string]int32, len(stored.Slots))
	for rank := range int32(len(slots)) {
		slots[rank], _ = r.Slot(rank)
		ranks[slots[rank].UID] = rank
	}
	delete(ranks, "")
	abandoned := map[string]bool{}
	for _, known := range stored.Abandoned {
		abandoned[known.Pod.GetUid()] = true
	}
	return &Plan{
		Sequence: sequence, Status: r.Status(), Run: r.Run(),
		Spec: stored.Spec, Timeouts: stored.Timeouts, Queue: stored.Queue, Slots: slots, Ranks: ranks, Digests: stored.Digests,
		Live: r.Live(), Active: r.Active(), Releasing: r.Releasing(), Released: r.Released(),
		ReleaseTime: time.Unix(0, stored.ReleaseTime), Relabelled: stored.RelabelSequence != 0,
		Refusal: stored.Refusal, RefusalWait: waitUntil(r.refusalDue(), problemLimit(stored.Timeouts, stored.Refusal)),
		Placement: r.Placement(), NextRunTime: r.nextRunTime(), Abandoned: abandoned, KeepsRoom: r.KeepsRoom(),
		MayWaitForOthers: r.mayWaitForOthers(), RefusalWaitsForOthers: stored.Refusal != nil && stored.RefusalWaitsForOthers,
		NeedsOutlook: r.needsOutlook(), WaitsForNodesSince: r.waitsForNodesSince(), Outlook: stored.Outlook, RetryWait: waitUntil(r.retryDue(), DefaultSchedule),
		LostNodes: r.lostNodes(), FaultyNodes: stored.Recovery.GetFaultyNodes(),
	}
}

// RollsBack reports whether the policy answers a refusal by deleting the pods that the run has so far.
func (p *Plan) RollsBack(refusal *musterv1.Diagnosis) bool {
	return policy(trouble{cause: refusal.GetCause(), class: refusal.GetClass(), partlyCreated: !p.Run.Started}) == rollBack
}

// NewEvent returns an event about a run of a cluster, decided on at a sequence, with its kind still to be set.
func NewEvent(status *musterv1.Cluster, run uint32, basedOn uint64) *musterv1.Event {
	return &musterv1.Event{
		Namespace: status.GetNamespace(), Name: status.GetName(), ClusterUid: status.GetUid(),
		Attempt: run, BasedOn: basedOn,
	}
}
