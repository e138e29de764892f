package fold

import (
	"iter"
	"maps"
	"reflect"
	"slices"
	"unique"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/store/storev1"
)

// Record is the state of one launch. The messages that its methods return are never changed
// afterwards, so a caller may keep them, and must not change them.
type Record struct {
	// The fold changes stored, and its list of slots, in place. All else that it holds is replaced whole.
	stored *storev1.Record
	tally  tally
	// judged is what the status' conditions were last worked out from. It is not stored, and only saves work.
	judged standing
	// weighed is what the fleet has counted for it.
	weighed int64
	// sharedSpec is set while other fleets may use the bytes of stored.Spec.
	sharedSpec unique.Handle[string]
}

// Copy returns a record that later events leave as it is, for a reader to take away from a lock. It decodes no slot.
func (r *Record) Copy() *Record {
	copied := &Record{stored: &storev1.Record{}, tally: r.tally}
	from, to := reflect.ValueOf(r.stored).Elem(), reflect.ValueOf(copied.stored).Elem()
	for i := range to.NumField() {
		if field := to.Field(i); field.CanSet() {
			field.Set(from.Field(i))
		}
	}
	copied.stored.Slots, copied.tally.problems = slices.Clone(r.stored.Slots), nil
	return copied
}

// Status returns the public status.
func (r *Record) Status() *musterv1.Cluster { return r.stored.Status }

// Spec is an encoded musterv1.ClusterSpec, or nil if it was dropped on release.
func (r *Record) Spec() []byte { return r.stored.Spec }

// UID identifies the launch.
func (r *Record) UID() string { return r.stored.Status.Uid }

// Live reports whether the cluster has neither ended nor been asked to stop.
func (r *Record) Live() bool {
	return !r.stored.Stopping && r.stored.Failure == nil && !r.stored.Succeeded
}

// Active reports whether the cluster is live, and its present pods are wanted.
func (r *Record) Active() bool { return r.Live() && !r.betweenRuns() }

// Succeeded reports whether the cluster has completed, even if it was then stopped.
func (r *Record) Succeeded() bool { return r.stored.Succeeded }

// Released reports whether the cluster has ended and its pods are gone.
func (r *Record) Released() bool { return r.stored.ReleaseSequence != 0 }

// Releasing reports whether any pod of the cluster that still exists must be deleted.
func (r *Record) Releasing() bool {
	keeps := r.stored.KeepOnFailure && r.stored.Started && !r.betweenRuns()
	return r.Released() || r.stored.Stopping || r.stored.Failure != nil && !keeps
}

func (r *Record) wasUp() bool { return r.stored.Status.UpTime != nil }

// LaunchSequence orders clusters by their launch.
func (r *Record) LaunchSequence() uint64 {
	if len(r.stored.History) == 0 {
		return 0
	}
	return r.stored.History[0].Revision
}

// LacksPods reports whether the cluster has pods to create, now or in its next run.
func (r *Record) LacksPods() bool {
	return r.Live() && (r.betweenRuns() || r.tally.recorded < r.Status().Desired)
}

// Refusal is what keeps the launcher from creating, starting or stopping pods, or nil.
func (r *Record) Refusal() *musterv1.Diagnosis { return r.stored.Refusal }

// slot returns a copy, or nil for a rank outside the gang.
func (r *Record) slot(rank int32) *storev1.Slot {
	if slot := new(storev1.Slot); r.readSlot(rank, slot) {
		return slot
	}
	return nil
}

func (r *Record) readSlot(rank int32, into *storev1.Slot) bool {
	return rank >= 0 && int(rank) < len(r.stored.Slots) && into.UnmarshalVT(r.stored.Slots[rank]) == nil
}

// slots yields a copy of each.
func (r *Record) slots() iter.Seq2[int32, *storev1.Slot] {
	return func(yield func(int32, *storev1.Slot) bool) {
		for rank := range int32(len(r.stored.Slots)) {
			if !yield(rank, r.slot(rank)) {
				return
			}
		}
	}
}

