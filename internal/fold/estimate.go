package fold

import (
	"cmp"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

const (
	precedentsUsed = 5
	// A stage is slow once it has taken slowFactor times as long as in any precedent, and slowMargin more.
	slowFactor = 3
	slowMargin = 10 * time.Second
)

// precedent is a launch that came up. They are kept apart by namespace, since one would show what others run.
type precedent struct {
	namespace, profile string
	upTime             int64
	uid                string
}

func (p precedent) less(other precedent) bool {
	return cmp.Or(cmp.Compare(p.namespace, other.namespace), cmp.Compare(p.profile, other.profile),
		cmp.Compare(p.upTime, other.upTime), cmp.Compare(p.uid, other.uid)) < 0
}

// precedent reports false for a launch that says nothing of how long the next will take.
func (r *Record) precedent() (precedent, bool) {
	status := r.Status()
	return precedent{status.Namespace, r.stored.Profile, r.stored.ArrivalTime, status.Uid}, r.stored.ArrivalTime != 0 && r.stored.Profile != ""
}

func (f *Fleet) notePrecedent(record *Record) {
	if p, ok := record.precedent(); ok {
		f.precedents.ReplaceOrInsert(p)
	}
}

// Precedents are the times that the latest launches of one kind took.
type Precedents []stageTimes

// Precedents returns those of the launches that were like this one.
func (f *Fleet) Precedents(r *Record) (earlier Precedents) {
	status := r.Status()
	f.precedents.DescendLessOrEqual(precedent{status.Namespace, r.stored.Profile, math.MaxInt64, ""}, func(p precedent) bool {
		alike := p.namespace == status.Namespace && p.profile == r.stored.Profile
		if alike {
			earlier = append(earlier, timesOf(f.byUID[p.uid].stored.Timeline, 0))
		}
		return alike && len(earlier) < precedentsUsed
	})
	return earlier
}

// forecast compares a launch that is under way with its precedents.
func (r *Record) forecast(earlier Precedents, now int64) (*musterv1.Estimate, *musterv1.Slow) {
	status := r.Status()
	if len(earlier) == 0 || !r.timed() || r.wasUp() {
		return nil, nil
	}

	spent := timesOf(r.stored.Timeline, now)
	// Pulls and init containers take turns.
	first := status.Stage
	if first == musterv1.Stage_STAGE_INITIALIZING {
		first = musterv1.Stage_STAGE_PULLING
	}
	var left time.Duration
	for _, stage := range stageOrder[position(first):] {
		slices.SortFunc(earlier, func(a, b stageTimes) int { return cmp.Compare(a[stage], b[stage]) })
		usual := (earlier[(len(earlier)-1)/2][stage] + earlier[len(earlier)/2][stage]) / 2
		if longest := earlier[len(earlier)-1][stage]; stage == status.Stage && spent[stage] > max(slowFactor*longest, longest+slowMargin) {
			return nil, &musterv1.Slow{Stage: stage, Spent: durationpb.New(spent[stage]), Usual: durationpb.New(usual)}
		}
		left += max(usual-spent[stage], 0)
	}
	return &musterv1.Estimate{TimeLeft: durationpb.New(left), Launches: int32(len(earlier))}, nil
}
