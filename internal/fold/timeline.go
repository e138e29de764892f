package fold

import (
	"iter"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/store/storev1"
)

// maxSpans bounds a timeline, which a crash loop would lengthen for ever.
const maxSpans = 23

func newTimeline(now int64) *storev1.Timeline {
	return &storev1.Timeline{Start: now, Stage: musterv1.Stage_STAGE_CREATING}
}

// entered returns a timeline with a span in another stage begun. The unspecified stage ends it for good.
func entered(t *storev1.Timeline, stage musterv1.Stage, now int64) *storev1.Timeline {
	if t.GetStage() == musterv1.Stage_STAGE_UNSPECIFIED || t.Stage == stage {
		return t
	}
	next := &storev1.Timeline{
		Start: t.Start, Stage: stage,
		Stages: append(slices.Clip(t.Stages), t.Stage), Durations: append(slices.Clip(t.Durations), presentSpan(t, now)),
	}
	// There are more spans than stages, so two are in the same one. Merging them keeps the sums exact.
	for later := 1; len(next.Stages) > maxSpans; later++ {
		if first := slices.Index(next.Stages, next.Stages[later]); first < later {
			next.Durations[first] += next.Durations[later]
			next.Stages, next.Durations = slices.Delete(next.Stages, later, later+1), slices.Delete(next.Durations, later, later+1)
		}
	}
	return next
}

func presentSpan(t *storev1.Timeline, now int64) int64 {
	began := t.Start
	for _, duration := range t.Durations {
		began += duration
	}
	// Writers' clocks may differ.
	return max(now-began, 0)
}

// spans includes the present one, up to now.
func spans(t *storev1.Timeline, now int64) iter.Seq2[musterv1.Stage, time.Duration] {
	return func(yield func(musterv1.Stage, time.Duration) bool) {
		for i, stage := range t.GetStages() {
			if !yield(stage, time.Duration(t.Durations[i])) {
				return
			}
		}
		if t.GetStage() != musterv1.Stage_STAGE_UNSPECIFIED {
			yield(t.Stage, time.Duration(presentSpan(t, now)))
		}
	}
}

func spansOf(t *storev1.Timeline, now int64) (list []*musterv1.Span) {
	began := t.GetStart()
	for stage, duration := range spans(t, now) {
		list = append(list, &musterv1.Span{Stage: stage, StartTime: timestamp(began), Duration: durationpb.New(duration)})
		began += int64(duration)
	}
	return list
}

type stageTimes map[musterv1.Stage]time.Duration

func timesOf(t *storev1.Timeline, now int64) stageTimes {
	times := stageTimes{}
	for stage, duration := range spans(t, now) {
		times[stage] += duration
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
	for _, stage := range Stages {
		if times[stage] > 0 {
			list = append(list, &musterv1.StageTime{Stage: stage, Duration: durationpb.New(times[stage])})
		}
	}
	return list
}
