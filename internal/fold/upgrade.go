package fold

import (
	"time"

	"google.golang.org/protobuf/proto"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/store/storev1"
)

// upgradeFormat1 fills in what a record of snapshot format 1 only implies. No such record has rules.
func (r *Record) upgradeFormat1() {
	stored := r.stored
	stored.Rules = uint32(oldestRules)
	stored.Succeeded = stored.Status.State == musterv1.State_STATE_SUCCEEDED
	switch stored.Run {
	case 0:
		stored.RunReason = musterv1.RunReason_RUN_REASON_LAUNCH
	case stored.NamesSince:
		stored.RunReason = musterv1.RunReason_RUN_REASON_FALLBACK
	default:
		stored.RunReason = musterv1.RunReason_RUN_REASON_ROLLBACK
	}
	if stored.RunEnd != nil {
		stored.NextReason = musterv1.RunReason_RUN_REASON_FALLBACK
	}
	earlier := stageTimes{}
	for stage, nanoseconds := range stored.Format1EarlierTimes {
		earlier[musterv1.Stage(stage)] = time.Duration(nanoseconds)
	}
	stored.EarlierTimes, stored.Format1EarlierTimes = earlier.list(), nil
	unpackSpans(stored.Timeline)
	for rank, slot := range r.slots() {
		// Decode refuses one that cannot be read.
		if slot != nil {
			unpackSpans(slot.Timeline)
			stored.Slots[rank] = pack(slot)
		}
	}
}

func unpackSpans(t *storev1.Timeline) {
	for _, span := range t.GetFormat1Spans() {
		t.Stages, t.Durations = append(t.Stages, musterv1.Stage(span%8)), append(t.Durations, int64(span/8))
		t.Format1Spans = nil
	}
}

// inferScheduleChosen fills in what older snapshots lack, as a fold of their launch event would.
func (r *Record) inferScheduleChosen() {
	launch := &musterv1.Launch{Spec: &musterv1.ClusterSpec{}, Timeouts: r.stored.Timeouts}
	// The fold encoded the spec itself, and a record that has dropped its spec no longer waits.
	_ = proto.Unmarshal(r.stored.Spec, launch.Spec)
	r.stored.ScheduleChosen = new(isScheduleChosen(launch))
}
