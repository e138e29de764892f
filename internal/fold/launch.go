package fold

import (
	"slices"

	"google.golang.org/protobuf/proto"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/store/storev1"
)

// Verdict is the fold's answer to a launch.
type Verdict int

const (
	// Free means that the launch would start a new cluster.
	Free Verdict = iota
	// Answered means that the cluster is the answer to this very request.
	Answered
	// Joins means that the live cluster has the same spec, but has yet to record the request's ID.
	Joins
	// Taken means that the name is in use.
	Taken
	// RequestReused means that the request's ID was used for another spec.
	RequestReused
)

// requestIDsKept counts the one that launched the cluster, and the latest that joined it.
const requestIDsKept = 64

// Admit judges a launch without applying it. Unless the name is Free, it also returns the cluster concerned.
func (f *Fleet) Admit(key Key, launch *musterv1.Launch) (Verdict, *Record) {
	name, ok := f.names.Get(&lineage{key: key})
	if !ok {
		return Free, nil
	}
	for _, record := range name.launches {
		if slices.Contains(record.stored.RequestIds, launch.GetRequestId()) {
			if record.stored.SpecDigest != launch.GetSpecDigest() {
				return RequestReused, record
			}
			return Answered, record
		}
	}
	switch record := name.latest(); {
	case record.Released():
		return Free, nil
	case !record.Live() || record.stored.SpecDigest != launch.GetSpecDigest():
		return Taken, record
	case launch.GetRequestId() == "":
		return Answered, record
	default:
		return Joins, record
	}
}

func (f *Fleet) launch(at moment, event *musterv1.Event) (Change, bool) {
	key, launch := Key{event.GetNamespace(), event.GetName()}, event.GetLaunch()
	// It may repeat a launch that has been forgotten.
	if at.missed(f.expiredThrough) {
		return Change{}, false
	}
	verdict, holder := f.Admit(key, launch)
	if verdict == Joins {
		ids := append(holder.stored.RequestIds, launch.GetRequestId())
		if len(ids) > requestIDsKept && holder.rules() >= boundedRules {
			ids = slices.Concat(ids[:1], ids[2:])
		}
		holder.stored.RequestIds = ids
		return Change{Record: holder, Before: holder.Status()}, true
	}
	if verdict != Free || event.GetClusterUid() == "" || f.byUID[event.GetClusterUid()] != nil {
		return Change{}, false
	}
	name, known := f.names.Get(&lineage{key: key})
	// A launch decided while the name was still in use must not start when it turns up late.
	if known && at.missed(name.latest().stored.ReleaseSequence) {
		return Change{}, false
	}
	record := newRecord(at, event)
	if record == nil {
		return Change{}, false
	}
	f.insert(record)
	return Change{Record: record, Work: true}, true
}

// insert makes a record the latest under its name.
func (f *Fleet) insert(record *Record) {
	// Every event compares all three. In one piece of memory, they cost a large fleet one cache miss.
	status := record.Status()
	all, names := status.Namespace+status.Name+status.Uid, len(status.Namespace)+len(status.Name)
	status.Namespace, status.Name, status.Uid = all[:len(status.Namespace)], all[len(status.Namespace):names], all[names:]

	name := &lineage{key: KeyOf(record.Status())}
	if existing, ok := f.names.Get(name); ok {
		name = existing
	}
	name.launches = append(name.launches, record)
	f.names.ReplaceOrInsert(name)
	f.byUID[record.UID()] = record
	f.notePrecedent(record)
	f.indexPlacement(record)
	f.reweigh(record)
}

// expire forgets a released cluster, and any before it under its name, which would otherwise show again.
func (f *Fleet) expire(uid string) (Change, bool) {
	record := f.byUID[uid]
	if record == nil || !record.Released() {
		return Change{}, false
	}
	name, _ := f.names.Get(&lineage{key: KeyOf(record.Status())})
	count := slices.Index(name.launches, record) + 1
	for _, old := range name.launches[:count] {
		delete(f.byUID, old.UID())
		f.unweigh(old)
		if p, ok := old.precedent(); ok {
			f.precedents.Delete(p)
		}
	}
	if name.launches = slices.Delete(name.launches, 0, count); len(name.launches) == 0 {
		f.names.Delete(name)
	}
	f.expiredThrough = max(f.expiredThrough, record.stored.ReleaseSequence)
	return Change{Record: record, Before: record.Status(), Expired: true}, true
}

// maxSlots keeps a malformed event from exhausting memory. It is part of the fold, so it cannot
// follow the lower limit that validation sets.
const maxSlots = 1 << 20

// newRecord returns nil for a launch that no launcher would have written.
func newRecord(at moment, event *musterv1.Event) *Record {
	launch := event.GetLaunch()
	var slots [][]byte
	for _, group := range launch.GetSpec().GetGroups() {
		if len(slots)+int(group.GetReplicas()) > maxSlots {
			return nil
		}
		policy := group.GetTemplate().GetFields()["spec"].GetStructValue().GetFields()["restartPolicy"]
		vacant := pack(&storev1.Slot{Replaceable: policy.GetStringValue() != "Never", Decisive: slices.Contains(launch.GetSpec().GetEndsWith(), group.GetName())})
		for range group.GetReplicas() {
			slots = append(slots, vacant)
		}
	}
	spec, err := proto.MarshalOptions{Deterministic: true}.Marshal(launch.GetSpec())
	if err != nil || len(slots) == 0 {
		return nil
	}
	stored := &storev1.Record{
		Status: &musterv1.Cluster{
			Namespace:   event.GetNamespace(),
			Name:        event.GetName(),
			Uid:         event.GetClusterUid(),
			Desired:     int32(len(slots)),
			CreateTime:  event.GetTime(),
			Labels:      launch.GetLabels(),
			Annotations: launch.GetAnnotations(),
			Owner:       launch.GetOwner(),
			Resource:    launch.GetResource(),
			Queue:       launch.GetQueue().GetName(),
		},
		Spec:             spec,
		SpecDigest:       launch.GetSpecDigest(),
		Timeouts:         launch.GetTimeouts(),
		KeepOnFailure:    launch.GetSpec().GetKeepOnFailure(),
		Queue:            launch.GetQueue(),
		StartTogether:    launch.GetSpec().GetStartTogether(),
		Slots:            slots,
		CreationSequence: at.sequence,
		Profiles:         launch.GetProfiles(),
		ScheduleChosen:   new(isScheduleChosen(launch)),
		Rules:            max(event.GetFoldVersion(), uint32(oldestRules)),
		RunReason:        musterv1.RunReason_RUN_REASON_LAUNCH,
	}
	if id := launch.GetRequestId(); id != "" {
		stored.RequestIds = []string{id}
	}
	for _, fallback := range launch.GetSpec().GetFallbacks() {
		stored.Fallbacks = append(stored.Fallbacks, fallback.GetName())
	}
	stored.Recovery = newRecovery(launch, stored.Fallbacks)
	record := &Record{stored: stored}
	record.beginAttempts(at, stored.Status)
	record.recordRunStart(at.time)
	record.recount()
	record.publish(at)
	return record
}
