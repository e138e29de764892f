// Package cluster is the fold: the one pure function from the event log to the state of every cluster.
// It reads no clock, does no I/O and never depends on map order.
package cluster

import (
	"github.com/google/btree"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// Key names a cluster.
type Key struct {
	Namespace, Name string
}

// Less orders keys by namespace, then name.
func (k Key) Less(other Key) bool {
	if k.Namespace != other.Namespace {
		return k.Namespace < other.Namespace
	}
	return k.Name < other.Name
}

func (k Key) String() string { return k.Namespace + "/" + k.Name }

// KeyOf returns the key of a status.
func KeyOf(status *musterv1.Cluster) Key {
	return Key{status.GetNamespace(), status.GetName()}
}

// Fleet is the state of every cluster at one sequence of the log. It is not safe for concurrent use.
type Fleet struct {
	sequence uint64
	byUID    map[string]*Record
	names    *btree.BTreeG[*lineage]
}

// lineage is every launch under one name, oldest first. All but the last are released.
type lineage struct {
	key      Key
	launches []*Record
}

func (l *lineage) latest() *Record { return l.launches[len(l.launches)-1] }

const treeDegree = 16

// NewFleet returns the state before the first event.
func NewFleet() *Fleet {
	return &Fleet{
		byUID: map[string]*Record{},
		names: btree.NewG(treeDegree, func(a, b *lineage) bool { return a.key.Less(b.key) }),
	}
}

// Sequence is that of the last event folded.
func (f *Fleet) Sequence() uint64 { return f.sequence }

// ByUID returns a launch, even one whose name a later launch has taken, or nil.
func (f *Fleet) ByUID(uid string) *Record { return f.byUID[uid] }

// Latest returns the last launch under a name, or nil.
func (f *Fleet) Latest(key Key) *Record {
	if name, ok := f.names.Get(&lineage{key: key}); ok {
		return name.latest()
	}
	return nil
}

// Ascend visits the last launch of each name in key order, starting at from, until visit returns false.
func (f *Fleet) Ascend(from Key, visit func(*Record) bool) {
	f.names.AscendGreaterOrEqual(&lineage{key: from}, func(name *lineage) bool { return visit(name.latest()) })
}

// Change is the effect of an event that applied.
type Change struct {
	Record *Record
	// Before is the status before the event: nil for a launch, and Record.Status() if it is unchanged.
	Before *musterv1.Cluster
	// Ranks are the slots that changed.
	Ranks []int32
	// Work is set if the launcher may have something new to do.
	Work bool
}

// Apply folds the event at a sequence. It reports false, and changes nothing but the sequence, if the
// event is nil, is a duplicate or no longer applies.
func (f *Fleet) Apply(sequence uint64, event *musterv1.Event) (Change, bool) {
	if sequence <= f.sequence {
		return Change{}, false
	}
	f.sequence = sequence
	if event.GetTime().CheckValid() != nil {
		return Change{}, false
	}
	at := moment{sequence: sequence, basedOn: event.GetBasedOn(), time: event.GetTime().AsTime().UnixNano()}
	if event.GetLaunch() != nil {
		return f.launch(at, event)
	}
	record := f.Latest(Key{event.GetNamespace(), event.GetName()})
	if record == nil || record.UID() != event.GetClusterUid() {
		return Change{}, false
	}
	return record.apply(at, event)
}

// moment is an event's place in the log and in time.
type moment struct {
	sequence, basedOn uint64
	time              int64
}

// missed reports whether the event's writer had yet to see the change at a sequence.
func (m moment) missed(sequence uint64) bool { return m.basedOn < sequence }
