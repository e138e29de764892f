package fold

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/podmuster/muster/gen/muster/v1"
)

func withFallbacks(names ...string) *story {
	s, launch := newStory(), launchOf(2, "Never")
	for _, name := range names {
		launch.Spec.Fallbacks = append(launch.Spec.Fallbacks, &v1.Fallback{Name: name})
	}
	launch.Spec.KeepOnFailure = true
	s.apply(s.launch(launch))
	return s.recordAll()
}

func (s *story) recordAll() *story {
	for rank := range s.status().Desired {
		s.apply(s.created(rank))
	}
	return s
}

func (s *story) attempts() (told []string) {
	for _, attempt := range s.status().Attempts {
		told = append(told, attempt.Name+" "+attempt.GetDiagnosis().GetCause().String())
	}
	return told
}

func TestFailoverStaysInitUntilAnOptionComesUp(t *testing.T) {
	s := withFallbacks("mirror", "spot")
	assert.False(t, s.apply(s.failover()), "nothing has been given up")
	late := s.observed(1, isReady)
	s.see(0, pulling("a", 2, notFound), isReady)
	assert.Equal(t, v1.State_STATE_INIT, s.status().State)
	assert.Equal(t, []int32{2, 0}, []int32{s.status().Current, s.status().Ready})
	assert.Equal(t, v1.RunReason_RUN_REASON_FALLBACK, s.record().Run().Next)

	s.see(0, gone(ended(evicted, s.now)))
	assert.EqualValues(t, 1, s.status().Current)
	assert.Equal(t, notFound.Cause, s.status().Diagnosis.Cause, "the release does not replace the cause")

	next := s.failover()
	require.True(t, s.apply(next))
	assert.Nil(t, s.status().Diagnosis)
	assert.Equal(t, v1.Stage_STAGE_CREATING, s.status().Stage)
	s.apply(s.refused(notFound))
	assert.False(t, s.apply(next), "a repeat must not skip the wait for this attempt's pods")
	s.apply(s.failover())

	assert.False(t, s.recordAll().apply(late))
	s.see(0, isReady, isReady)
	assert.Equal(t, v1.State_STATE_UP, s.status().State)
	assert.Equal(t, []string{"primary CAUSE_IMAGE_NOT_FOUND", "mirror CAUSE_IMAGE_NOT_FOUND", "spot CAUSE_UNSPECIFIED"}, s.attempts())
	assert.Equal(t, Run{Number: 2, Option: 2, Reason: v1.RunReason_RUN_REASON_FALLBACK, NamesSince: 2, Started: true}, s.record().Run())
}

func TestEachAttemptHasItsOwnClocksAndTheLastCauseLeads(t *testing.T) {
	s := withFallbacks("spot")
	s.see(0, pulling("a", 2, unreachable))
	require.True(t, s.apply(s.after(time.Minute).deadline(0, s.slot(0).UID, unreachable)))
	s.apply(s.failover())
	s.recordAll().see(0, pulling("a", 2, unreachable))
	assert.Equal(t, 90*time.Second, s.giveUpAfter())

	s.see(1, ended(evicted, s.now))
	assert.Equal(t, v1.State_STATE_FAILED, s.status().State)
	assert.Equal(t, evicted.Cause, s.status().Diagnosis.Cause)
	assert.Equal(t, []string{"primary CAUSE_IMAGE_NETWORK", "spot CAUSE_EVICTED"}, s.attempts())
	assert.False(t, s.record().Releasing(), "the last attempt's pods are kept")
}

func TestWhatFailsOver(t *testing.T) {
	timeOutIn := func(stage v1.Stage) func(*story) {
		return func(s *story) {
			s.see(0, in(stage, nil))
			s.apply(s.after(time.Hour).deadline(0, s.slot(0).UID, timedOut))
		}
	}
	for name, tc := range map[string]struct {
		happen func(*story)
		want   v1.State
	}{
		"an exit":       {func(s *story) { s.see(0, ended(exited, s.now)) }, v1.State_STATE_FAILED},
		"an OOM kill":   {func(s *story) { s.see(0, ended(oomKilled, s.now)) }, v1.State_STATE_FAILED},
		"a hung init":   {timeOutIn(v1.Stage_STAGE_INITIALIZING), v1.State_STATE_FAILED},
		"a hung setup":  {timeOutIn(v1.Stage_STAGE_SETUP), v1.State_STATE_FAILED},
		"a hung pull":   {timeOutIn(v1.Stage_STAGE_PULLING), v1.State_STATE_INIT},
		"an eviction":   {func(s *story) { s.see(0, ended(evicted, s.now)) }, v1.State_STATE_INIT},
		"loss after UP": {func(s *story) { s.see(0, isReady, isReady); s.see(0, ended(evicted, s.now)) }, v1.State_STATE_FAILED},
	} {
		s := withFallbacks("other")
		tc.happen(s)
		assert.Equal(t, tc.want, s.status().State, name)
		assert.Equal(t, tc.want == v1.State_STATE_INIT, s.apply(s.failover()), name)
	}
}

func TestAStopEndsAFailover(t *testing.T) {
	s := withFallbacks("other")
	s.see(0, pulling("a", 2, notFound))
	next := s.failover()
	s.apply(s.terminate())
	assert.False(t, s.apply(next))
	s.apply(s.released())
	assert.Equal(t, v1.State_STATE_TERMINATED, s.status().State)
	assert.Equal(t, []string{"primary CAUSE_IMAGE_NOT_FOUND"}, s.attempts())
}

func TestTheFirstDigestOfAnImageStands(t *testing.T) {
	s := started(1, "Always")
	s.apply(s.resolved(map[string]string{"a": "first"}))
	assert.False(t, s.apply(s.resolved(map[string]string{"a": "moved"})))
	s.apply(s.resolved(map[string]string{"a": "moved", "b": "new"}))
	assert.Equal(t, map[string]string{"a": "first", "b": "new"}, s.record().Plan(0).Digests)
}
