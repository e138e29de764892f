package fold

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	v1 "github.com/podmuster/muster/gen/muster/v1"
)

func startedTogether(pods int32, policy string) *story {
	s, launch := newStory(), launchOf(pods, policy)
	launch.Spec.StartTogether = true
	s.apply(s.launch(launch))
	for rank := range pods {
		s.apply(s.created(rank))
	}
	return s
}

func arrived() *v1.PodState {
	return &v1.PodState{Stage: v1.Stage_STAGE_WAITING_FOR_PEERS, Initialized: true}
}

func (s *story) summary() string { return s.record().Copy().Progress(nil, s.now).GetSummary() }

func TestPodsGoOnOnceTheLastHasArrived(t *testing.T) {
	s := startedTogether(3, "Never")
	s.see(0, arrived(), in(v1.Stage_STAGE_PULLING, nil), in(v1.Stage_STAGE_SETUP, nil))
	assert.Equal(t, "0 of 3 ready; 1 waiting for peers, the slowest of which is "+s.slot(1).Name, s.summary())

	s.see(1, arrived())
	assert.Equal(t, "0 of 3 ready; 2 waiting for peers, the slowest of which is "+s.slot(2).Name, s.summary())
	assert.False(t, s.record().Run().PeersReady)

	s.see(2, arrived())
	assert.True(t, s.record().Run().PeersReady)
	assert.Equal(t, "0 of 3 ready", s.summary())
}

func TestAPodThatIsLostWhileItWaitsMustArriveAgain(t *testing.T) {
	s := startedTogether(2, "Always")
	s.see(0, arrived())
	s.see(0, ended(problemOf(v1.Cause_CAUSE_EVICTED, v1.Class_CLASS_TRANSIENT), s.now))
	s.see(1, arrived())
	assert.False(t, s.record().Run().PeersReady)

	s.apply(s.created(0))
	s.see(0, arrived())
	assert.True(t, s.record().Run().PeersReady)
}

func TestALossAfterTheStartHoldsNobodyBack(t *testing.T) {
	s := startedTogether(2, "Always")
	s.see(0, arrived(), arrived())
	s.see(0, ended(problemOf(v1.Cause_CAUSE_EVICTED, v1.Class_CLASS_TRANSIENT), s.now))
	assert.True(t, s.record().Run().PeersReady)
}

func TestWaitingForPeersUsesNoTimeout(t *testing.T) {
	s := startedTogether(2, "Never")
	s.see(0, in(v1.Stage_STAGE_SETUP, nil))
	s.after(time.Minute).see(0, arrived())
	assert.Zero(t, s.slot(0).StageWait)

	s.after(time.Hour).see(0, in(v1.Stage_STAGE_SETUP, nil))
	assert.Equal(t, 40*time.Minute, s.slot(0).StageWait.Until.Sub(s.now), "readiness has the whole of `setup`")
}
