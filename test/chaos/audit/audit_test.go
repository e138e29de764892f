package audit

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/podmeta"
)

func TestSoundHistoryPassesEveryCheck(t *testing.T) {
	result := Check(sound())
	assert.Empty(t, result.Violations)
	assert.False(t, result.Pending())
	assert.Equal(t, map[string]int{"UP": 1, "FAILED CONTAINER_FAILED": 1}, result.Outcomes)
	assert.Len(t, result.Checks, 17)
}

func TestEachBreachIsFound(t *testing.T) {
	// again starts another pod for the head, in a generation, after deleting the first at a position.
	again := func(h *History, generation uint32, deleted int) {
		h.Pods = append(h.Pods, Pod{
			Name: "earlier", UID: "earlier", ClusterUID: "web", Place: podmeta.Place{Generation: generation},
			Created: 1, Started: 5, Deleted: deleted,
		})
	}
	for name, test := range map[string]struct {
		breach  func(*History)
		broken  []Invariant
		pending bool
	}{
		"hole in the log": {breach: func(h *History) { h.Log = slices.Delete(h.Log, 1, 2) }, broken: []Invariant{LogWhole}},
		"crash":           {breach: func(h *History) { h.Crashes = []string{"watcher-0: exit status 2"} }, broken: []Invariant{NoCrash}},
		"acknowledged launch not in the log": {
			breach: func(h *History) { h.Launches = append(h.Launches, Launch{RequestID: "lost", UIDs: []string{"lost"}}) },
			broken: []Invariant{LaunchKept},
		},
		"retry answered with another cluster": {
			breach: func(h *History) { h.Launches[job].UIDs = []string{"job", "other"} }, broken: []Invariant{LaunchKept},
		},
		"name refused with no rival": {
			breach: func(h *History) { h.Launches[loser].Races = false }, broken: []Invariant{LaunchKept},
		},
		"both racers win": {
			breach: func(h *History) { h.Launches[loser].NameTaken, h.Launches[loser].UIDs = false, []string{"web"} },
			broken: []Invariant{OneWinner, LaunchKept},
		},
		"both racers lose": {
			breach: func(h *History) { h.Launches[web].NameTaken, h.Launches[web].UIDs = true, nil }, broken: []Invariant{OneWinner},
		},
		"healthy launch fails": {
			breach: func(h *History) { h.Launches[job].Cause = musterv1.Cause_CAUSE_UNSPECIFIED }, broken: []Invariant{HealthyLives},
		},
		"wrong cause": {
			breach: func(h *History) { h.Launches[job].Cause = musterv1.Cause_CAUSE_OOM_KILLED }, broken: []Invariant{Outcome}, pending: true,
		},
		"wrong state": {
			breach: func(h *History) { h.Launches[web].State = musterv1.State_STATE_TERMINATED }, broken: []Invariant{Outcome}, pending: true,
		},
		"pod starts before its peer exists": {breach: func(h *History) { h.Pods[1].Created = 11 }, broken: []Invariant{WholeGang}},
		"peer is of another attempt":        {breach: func(h *History) { h.Pods[1].Place.Run = 1 }, broken: []Invariant{WholeGang}},
		"replacement starts beside the pod": {
			breach: func(h *History) { h.Launches[web].Replaces, h.Launches[web].Deleted = true, 1; again(h, 1, 20) },
			broken: []Invariant{NotDoubled},
		},
		"rank runs again under Never": {
			breach: func(h *History) { h.Launches[web].Deleted = 1; again(h, 1, 6) }, broken: []Invariant{RunsOnce},
		},
		"generation runs again": {
			breach: func(h *History) { h.Launches[web].Replaces = true; again(h, 0, 6) }, broken: []Invariant{RunsOnce},
		},
		"pod replaced with none lost": {
			breach: func(h *History) { h.Launches[web].Replaces = true; again(h, 1, 6) }, broken: []Invariant{RunsOnce},
		},
		"pod outlives its cluster": {breach: func(h *History) { h.Pods[2].Deleted = 0 }, broken: []Invariant{NoLeak}, pending: true},
		"loss goes unnoticed":      {breach: func(h *History) { h.Pods[0].Deleted = 30 }, broken: []Invariant{NoLeak}, pending: true},
		"Service outlives its cluster": {
			breach: func(h *History) { h.Services = append(h.Services, Service{ClusterUID: "job"}) }, broken: []Invariant{NoLeak}, pending: true,
		},
		"pod with no intent": {
			breach: func(h *History) { h.Pods = append(h.Pods, Pod{ClusterUID: "unknown", Created: 30}) }, broken: []Invariant{NoLeak},
		},
		"Service with no intent": {
			breach: func(h *History) { h.Services = append(h.Services, Service{ClusterUID: "unknown"}) }, broken: []Invariant{NoLeak},
		},
		"view differs at one revision": {
			breach: func(h *History) { h.Views[watch].Sightings[1].Status.Ready++ }, broken: []Invariant{ViewsAgree},
		},
		"view shows a revision that never was": {
			breach: func(h *History) { h.Views[reader].Sightings[0].Status.Revision = 99 }, broken: []Invariant{ViewsAgree},
		},
		"epoch changes": {breach: func(h *History) { h.Epochs = []string{"A", "B"} }, broken: []Invariant{ViewsAgree}},
		"log tail reaches NATS": {
			breach: func(h *History) { h.Views[subscriber].Sightings = h.Views[watch].Sightings }, broken: []Invariant{ViewsAgree},
		},
		"view stays behind": {
			breach: func(h *History) { h.Views[watch].Sightings = h.Views[watch].Sightings[:5] }, broken: []Invariant{ViewsConverge}, pending: true,
		},
		"watch repeats a revision": {
			breach: func(h *History) { h.Views[watch].Sightings[1] = h.Views[watch].Sightings[0] }, broken: []Invariant{NoStepBack},
		},
		"subscriber sees a step back": {
			breach: func(h *History) { slices.Reverse(h.Views[subscriber].Sightings[:2]) }, broken: []Invariant{NoStepBack},
		},
		"read ignores minRevision": {breach: func(h *History) { h.Views[reader].Sightings[0].AsOf = 3 }, broken: []Invariant{NoStepBack}},
		"read misses its write":    {breach: func(h *History) { h.Views[reader].Sightings[0].Status = nil }, broken: []Invariant{NoStepBack}},
		"view lags in silence":     {breach: func(h *History) { h.Readings[1].Stale = "" }, broken: []Invariant{StaleSaid}},
		"view stays stale":         {breach: func(h *History) { h.Healed[0].Stale = "no watcher" }, broken: []Invariant{StaleEnds}, pending: true},
		"transition repeated": {
			breach: func(h *History) { h.Transitions = append(h.Transitions, h.Transitions[3]) }, broken: []Invariant{TransitionsOnce},
		},
		"transition skipped":   {breach: func(h *History) { h.Transitions = h.Transitions[1:] }, broken: []Invariant{TransitionsOnce}},
		"transitions swapped":  {breach: func(h *History) { slices.Reverse(h.Transitions[:2]) }, broken: []Invariant{TransitionsOnce}},
		"transition misfiled":  {breach: func(h *History) { h.Transitions[0].Subject += "x" }, broken: []Invariant{TransitionsOnce}},
		"transition differs":   {breach: func(h *History) { h.Transitions[0].Status.Desired++ }, broken: []Invariant{ViewsAgree}},
		"last transition late": {breach: func(h *History) { h.Transitions = h.Transitions[:3] }, broken: []Invariant{TransitionsOnce}, pending: true},
	} {
		t.Run(name, func(t *testing.T) {
			history := sound()
			test.breach(&history)
			result := Check(history)
			assert.ElementsMatch(t, test.broken, result.Broken(), "%v", result.Violations)
			assert.Equal(t, test.pending, result.Pending())
		})
	}
}

