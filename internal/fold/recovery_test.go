package fold

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/podmuster/muster/gen/muster/v1"
)

func lostOn(node string) *v1.PodState {
	state := ended(&v1.Diagnosis{Cause: v1.Cause_CAUSE_NODE_LOST, Class: v1.Class_CLASS_PERMANENT, Node: node}, dawn)
	state.Node, state.UnreachableTime = node, timestamppb.New(dawn)
	return state
}

func (s *story) limit(which v1.Limit, diagnosis *v1.Diagnosis) *v1.Event {
	return s.event(func(e *v1.Event) {
		e.Kind = &v1.Event_Deadline{Deadline: &v1.Deadline{Limit: which, Diagnosis: diagnosis}}
	})
}

func (s *story) reachable(node string) *v1.Event {
	return s.event(func(e *v1.Event) { e.Kind = &v1.Event_Reachable{Reachable: &v1.Reachable{Nodes: []string{node}}} })
}

// recovering returns a story in which a gang of two has been recorded.
func recovering(losses, errors int32, edits ...func(*v1.Launch)) *story {
	s, launch := newStory(), launchOf(2, "Never")
	launch.Spec.Recovery = &v1.Recovery{RestartsOnLoss: losses, RestartsOnError: errors}
	for _, edit := range edits {
		edit(launch)
	}
	s.apply(s.latestRules(s.launch(launch)))
	return s.again()
}

// again begins the next run, if one is due, and records its pods.
func (s *story) again() *story {
	s.apply(s.failover())
	for rank := range s.status().Desired {
		s.apply(s.created(rank))
	}
	return s
}

func (s *story) up() *story {
	s.see(0, isReady, isReady)
	return s
}

func TestLossesAndErrorsHaveTheirOwnBudgets(t *testing.T) {
	s := recovering(2, 1)
	for i, failure := range []*v1.Diagnosis{evicted, exited, evicted} {
		s.up().see(1, ended(failure, s.now))
		status := s.status()
		require.Equal(t, []any{v1.State_STATE_DEGRADED, int32(i + 1), failure.Cause}, []any{status.State, status.Restarts, status.LastRestart.Cause})
		assert.Empty(t, WithoutLogTail(status).LastRestart.LogTail)
		assert.Equal(t, failure.Cause, s.again().status().Diagnosis.Cause, "until it is up again")
		assert.Nil(t, s.up().status().Diagnosis)
	}
	s.see(0, ended(exited, s.now))
	assert.Equal(t, []any{v1.State_STATE_FAILED, int32(3), exited.Cause}, []any{s.status().State, s.status().Restarts, s.status().Diagnosis.Cause})
}

func TestBeforeTheFirstUpOnlyALossRestarts(t *testing.T) {
	s := recovering(1, 1)
	s.see(0, ended(evicted, s.now))
	assert.Equal(t, []any{v1.State_STATE_INIT, int32(1)}, []any{s.status().State, s.status().Restarts})
	s.again().see(0, ended(exited, s.now))
	assert.Equal(t, v1.State_STATE_FAILED, s.status().State)
}

func TestRestartsBackOffUntilARunHasBeenStable(t *testing.T) {
	s := recovering(99, 0)
	delay := func(upFor time.Duration) time.Duration {
		s.up().after(upFor).see(0, ended(evicted, s.now))
		defer s.again()
		return s.record().Plan(0).NextRunTime.Sub(s.now)
	}
	for _, seconds := range []int{0, 5, 10, 20, 40, 80, 160, 300, 300} {
		assert.Equal(t, time.Duration(seconds)*time.Second, delay(time.Minute))
	}
	assert.Zero(t, delay(stableUptime))
}