func (r *Record) apply(at moment, event *musterv1.Event, others map[string]*Record) (Change, bool) {
	change := Change{Record: r, Before: r.Status()}
	wasActive, applied := r.Active(), false
	neededOutlook := r.needsOutlook()
	current := event.GetAttempt() == r.stored.Run
	switch kind := event.GetKind().(type) {
	case *musterv1.Event_Terminate:
		applied, change.Work = r.terminate(at), true
	case *musterv1.Event_Relabel:
		applied, change.Work = r.relabel(at, kind.Relabel), true
	case *musterv1.Event_Released:
		applied, change.Work = r.release(at), true
	case *musterv1.Event_Created:
		applied = current && r.created(at, kind.Created, &change)
	case *musterv1.Event_Refused:
		// It may come late, from a launcher that no longer acts. Only a new try can clear it.
		applied, change.Work = current && r.refused(at, kind.Refused), true
	case *musterv1.Event_Rollback:
		applied, change.Work = current && r.rollback(at), true
	case *musterv1.Event_Resolved:
		applied, change.Work = r.resolved(kind.Resolved), true
	case *musterv1.Event_Failover:
		applied = current && r.beginNextRun(at)
	case *musterv1.Event_GiveBack:
		if to := kind.GiveBack.GetTo(); to != "" {
			applied = current && r.giveBack(at, others[to], kind.GiveBack.GetDiagnosis())
		} else {
			applied = current && r.retryPlacement(at, kind.GiveBack.GetDiagnosis())
		}
	case *musterv1.Event_Assessed:
		applied = current && r.assessed(at, kind.Assessed.GetOutlook(), &change)
	case *musterv1.Event_Enqueue:
		applied, change.Work = current && r.enqueue(at, kind.Enqueue.GetQueue()), true
	case *musterv1.Event_Abandon:
		applied = !at.missed(r.stored.ReachableSequence) && r.abandon(at, kind.Abandon.GetPods())
	case *musterv1.Event_Reachable:
		applied = r.reachable(at, kind.Reachable.GetNodes())
	case *musterv1.Event_Observed:
		applied = current && r.observed(at, kind.Observed, &change)
	case *musterv1.Event_Deadline:
		applied = current && r.deadline(at, kind.Deadline)
	}
	if !applied {
		return Change{}, false
	}
	r.keepOutputs(event.GetOutputs())
	r.publish(at)
	change.Work = r.notePlacement(at.time) || change.Work || wasActive != r.Active()
	if r.needsOutlook() && !neededOutlook {
		change.Work = true
	}
	return change, true
}

func (r *Record) relabel(at moment, to *musterv1.Relabel) bool {
	same := maps.Equal(r.Status().Labels, to.GetLabels()) && maps.Equal(r.Status().Annotations, to.GetAnnotations())
	if !r.Live() || same || at.missed(r.stored.RelabelSequence) {
		return false
	}
	status := r.revise(at)
	status.Labels, status.Annotations, r.stored.RelabelSequence = to.GetLabels(), to.GetAnnotations(), at.sequence
	return true
}

// revise starts a new revision of the status, for a change to a field that publish does not work out.
func (r *Record) revise(at moment) *musterv1.Cluster {
	r.stored.Status = shallowCopy(r.stored.Status)
	r.stored.Status.Revision = at.sequence
	return r.stored.Status
}

func (r *Record) release(at moment) bool {
	if r.Live() || r.Released() {
		return false
	}
	r.keepRemains(at.time)
	r.stored.ReleaseSequence, r.stored.ReleaseTime = at.sequence, at.time
	r.stored.Slots, r.stored.Refusal, r.stored.Digests = nil, nil, nil
	if r.rules() < readBackRules {
		r.stored.Spec = nil
	}
	r.recount()
	return true
}
