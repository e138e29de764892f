package fold

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/podmuster/muster/gen/muster/v1"
)

const (
	pullingStage = v1.Stage_STAGE_PULLING
	initStage    = v1.Stage_STAGE_INITIALIZING
	setupStage   = v1.Stage_STAGE_SETUP
)

func (s *story) progress() *v1.Progress {
	return s.record().Progress(s.fleet.Precedents(s.record()), s.now)
}

func (s *story) pods() []*v1.Pod { return slices.Collect(s.record().Pods(0, false, s.now)) }

func seconds(times []*v1.StageTime) map[v1.Stage]float64 {
	all := map[v1.Stage]float64{}
	for _, each := range times {
		all[each.Stage] = each.Duration.AsDuration().Seconds()
	}
	return all
}

// relaunch stops the last launch, if there is one, and starts a pod pulling.
func (s *story) relaunch(pods int32) *story {
	if s.record() != nil {
		s.apply(s.terminate())
		s.apply(s.released())
	}
	s.apply(s.launch(launchOf(pods, "Never")))
	s.recordAll().see(0, slices.Repeat([]*v1.PodState{pulling("a", 2, nil)}, int(pods))...)
	return s
}

func (s *story) comeUp(pull, setup time.Duration) {
	s.after(pull).see(0, in(setupStage, nil))
	s.after(setup).see(0, isReady)
}

func TestStageTimesOfTheClusterAndEachPod(t *testing.T) {
	s := started(2, "Always")
	s.after(time.Second).see(0, pulling("a", 2, nil), pulling("a", 2, nil))
	s.after(2*time.Second).see(0, in(setupStage, nil))
	s.after(8 * time.Second)
	assert.Equal(t, "train-w-1 is pulling a", s.progress().Activity.Description)
	s.see(0, isReady, in(setupStage, nil))
	s.after(3*time.Second).see(1, isReady)
	s.after(time.Hour).see(0, in(setupStage, nil))

	progress, pods := s.after(time.Hour).progress(), s.pods()
	assert.Equal(t, map[v1.Stage]float64{v1.Stage_STAGE_CREATING: 1, pullingStage: 10, setupStage: 3}, seconds(progress.StageTimes))
	assert.Equal(t, 14*time.Second, progress.Elapsed.AsDuration())
	assert.Contains(t, progress.Advice, "71% of its time pulling")
	assert.Equal(t, map[v1.Stage]float64{v1.Stage_STAGE_CREATING: 1, pullingStage: 2, setupStage: 8}, seconds(pods[0].StageTimes))
	assert.Equal(t, dawn.Add(11*time.Second), pods[1].Timeline[2].StartTime.AsTime())
}

func TestACrashLoopKeepsItsTimelineAndHistoryShort(t *testing.T) {
	s := started(1, "Always")
	for range 100 {
		s.see(0, pulling("a", 2, nil))
		s.after(time.Second).see(0, in(initStage, nil))
		s.after(2 * time.Second)
	}
	pod := s.pods()[0]
	assert.Len(t, pod.Timeline, 24)
	assert.Equal(t, map[v1.Stage]float64{pullingStage: 100, initStage: 200}, seconds(pod.StageTimes))
	history, _ := s.record().History()
	assert.Len(t, history, 3, "each stage is there once")

	for range 50 {
		s.see(0, isReady)
		s.see(0, in(setupStage, nil))
	}
	history, omitted := s.record().History()
	assert.Equal(t, []int{48, 103 - 48}, []int{len(history), int(omitted)})
	assert.Equal(t, v1.Stage_STAGE_CREATING, history[0].Stage)
	assert.Equal(t, s.status().Revision, history[47].Revision)
}

