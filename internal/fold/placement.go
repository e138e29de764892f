package fold

import (
	"cmp"
	"slices"
	"time"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// Placement is a gang that competes for nodes: it is partly placed, or has given its room back.
type Placement struct {
	Key Key
	UID string
	// Since is when it became partly placed. It is zero for a gang that has given back.
	Since time.Time
	// Limit is its placement timeout.
	Limit time.Duration
	// MayYield is false for a gang that is up, or has no limit.
	MayYield bool
	// ScalingUp is set while an autoscaler is adding a node for it.
	ScalingUp bool
}

// Placements are in order of precedence: a gang gives back only to one before it.
func (f *Fleet) Placements() (all []Placement) {
	records := make([]*Record, 0, len(f.placing))
	for _, record := range f.placing {
		records = append(records, record)
	}
	slices.SortFunc(records, precedence)
	for _, record := range records {
		all = append(all, record.Placement())
	}
	return all
}

// precedence puts a gang that only lacks a replacement before any that has yet to come up.
func precedence(a, b *Record) int {
	if a.runWasUp() != b.runWasUp() {
		if a.runWasUp() {
			return -1
		}
		return 1
	}
	return cmp.Compare(a.LaunchSequence(), b.LaunchSequence())
}

// Placement has no Since unless the gang is partly placed.
func (r *Record) Placement() Placement {
	p := Placement{Key: KeyOf(r.Status()), UID: r.UID(), Limit: r.stored.Timeouts.GetPlacement().AsDuration(), ScalingUp: r.tally.scalingUp > 0}
	if since := r.stored.PartlyPlacedSince; since != 0 {
		p.Since, p.MayYield = time.Unix(0, since), p.Limit > 0 && !r.runWasUp()
	}
	return p
}

// YieldsTo returns the time from which a gang gives back to an older one that could use its room. It is zero for never.
func (p Placement) YieldsTo(older Placement) time.Time {
	if !p.MayYield || older.Since.IsZero() || p.ScalingUp || older.ScalingUp {
		return time.Time{}
	}
	return slices.MaxFunc([]time.Time{p.Since.Add(p.Limit), older.Since.Add(max(p.Limit, older.Limit))}, time.Time.Compare)
}

// Nodes returns those that the present run's pods were placed on, once each. It decodes every slot.
func (r *Record) Nodes() (nodes []string) {
	for _, slot := range r.slots() {
		if node := slot.State.GetNode(); node != "" {
			nodes = append(nodes, node)
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// AwaitsNodes reports whether a cluster is live, and has a pod with no node. One that has stepped back to let others
// try does not count.
func (f *Fleet) AwaitsNodes(uid string) bool {
	record := f.byUID[uid]
	if record == nil || !record.Live() || record.pausesBeforeRetry() {
		return false
	}
	return record.betweenRuns() || record.tally.placed < record.Status().Desired
}

// notePlacement starts or stops the clock of a partial placement, and reports whether it started.
func (r *Record) notePlacement(now int64) bool {
	if placed := r.tally.placed; r.rules() < placingRules || !r.Active() || placed == 0 || placed == r.Status().Desired {
		r.stored.PartlyPlacedSince = 0
	} else if r.stored.PartlyPlacedSince == 0 {
		r.stored.PartlyPlacedSince = now
		return true
	}
	return false
}

func (f *Fleet) indexPlacement(record *Record) {
	if record.stored.PartlyPlacedSince != 0 || record.Live() && record.stored.GaveBackTo != "" {
		f.placing[record.UID()] = record
	} else {
		delete(f.placing, record.UID())
	}
}

// giveBack ends the run, if both gangs are still stuck. Whether the older can use the room is the launcher's to say.
func (r *Record) giveBack(at moment, older *Record, diagnosis *musterv1.Diagnosis) bool {
	if older == nil || diagnosis == nil || precedence(older, r) >= 0 {
		return false
	}
	if due := r.Placement().YieldsTo(older.Placement()); due.IsZero() || at.time < due.UnixNano() {
		return false
	}
	r.stored.GaveBackTo = older.UID()
	r.endRun(at, giveBack, diagnosis, musterv1.Stage_STAGE_SCHEDULING)
	return true
}

// WaitsFor names what a live gang stands behind: "queue", "quota", "gang" or "peers". It is empty for none of these.
func (r *Record) WaitsFor() string {
	switch cause := r.Status().GetDiagnosis().GetCause(); {
	case !r.Live():
		return ""
	case r.stored.GaveBackTo != "":
		return "gang"
	case cause == musterv1.Cause_CAUSE_SCHEDULING_GATED:
		return "queue"
	case cause == musterv1.Cause_CAUSE_QUOTA_EXCEEDED:
		return "quota"
	case r.Active() && !r.stored.PeersReady && r.tally.in(musterv1.Stage_STAGE_WAITING_FOR_PEERS) > 0:
		return "peers"
	default:
		return ""
	}
}
