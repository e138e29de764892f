package fold

import (
	"io"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	v1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness/seed"
)

func TestMain(m *testing.M) { seed.Main(m, 60) }

// anyEvent is what some service might write now. Healthy steps are likelier, so that stories get far.
func anyEvent(t *rapid.T, s *story) *v1.Event {
	s.after(rapid.SampledFrom([]time.Duration{0, time.Second, 40 * time.Second, time.Hour}).Draw(t, "pause"))
	kind := rapid.IntRange(0, 29).Draw(t, "kind")
	if s.record() == nil || kind == 29 || s.record().Released() && kind < 20 {
		launch := launchOf(rapid.Int32Range(1, 3).Draw(t, "pods"), rapid.SampledFrom([]string{"Always", "Never"}).Draw(t, "policy"))
		launch.RequestId = rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "request")
		launch.Spec.KeepOnFailure = rapid.Bool().Draw(t, "keep")
		launch.Spec.Fallbacks = []*v1.Fallback{{Name: "a"}, {Name: "b"}}[:rapid.IntRange(0, 2).Draw(t, "fallbacks")]
		if rapid.Bool().Draw(t, "oldest rules") {
			return s.launch(launch)
		}
		launch.Spec.Recovery = &v1.Recovery{RestartsOnLoss: rapid.Int32Range(0, 2).Draw(t, "losses"), RestartsOnError: rapid.Int32Range(0, 1).Draw(t, "errors")}
		launch.Timeouts.Degraded, launch.Timeouts.Silence = launch.Timeouts.Pull, launch.Timeouts.Blocked
		return s.latestRules(s.launch(launch))
	}
	rank := rapid.Int32Range(0, s.status().Desired-1).Draw(t, "rank")
	switch {
	case s.record().Released() && kind < 26:
		return s.expired()
	case kind == 28:
		return s.terminate()
	case kind == 22:
		return s.relabel(rapid.SampledFrom([]string{"a", "b"}).Draw(t, "team"))
	case kind == 21:
		return s.resolved(map[string]string{rapid.SampledFrom([]string{"a", "b"}).Draw(t, "image"): s.now.String()})
	case kind == 20, s.record().Live() && !s.record().Active() && kind >= 10 && kind < 20:
		return s.failover()
	case kind == 27:
		return s.rollback()
	case kind >= 25:
		return s.refused(rapid.SampledFrom([]*v1.Diagnosis{quotaFull, nil, apiDown, notFound}).Draw(t, "refusal"))
	case kind == 24 && s.status().UpTime != nil:
		return s.limit(rapid.SampledFrom([]v1.Limit{v1.Limit_LIMIT_DEGRADED, v1.Limit_LIMIT_SILENCE}).Draw(t, "limit"), timedOut)
	case kind == 19 && s.status().Abandoned != nil:
		return s.reachable("a")
	case kind >= 23:
		return s.deadline(rank, s.slot(rank).UID, timedOut)
	case !s.record().Live() && kind >= 10:
		return s.released()
	case s.slot(rank).UID == "":
		return s.created(rank)
	case kind < 8:
		return s.observed(rank, isReady)
	default:
		return s.observed(rank, rapid.SampledFrom([]*v1.PodState{
			in(v1.Stage_STAGE_SETUP, nil), in(v1.Stage_STAGE_SCHEDULING, noRoom), pulling("a", 2, nil), pulling("a", 2, unreachable),
			in(v1.Stage_STAGE_INITIALIZING, crashLoop), isCompleted, gone(isCompleted), pulling("b", 3, notFound),
			ended(evicted, s.now), gone(ended(evicted, s.now)), lostOn("a"), ended(exited, s.now), ended(oomKilled, s.now.Add(-time.Hour)),
		}).Draw(t, "state"))
	}
}

// anyLog tells a story in which events are also held back, to turn up late and out of order, and repeated.
func anyLog(t *rapid.T, step func(s *story, event *v1.Event, repeat bool)) {
	s := newStory()
	var held, applied []*v1.Event
	for range rapid.IntRange(30, 100).Draw(t, "length") {
		event := anyEvent(t, s)
		switch fate := rapid.IntRange(0, 9).Draw(t, "fate"); {
		case fate == 9:
			held = append(held, event)
			continue
		case fate == 8 && len(held) > 0:
			i := rapid.IntRange(0, len(held)-1).Draw(t, "late")
			event = held[i]
			held = slices.Delete(held, i, i+1)
		case fate == 7 && len(applied) > 0:
			step(s, rapid.SampledFrom(applied).Draw(t, "repeat"), true)
			continue
		}
		before := dump(s.fleet)
		step(s, event, false)
		if !sameDump(before, dump(s.fleet)) {
			applied = append(applied, event)
		}
	}
}

func dump(f *Fleet) map[string]proto.Message {
	records := map[string]proto.Message{}
	for uid, record := range f.byUID {
		records[uid] = proto.Clone(record.stored)
	}
	return records
}

func sameDump(a, b map[string]proto.Message) bool { return maps.EqualFunc(a, b, proto.Equal) }

func TestRepeatedAndDroppedEventsChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		anyLog(t, func(s *story, event *v1.Event, repeat bool) {
			before := dump(s.fleet)
			if applied := s.apply(event); repeat || !applied {
				require.True(t, sameDump(before, dump(s.fleet)), "%v", event)
			}
		})
	})
}

func TestAFoldThatRestartsAgreesWithOneThatDoesNot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		other := &story{fleet: NewFleet()}
		anyLog(t, func(s *story, event *v1.Event, _ bool) {
			require.Equal(t, s.apply(event), other.apply(event))
			require.True(t, sameDump(dump(s.fleet), dump(other.fleet)))
			if s.record() != nil {
				other.now = s.now
				require.True(t, proto.Equal(s.progress(), other.progress()))
			}
			// The other restarts from a snapshot after each event, so whatever that loses, or the running tallies get wrong, shows.
			data, err := other.fleet.Encode()
			require.NoError(t, err)
			other.fleet, err = Decode(data)
			require.NoError(t, err)
		})
	})
}

var allowedMoves = map[v1.State][]v1.State{
	v1.State_STATE_INIT:        {v1.State_STATE_UP, v1.State_STATE_SUCCEEDED, v1.State_STATE_FAILED, v1.State_STATE_TERMINATING},
	v1.State_STATE_UP:          {v1.State_STATE_DEGRADED, v1.State_STATE_SUCCEEDED, v1.State_STATE_FAILED, v1.State_STATE_TERMINATING},
	v1.State_STATE_DEGRADED:    {v1.State_STATE_UP, v1.State_STATE_SUCCEEDED, v1.State_STATE_FAILED, v1.State_STATE_TERMINATING},
	v1.State_STATE_SUCCEEDED:   {v1.State_STATE_TERMINATING, v1.State_STATE_TERMINATED},
	v1.State_STATE_FAILED:      {v1.State_STATE_TERMINATING, v1.State_STATE_TERMINATED},
	v1.State_STATE_TERMINATING: {v1.State_STATE_TERMINATED},
}

func TestEveryStatusIsTruthful(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		anyLog(t, func(s *story, event *v1.Event, _ bool) {
			var before, copied *v1.Cluster
			if s.record() != nil {
				before, copied = s.status(), proto.CloneOf(s.status())
			}
			if s.apply(event); s.record() == nil {
				return
			}
			status := s.status()
			checkAgainstSlots(t, s.record())
			require.True(t, proto.Equal(before, copied), "a status was changed after it was handed out")
			if before.GetUid() != status.Uid {
				require.Zero(t, before.GetCurrent(), "a name was taken while pods held it")
				return
			}
			copied.Revision = status.Revision
			require.Equal(t, proto.Equal(copied, status), before.Revision == status.Revision)
			require.Contains(t, []uint64{before.Revision, s.fleet.Sequence()}, status.Revision)
			if before.State != status.State {
				require.Contains(t, allowedMoves[before.State], status.State)
			}
		})
	})
}

// The seeds are fixed, since a short run of random stories can miss a state.
func TestTheStoriesReachEveryState(t *testing.T) {
	reached := map[v1.State]bool{}
	stories := rapid.Custom(func(t *rapid.T) bool {
		anyLog(t, func(s *story, event *v1.Event, _ bool) {
			if s.apply(event); s.record() != nil {
				reached[s.status().State] = true
			}
		})
		return true
	})
	for seed := range 60 {
		stories.Example(seed)
	}
	require.Len(t, reached, len(v1.State_name)-1)
}

func checkAgainstSlots(t *rapid.T, record *Record) {
	status := record.Status()
	var current, ready, up int32
	for _, slot := range record.slots() {
		if slot.Uid != "" && !slot.State.GetGone() {
			current++
		}
		if slot.State.GetReady() && record.Active() {
			ready++
		}
		if slot.State.GetUp() {
			up++
		}
	}
	require.Equal(t, current, status.Current)
	require.Equal(t, ready, status.Ready)
	isUp := status.State == v1.State_STATE_UP
	require.Equal(t, record.Active() && up == status.Desired, isUp)
	require.Equal(t, isUp, status.Conditions[3].Status == "True")
	if status.State == v1.State_STATE_FAILED {
		require.NotNil(t, status.Diagnosis)
		require.NotNil(t, status.EndTime)
	}
	for i, attempt := range status.Attempts {
		present := i == len(status.Attempts)-1
		require.Equal(t, present && record.timed(), attempt.EndTime == nil)
		require.True(t, present || attempt.Diagnosis != nil && !IsExit(attempt.Diagnosis.Cause))
		require.Empty(t, attempt.GetDiagnosis().GetLogTail())
	}
	if !record.timed() {
		require.Nil(t, status.GetDiagnosis().GetGiveUpTime())
	}
}

func TestASnapshotIsOfOneMomentWhileEventsGoOn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		taken := map[*Snapshot][]byte{}
		anyLog(t, func(s *story, event *v1.Event, _ bool) {
			want, err := s.fleet.Encode()
			require.NoError(t, err)
			taken[s.fleet.Snapshot()] = want
			s.apply(event)
		})
		for snapshot, want := range taken {
			got, err := io.ReadAll(snapshot)
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	})
}
