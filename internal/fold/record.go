package fold

import (
	"iter"
	"maps"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/store/storev1"
)

// Record is the state of one launch. The messages that its methods return are never changed
// afterwards, so a caller may keep them, and must not change them.
type Record struct {
	stored *storev1.Record
	tally  tally
	// unencoded is set while an Encoder still needs the record as it is.
	unencoded bool
}

// Status returns the public status.
func (r *Record) Status() *musterv1.Cluster { return r.stored.Status }

// UID identifies the launch.
func (r *Record) UID() string { return r.stored.Status.Uid }

// Attempt is the current try at creating the gang.
func (r *Record) Attempt() uint32 { return r.stored.Attempt }

// Live reports whether the cluster has neither ended nor been asked to stop.
func (r *Record) Live() bool {
	return !r.stored.Stopping && r.stored.Failure == nil && r.stored.Status.EndTime == nil
}

// Active reports whether the cluster is live, and its present pods are wanted.
func (r *Record) Active() bool { return r.Live() && r.stored.Abandoned == nil }

// Released reports whether the cluster has ended and its pods are gone.
func (r *Record) Released() bool { return r.stored.ReleaseSequence != 0 }

// Releasing reports whether any pod of the cluster that still exists must be deleted.
func (r *Record) Releasing() bool {
	keeps := r.stored.KeepOnFailure && r.stored.Started
	return r.Released() || r.stored.Stopping || r.stored.Failure != nil && !keeps
}

func (r *Record) wasUp() bool { return r.stored.Status.UpTime != nil }

// slot returns a copy, or nil for a rank outside the gang.
func (r *Record) slot(rank int32) *storev1.Slot {
	if rank < 0 || int(rank) >= len(r.stored.Slots) {
		return nil
	}
	return unpack(r.stored.Slots[rank], &storev1.Slot{})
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

func (r *Record) apply(at moment, event *musterv1.Event) (Change, bool) {
	change := Change{Record: r, Before: r.Status()}
	wasActive, applied := r.Active(), false
	current := event.GetAttempt() == r.stored.Attempt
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
		applied = current && r.refused(at, kind.Refused.GetDiagnosis())
	case *musterv1.Event_Rollback:
		applied, change.Work = current && r.rollback(at), true
	case *musterv1.Event_Resolved:
		applied, change.Work = r.resolved(kind.Resolved), true
	case *musterv1.Event_Failover:
		applied = current && r.failover(at)
	case *musterv1.Event_Observed:
		applied = current && r.observed(at, kind.Observed, &change)
	case *musterv1.Event_Deadline:
		applied = current && r.deadline(at, kind.Deadline)
	}
	if !applied {
		return Change{}, false
	}
	r.publish(at)
	change.Work = change.Work || wasActive != r.Active()
	return change, true
}

func (r *Record) terminate(at moment) bool {
	if r.stored.Stopping {
		return false
	}
	r.stored.Stopping, r.stored.Refusal, r.stored.CreationSequence = true, nil, at.sequence
	return true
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
	r.stored.Spec, r.stored.Slots, r.stored.Refusal, r.stored.Digests = nil, nil, nil, nil
	r.recount()
	return true
}

// fail gives up the present attempt, and the cluster unless a fallback may do better.
func (r *Record) fail(at moment, diagnosis *musterv1.Diagnosis, stage musterv1.Stage) {
	if len(r.stored.Fallbacks) > 0 && !r.wasUp() && !isOwnFault(diagnosis.GetCause(), stage) {
		r.abandon(at, withGiveUpTime(diagnosis, 0), stage)
		return
	}
	r.stored.Failure = withGiveUpTime(diagnosis, 0)
	if !r.wasUp() {
		r.stored.FailureStage = stage
	}
}
