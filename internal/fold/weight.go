package fold

import (
	"cmp"
	"time"
	"unique"
	"unsafe"

	"google.golang.org/protobuf/proto"
)

// What a cluster costs each process besides its spec and metadata, in round figures.
const (
	recordBytes = 2 << 10
	slotBytes   = 256
)

// weight is the memory that a cluster takes.
func (r *Record) weight() int64 {
	if r.Released() {
		// It has lost its slots, and keeps its spec, its metadata, its history and its log tails.
		return int64(recordBytes + proto.Size(r.stored))
	}
	bytes := recordBytes + len(r.stored.Spec) + slotBytes*len(r.stored.Slots)
	for _, metadata := range []map[string]string{r.Status().Labels, r.Status().Annotations} {
		for key, value := range metadata {
			bytes += len(key) + len(value)
		}
	}
	return int64(bytes)
}

// sharedFrom spares a small spec the cost of sharing it.
const sharedFrom = 8 << 10

// shareSpec keeps one copy of a large spec in a process, although `muster serve` has three fleets. Nothing writes to a stored spec.
func (r *Record) shareSpec() {
	if r.sharedSpec = (unique.Handle[string]{}); len(r.stored.Spec) >= sharedFrom {
		r.sharedSpec = unique.Make(string(r.stored.Spec))
		r.stored.Spec = unsafe.Slice(unsafe.StringData(r.sharedSpec.Value()), len(r.stored.Spec))
	}
}

// reweigh follows each event that can change a weight.
func (f *Fleet) reweigh(r *Record) {
	r.shareSpec()
	f.setWeight(r, r.weight())
	if r.Released() {
		f.remembered.ReplaceOrInsert(r.memory())
	}
}

// unweigh follows an expiry.
func (f *Fleet) unweigh(r *Record) {
	f.setWeight(r, 0)
	f.remembered.Delete(r.memory())
}

func (f *Fleet) setWeight(r *Record, weight int64) {
	namespace, change := r.Status().Namespace, weight-r.weighed
	r.weighed += change
	f.weight += change
	if f.weights[namespace] += change; f.weights[namespace] == 0 {
		delete(f.weights, namespace)
	}
}

// Weight returns the bytes that the clusters take, in a namespace and in all.
func (f *Fleet) Weight(namespace string) (own, all int64) { return f.weights[namespace], f.weight }

// memory is a released cluster's place among those of its namespace, the longest released first.
type memory struct {
	namespace string
	sequence  uint64
	record    *Record
}

func (r *Record) memory() memory { return memory{r.Status().Namespace, r.stored.ReleaseSequence, r} }

func (m memory) less(other memory) bool {
	return cmp.Or(cmp.Compare(m.namespace, other.namespace), cmp.Compare(m.sequence, other.sequence)) < 0
}

// Spare returns the cluster to expire first when a namespace needs room: the one longest released, if that was
// before a time. With "", it is that of the heaviest namespace that has one. It is nil if there is none.
func (f *Fleet) Spare(namespace string, before time.Time) (spare *Record) {
	if namespace != "" {
		f.remembered.AscendGreaterOrEqual(memory{namespace: namespace}, func(oldest memory) bool {
			if oldest.namespace == namespace && oldest.record.stored.ReleaseTime < before.UnixNano() {
				spare = oldest.record
			}
			return false
		})
		return spare
	}
	for each, weight := range f.weights {
		if each == "" || spare != nil && cmp.Or(cmp.Compare(weight, f.weights[namespace]), cmp.Compare(namespace, each)) < 0 {
			continue
		}
		if found := f.Spare(each, before); found != nil {
			spare, namespace = found, each
		}
	}
	return spare
}
