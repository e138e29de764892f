package fold

// What a cluster costs each process besides its spec and metadata, in round figures.
const (
	recordBytes = 2 << 10
	slotBytes   = 256
)

// weight is the memory that a cluster takes until it is released.
func (r *Record) weight() int64 {
	if r.Released() {
		return 0
	}
	bytes := recordBytes + len(r.stored.Spec) + slotBytes*len(r.stored.Slots)
	for _, metadata := range []map[string]string{r.Status().Labels, r.Status().Annotations} {
		for key, value := range metadata {
			bytes += len(key) + len(value)
		}
	}
	return int64(bytes)
}

// reweigh follows each event that can change a weight.
func (f *Fleet) reweigh(r *Record) {
	namespace, change := r.Status().Namespace, r.weight()-r.weighed
	r.weighed += change
	f.weight += change
	if f.weights[namespace] += change; f.weights[namespace] == 0 {
		delete(f.weights, namespace)
	}
}

// Weight returns the bytes that the clusters which have not been released take, in a namespace and in all.
func (f *Fleet) Weight(namespace string) (own, all int64) { return f.weights[namespace], f.weight }