func TestTimeoutIsExcusedOnlyIfTheKubeletWasLate(t *testing.T) {
	const timeout = 4 * time.Second
	for name, test := range map[string]struct {
		// These are the times before the launch was given up.
		started, reported time.Duration
		excused           int
	}{
		"ready in time":     {started: 10 * time.Second, reported: 9 * time.Second},
		"given up too soon": {started: time.Second, reported: -timeout},
		"kubelet late":      {started: 10 * time.Second, reported: time.Second, excused: 1},
	} {
		t.Run(name, func(t *testing.T) {
			history := sound()
			history.Views, history.Transitions = nil, nil
			failure := history.Log[5].Event
			diagnosis := failure.GetObserved().GetPods()[0].GetState().GetDiagnosis()
			proto.Merge(diagnosis, &musterv1.Diagnosis{Cause: musterv1.Cause_CAUSE_STAGE_TIMEOUT, Pod: "job-0"})
			history.Launches[job].Cause, history.Launches[job].Timeout = musterv1.Cause_CAUSE_UNSPECIFIED, timeout
			end := failure.GetTime().AsTime()
			history.Pods[2].StartTime, history.Pods[2].ReportTime = end.Add(-test.started), end.Add(-test.reported)

			result := Check(history)
			require.Equal(t, test.excused, result.Excused)
			assert.Equal(t, test.excused == 0, slices.Contains(result.Broken(), HealthyLives))
		})
	}
}

func TestOnlyAnOutageOfNATSExcusesALateMessage(t *testing.T) {
	for name, test := range map[string]struct {
		outage Outage
		broken []Invariant
	}{
		"while it was on its way": {Outage{NATS, second(3), second(5)}, nil},
		"before its event":        {Outage{NATS, second(0), second(1)}, []Invariant{NoStepBack, ViewsConverge}},
		"after it arrived":        {Outage{NATS, second(7), second(8)}, []Invariant{NoStepBack, ViewsConverge}},
		"of a watcher":            {Outage{Watcher, second(3), second(5)}, []Invariant{NoStepBack, ViewsConverge}},
	} {
		history := sound()
		sightings := history.Views[subscriber].Sightings
		sightings[1].Heard, history.Outages = second(6), []Outage{test.outage}
		slices.Reverse(sightings[1:3])
		assert.ElementsMatch(t, test.broken, Check(history).Broken(), name)
	}
}
