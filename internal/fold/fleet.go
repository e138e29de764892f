// Package fold is the one pure function from the event log to the state of every cluster.
// It reads no clock, does no I/O and never depends on map order.
package fold

import (
	"iter"
	"time"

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
	epoch    string
	sequence uint64
	// version is the highest fold version of any event, and lastTime the time of the latest.
	version  uint32
	lastTime int64
	// expiredThrough is the highest release sequence of any expired cluster.
	expiredThrough uint64
	byUID          map[string]*Record
	names          *btree.BTreeG[*lineage]
	precedents     *btree.BTreeG[precedent]
	// placing holds the records of Placements, by UID.
	placing map[string]*Record
	// weights holds the parts of weight, by namespace.
	weight  int64
	weights map[string]int64
	// remembered holds the released records.
	remembered *btree.BTreeG[memory]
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
		byUID:      map[string]*Record{},
		weights:    map[string]int64{},
		remembered: btree.NewG(treeDegree, memory.less),
		placing:    map[string]*Record{},
		precedents: btree.NewG(treeDegree, precedent.less),
		names:      btree.NewG(treeDegree, func(a, b *lineage) bool { return a.key.Less(b.key) }),
	}
}

// Epoch names the log that the fleet follows.
func (f *Fleet) Epoch() string { return f.epoch }

// SetEpoch ties the fleet to a log. The fold does not depend on it.
func (f *Fleet) SetEpoch(epoch string) { f.epoch = epoch }

// LastTime is the time of the latest event, or zero.
func (f *Fleet) LastTime() time.Time {
	if f.lastTime == 0 {
		return time.Time{}
	}
	return time.Unix(0, f.lastTime)
}

// Launches yields every launch, also those whose name a later one has taken, by key and then by age.
func (f *Fleet) Launches() iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		f.names.Ascend(func(name *lineage) bool {
			for _, record := range name.launches {
				if !yield(record) {
					return false
				}
			}
			return true
		})
	}
}

// Sequence is that of the last event folded.
func (f *Fleet) Sequence() uint64 { return f.sequence }

// Names is the number of names in use.
func (f *Fleet) Names() int { return f.names.Len() }

// ByUID returns a launch, even one whose name a later launch has taken, or nil.
func (f *Fleet) ByUID(uid string) *Record { return f.byUID[uid] }

// Latest returns the last launch under a name, or nil.
func (f *Fleet) Latest(key Key) *Record {
	if name, ok := f.names.Get(&lineage{key: key}); ok {
		return name.latest()
	}
	return nil
}

// Ascend yields the last launch of each name in key order, starting at from, until yield returns false.
func (f *Fleet) Ascend(from Key, yield func(*Record) bool) {
	f.names.AscendGreaterOrEqual(&lineage{key: from}, func(name *lineage) bool { return yield(name.latest()) })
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
	// Expired is set if the cluster has been removed from the fleet.
	Expired bool
	// Time is the event's.
	Time time.Time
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
	f.version, f.lastTime = max(f.version, event.GetFoldVersion()), max(f.lastTime, at.time)
	change, applied := f.route(at, event)
	change.Time = event.GetTime().AsTime()
	return change, applied
}

func (f *Fleet) route(at moment, event *musterv1.Event) (Change, bool) {
	if event.GetLaunch() != nil {
		return f.launch(at, event)
	}
	if event.GetExpired() != nil {
		return f.expire(event.GetClusterUid())
	}
	// Only a released cluster can have lost its name to another.
	key, record := Key{event.GetNamespace(), event.GetName()}, f.byUID[event.GetClusterUid()]
	if record == nil || KeyOf(record.Status()) != key || record.Released() && f.Latest(key) != record {
		return Change{}, false
	}
	change, applied := record.apply(at, event, f.byUID)
	f.indexPlacement(record)
	if event.GetReleased() != nil || event.GetRelabel() != nil {
		f.reweigh(record)
	}
	if applied && change.Before.State == musterv1.State_STATE_INIT && record.stored.ArrivalTime != 0 {
		f.notePrecedent(record)
	}
	return change, applied
}

// moment is an event's place in the log and in time.
type moment struct {
	sequence, basedOn uint64
	time              int64
}

// missed reports whether the event's writer had yet to see the change at a sequence.
func (m moment) missed(sequence uint64) bool { return m.basedOn < sequence }