func TestARestartHasItsTimeoutsAndFallbacksAfresh(t *testing.T) {
	s := recovering(1, 0, func(launch *v1.Launch) { launch.Spec.Fallbacks = []*v1.Fallback{{Name: "on-demand"}} })
	noNode := func() {
		s.see(0, in(v1.Stage_STAGE_SCHEDULING, noRoom))
		require.False(t, s.after(9*time.Minute).apply(s.deadline(0, s.slot(0).UID, noRoom)))
		require.True(t, s.after(time.Minute).apply(s.deadline(0, s.slot(0).UID, noRoom)))
	}
	noNode()
	assert.Equal(t, 1, s.again().up().record().Run().Option)
	elapsed := s.record().Progress(nil, s.now).Elapsed.AsDuration()

	s.see(0, ended(evicted, s.now))
	assert.Equal(t, 0, s.again().record().Run().Option)
	history, _ := s.record().History()
	assert.Equal(t, "on-demand", history[len(history)-2].Attempt)
	noNode()
	assert.Equal(t, v1.State_STATE_DEGRADED, s.status().State)
	assert.Equal(t, 1, s.again().record().Run().Option)
	noNode()
	assert.Equal(t, v1.State_STATE_FAILED, s.status().State)
	assert.Equal(t, elapsed, s.record().Progress(nil, s.now).Elapsed.AsDuration(), "the time of the launch stays")
}

func TestAGPUFaultIsALossAndLeadsOverItsPeers(t *testing.T) {
	fault := proto.CloneOf(exited)
	fault.Signature, fault.Node = "gpu-fault", "bad"
	s := recovering(2, 0).up()
	s.see(0, ended(exited, s.now), ended(fault, s.now))
	s.again().up().see(0, lostOn("gone"))
	plan := s.record().Plan(0)
	assert.Equal(t, [][]string{{"bad"}, {"gone"}}, [][]string{plan.FaultyNodes, plan.LostNodes})
}

func TestAbandonedPodsAreShownUntilTheirNodesReport(t *testing.T) {
	s := recovering(1, 0).up()
	lost := s.slot(1).UID
	s.see(0, lostOn("a"), lostOn("b"))
	assert.True(t, s.record().Plan(0).Abandoned[lost])
	assert.Equal(t, "Pod train-w-1 may still be running on node b, which has not confirmed that it stopped, and so may 1 other pod.", s.again().up().status().Abandoned.Message)
	s.apply(s.terminate())
	s.apply(s.released())
	s.apply(s.reachable("b"))
	assert.Equal(t, "a", s.status().Abandoned.Node)
	s.apply(s.reachable("a"))
	assert.Nil(t, s.status().Abandoned)
}

func TestTheTimeoutsAfterUp(t *testing.T) {
	limited := func(launch *v1.Launch) {
		launch.Timeouts.Run, launch.Timeouts.Degraded, launch.Timeouts.Silence = durationpb.New(time.Hour), durationpb.New(10*time.Minute), durationpb.New(time.Minute)
		launch.Spec.KeepOnFailure = true
	}
	t.Run("run counts from the first UP, through restarts", func(t *testing.T) {
		s := recovering(9, 9, limited).after(time.Hour)
		assert.False(t, s.apply(s.limit(v1.Limit_LIMIT_RUN, timedOut)))
		s.up().after(59*time.Minute).see(0, ended(evicted, s.now))
		assert.False(t, s.apply(s.limit(v1.Limit_LIMIT_RUN, timedOut)))
		s.after(time.Minute).apply(s.limit(v1.Limit_LIMIT_RUN, timedOut))
		assert.Equal(t, v1.State_STATE_FAILED, s.status().State)
		assert.True(t, s.record().Releasing(), "half of a run is not worth keeping")
	})
	t.Run("degraded must be unbroken", func(t *testing.T) {
		s := recovering(9, 9, limited).up()
		s.see(0, in(v1.Stage_STAGE_SETUP, nil))
		s.after(9*time.Minute).up().see(0, ended(evicted, s.now))
		assert.False(t, s.after(9*time.Minute).again().apply(s.limit(v1.Limit_LIMIT_DEGRADED, evicted)))
		s.after(time.Minute).apply(s.limit(v1.Limit_LIMIT_DEGRADED, evicted))
		assert.Equal(t, v1.State_STATE_FAILED, s.status().State)
	})
	t.Run("silence is an error", func(t *testing.T) {
		s, silent := recovering(9, 1, limited), problemOf(v1.Cause_CAUSE_SILENT, v1.Class_CLASS_STALLED)
		for _, want := range []v1.State{v1.State_STATE_DEGRADED, v1.State_STATE_FAILED} {
			assert.False(t, s.again().up().after(59*time.Second).apply(s.limit(v1.Limit_LIMIT_SILENCE, silent)))
			s.after(time.Second).apply(s.limit(v1.Limit_LIMIT_SILENCE, silent))
			assert.Equal(t, want, s.status().State)
		}
	})
}

