package fold

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/store/storev1"
)

const (
	// maxVisits bounds a timeline, which a crash loop would lengthen for ever.
	maxVisits = 23
	stageBits = 3
)

// stageTimes holds a time for each stage, by its number.
type stageTimes [musterv1.Stage_STAGE_SETUP + 1]time.Duration

// visit is an entry of storev1.Timeline.Visits.
type visit uint64

func (v visit) stage() musterv1.Stage   { return musterv1.Stage(v % (1 << stageBits)) }
func (v visit) duration() time.Duration { return time.Duration(v >> stageBits) }

func newTimeline(now int64) *storev1.Timeline {
	return &storev1.Timeline{Start: now, Stage: musterv1.Stage_STAGE_CREATING}
}

// enter begins a visit to a stage. The unspecified stage ends the timeline for good.
func enter(t *storev1.Timeline, stage musterv1.Stage, now int64) {
	if t.GetStage() == musterv1.Stage_STAGE_UNSPECIFIED || t.Stage == stage {
		return
	}
	t.Visits, t.Stage = visits(t, now), stage
	if len(t.Visits) <= maxVisits {
		return
	}
	// There are more visits than stages, so two are to the same one. Merging them keeps the sums exact.
	for later, v := range t.Visits {
		if first := slices.IndexFunc(t.Visits, func(other uint64) bool { return visit(other).stage() == visit(v).stage() }); first < later {
			t.Visits[first] += uint64(visit(v).duration()) << stageBits
			t.Visits = slices.Delete(t.Visits, later, later+1)
			return
		}
	}
}

// visits includes the present one, up to now.
func visits(t *storev1.Timeline, now int64) []uint64 {
	if t.GetStage() == musterv1.Stage_STAGE_UNSPECIFIED {
		return t.GetVisits()
	}
	began := t.Start
	for _, v := range t.Visits {
		began += int64(visit(v).duration())
	}
	// Writers' clocks may differ.
	return append(slices.Clip(t.Visits), uint64(max(now-began, 0))<<stageBits|uint64(t.Stage))
}

func timesOf(t *storev1.Timeline, now int64) (times stageTimes) {
	for _, v := range visits(t, now) {
		times[visit(v).stage()] += visit(v).duration()
	}
	return times
}

func (times stageTimes) total() (sum time.Duration) {
	for _, each := range times {
		sum += each
	}
	return sum
}

func (times stageTimes) list() (list []*musterv1.StageTime) {
	for stage, each := range times {
		if each > 0 {
			list = append(list, &musterv1.StageTime{Stage: musterv1.Stage(stage), Duration: durationpb.New(each)})
		}
	}
	return list
}

func spansOf(t *storev1.Timeline, now int64) (spans []*musterv1.Span) {
	began := t.GetStart()
	for _, v := range visits(t, now) {
		spans = append(spans, &musterv1.Span{Stage: visit(v).stage(), StartTime: timestamp(began), Duration: durationpb.New(visit(v).duration())})
		began += int64(visit(v).duration())
	}
	return spans
}