func TestTheEstimateIsTheMedianOfLikeLaunches(t *testing.T) {
	s := newStory().relaunch(1)
	assert.Nil(t, s.progress().Estimate, "there is no earlier launch")
	s.after(time.Hour)
	assert.Nil(t, s.relaunch(1).progress().Estimate, "that one never came up")
	s.comeUp(20*time.Second, 5*time.Second)
	assert.Nil(t, s.progress().Estimate)
	s.relaunch(1).comeUp(10*time.Second, 4*time.Second)
	s.relaunch(1).comeUp(30*time.Second, 60*time.Second)
	assert.Nil(t, s.relaunch(2).progress().Estimate, "it has another shape")

	estimate := s.relaunch(1).after(8 * time.Second).progress().Estimate
	assert.Equal(t, 17*time.Second, estimate.TimeLeft.AsDuration())
	assert.EqualValues(t, 3, estimate.Launches)
	assert.Equal(t, 5*time.Second, s.after(82*time.Second).progress().Estimate.TimeLeft.AsDuration())
	late := s.after(time.Second).progress()
	assert.Nil(t, late.Estimate)
	assert.Equal(t, []time.Duration{91 * time.Second, 20 * time.Second}, []time.Duration{late.Slow.Spent.AsDuration(), late.Slow.Usual.AsDuration()})
	assert.Equal(t, v1.State_STATE_INIT, s.status().State)

	s.apply(s.terminate())
	s.apply(s.released())
	s.apply(s.expired())
	assert.Nil(t, s.relaunch(1).progress().Estimate, "they have expired")
}

func TestPodsAreGroupedByCauseAndOutliveTheirRelease(t *testing.T) {
	s := started(100, "Never")
	s.see(0, slices.Repeat([]*v1.PodState{isReady}, 96)...)
	s.see(96, in(v1.Stage_STAGE_SCHEDULING, noRoom), pulling("a", 2, unreachable), pulling("a", 2, unreachable), in(setupStage, nil))
	assert.Equal(t, "96 of 100 ready; 2 cannot pull (IMAGE_NETWORK); 1 cannot be placed (SCHEDULING_INSUFFICIENT_RESOURCES)", s.progress().Summary)
	assert.Len(t, slices.Collect(s.record().Pods(97, true, s.now)), 3)

	require.True(t, s.apply(s.after(time.Hour).deadline(99, s.slot(99).UID, timedOut)))
	s.after(time.Minute).see(0, slices.Repeat([]*v1.PodState{gone(ended(evicted, s.now))}, 100)...)
	s.apply(s.released())
	assert.Equal(t, "0 of 100 ready; 2 cannot pull (IMAGE_NETWORK); 1 cannot be placed (SCHEDULING_INSUFFICIENT_RESOURCES); 1 ran out of time",
		s.progress().Summary)
	assert.Empty(t, s.progress().Problems[0].Diagnosis.LogTail)
	pods := s.pods()
	require.Len(t, pods, PodsKept)
	last := pods[PodsKept-1]
	assert.Equal(t, []any{int32(99), true, "output"}, []any{last.Rank, last.Gone, last.Diagnosis.LogTail})
	assert.Equal(t, map[v1.Stage]float64{setupStage: 3600}, seconds(last.StageTimes))
	assert.Nil(t, pods[0].Diagnosis, "its release is no problem of its own")
}

func TestAFallbackHasItsOwnResourcesAndAddsToTheTimes(t *testing.T) {
	s := withFallbacks("mirror")
	s.see(0, pulling("a", 2, nil), pulling("a", 2, nil))
	s.after(5*time.Second).see(0, pulling("a", 2, notFound))
	s.apply(s.after(2 * time.Second).failover())
	assert.Equal(t, map[string]string{"cpu": "2"}, s.status().Resources)
	assert.Equal(t, map[v1.Stage]float64{v1.Stage_STAGE_CREATING: 3, pullingStage: 5}, seconds(s.after(time.Second).progress().StageTimes))
	history, _ := s.record().History()
	assert.Equal(t, []string{"primary", notFound.Message, "mirror"}, []string{history[2].Attempt, history[2].Message, history[3].Attempt})
}