func TestAClusterThatCanNeverRecoverEnds(t *testing.T) {
	denied := problemOf(v1.Cause_CAUSE_ADMISSION_DENIED, v1.Class_CLASS_PERMANENT)
	for name, tc := range map[string]struct {
		loss, refusal *v1.Diagnosis
		want          v1.State
	}{
		"a pod past its deadline":          {problemOf(v1.Cause_CAUSE_DEADLINE_EXCEEDED, v1.Class_CLASS_TRANSIENT), nil, v1.State_STATE_FAILED},
		"a replacement that is denied":     {evicted, denied, v1.State_STATE_FAILED},
		"a namespace that is gone":         {evicted, problemOf(v1.Cause_CAUSE_NAMESPACE_UNAVAILABLE, v1.Class_CLASS_BLOCKED), v1.State_STATE_FAILED},
		"a replacement that lacks quota":   {evicted, quotaFull, v1.State_STATE_DEGRADED},
		"a denial while every pod is well": {nil, denied, v1.State_STATE_UP},
	} {
		for _, rules := range []uint32{2, FoldVersion} {
			s := newStory()
			launch := s.launch(launchOf(2, "Always"))
			launch.FoldVersion = rules
			s.apply(launch)
			s.again().up().see(0, ended(tc.loss, s.now))
			s.apply(s.refused(tc.refusal))
			if want := tc.want; rules == 2 && want == v1.State_STATE_FAILED {
				assert.Equal(t, v1.State_STATE_DEGRADED, s.status().State, "%s, by the old rules", name)
			} else {
				assert.Equal(t, want, s.status().State, name)
			}
		}
	}
}

func TestEndsWith(t *testing.T) {
	headAndWorkers := func(launch *v1.Launch) {
		head := proto.CloneOf(launch.Spec.Groups[0])
		head.Name = "head"
		launch.Spec.Groups, launch.Spec.EndsWith = []*v1.Group{head, launch.Spec.Groups[0]}, []string{"head"}
	}
	s := recovering(1, 0, headAndWorkers)
	s.see(0, isCompleted, ended(evicted, s.now))
	s.again().see(0, isCompleted, isReady, isCompleted, isReady)
	assert.Equal(t, v1.State_STATE_UP, s.status().State)
	s.see(1, isCompleted, isCompleted, ended(exited, s.now))
	assert.Equal(t, v1.State_STATE_SUCCEEDED, s.status().State, "a worker that crashes as the head goes")
	assert.Nil(t, s.status().Diagnosis)
}

func TestTheHistoryOfRunsIsBounded(t *testing.T) {
	s := recovering(99, 0)
	for range 30 {
		s.after(time.Minute).up().after(3*time.Minute).see(0, ended(evicted, s.now))
		s.again()
	}
	runs := s.record().Runs(s.now)
	assert.Equal(t, []any{20, uint32(11), 90 * time.Minute, 2 * time.Hour}, []any{len(runs.Runs), runs.Omitted, runs.Up.AsDuration(), runs.Life.AsDuration()})
	at := func(minutes int) *timestamppb.Timestamp {
		return timestamppb.New(dawn.Add(time.Duration(minutes) * time.Minute))
	}
	assert.True(t, proto.Equal(&v1.Run{
		Number: 1, Reason: v1.RunReason_RUN_REASON_RESTART, StartTime: at(4), UpTime: at(5), EndTime: at(8), Cause: evicted.Cause, Message: evicted.Message,
	}, runs.Runs[1]), runs.Runs[1])
	assert.EqualValues(t, 30, runs.Runs[19].Number)
}
