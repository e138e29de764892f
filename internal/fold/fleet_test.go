package fold

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/podmuster/muster/gen/muster/v1"
)

func summary(status *v1.Cluster) string {
	return fmt.Sprintf("%s %s %d/%d/%d %s", status.State, status.Stage, status.Ready, status.Current, status.Desired, status.GetDiagnosis().GetCause())
}

func reasons(status *v1.Cluster) []string {
	var all []string
	for _, condition := range status.Conditions {
		all = append(all, condition.Type+"="+condition.Status+":"+condition.Reason)
	}
	return all
}

func TestUpOnlyWhenEveryPodIs(t *testing.T) {
	s := started(2, "Never")
	assert.Equal(t, "STATE_INIT STAGE_CREATING 0/2/2 CAUSE_UNSPECIFIED", summary(s.status()))
	s.see(0, isReady, pulling("a", 2, nil))
	assert.Equal(t, "STATE_INIT STAGE_PULLING 1/2/2 CAUSE_UNSPECIFIED", summary(s.status()))
	assert.Equal(t, []string{"PodsCreated=True:PodsCreated", "Scheduled=True:Scheduled", "Initialized=False:Pulling", "Ready=False:Pulling"}, reasons(s.status()))

	revision := s.status().Revision
	require.True(t, s.see(1, pulling("b", 3, nil)))
	assert.Equal(t, revision, s.status().Revision, "nothing visible changed")

	s.see(1, isCompleted)
	assert.Equal(t, "STATE_UP STAGE_UNSPECIFIED 1/2/2 CAUSE_UNSPECIFIED", summary(s.status()))
	s.see(1, gone(isCompleted))
	assert.Equal(t, v1.State_STATE_UP, s.status().State, "a completed pod may be deleted")
	s.see(0, isCompleted)
	assert.Equal(t, "STATE_SUCCEEDED STAGE_UNSPECIFIED 0/1/2 CAUSE_UNSPECIFIED", summary(s.status()))
	assert.False(t, s.record().Releasing())
	s.apply(s.released())
	assert.Equal(t, "STATE_SUCCEEDED STAGE_UNSPECIFIED 0/0/2 CAUSE_UNSPECIFIED", summary(s.status()))
}

func TestPermanentProblemFailsAtOnceAndTheEvidenceStays(t *testing.T) {
	s := started(2, "Always")
	s.see(0, isReady, pulling("a", 2, notFound))
	assert.Equal(t, "STATE_FAILED STAGE_PULLING 0/2/2 CAUSE_IMAGE_NOT_FOUND", summary(s.status()))
	assert.True(t, s.record().Releasing())
	conditions := reasons(s.status())
	assert.Equal(t, []string{"PodsCreated=True:PodsCreated", "Scheduled=True:Scheduled", "Initialized=False:ImageNotFound", "Ready=False:ImageNotFound"}, conditions)

	s.see(0, gone(ended(oomKilled, s.now.Add(-time.Minute))))
	s.apply(s.released())
	assert.Equal(t, "STATE_FAILED STAGE_PULLING 0/0/2 CAUSE_IMAGE_NOT_FOUND", summary(s.status()))
	assert.Equal(t, conditions, reasons(s.status()))
	s.apply(s.terminate())
	assert.Equal(t, "STATE_TERMINATED STAGE_PULLING 0/0/2 CAUSE_IMAGE_NOT_FOUND", summary(s.status()))
	assert.Empty(t, WithoutLogTail(s.status()).Diagnosis.LogTail)
	assert.Equal(t, "output", s.status().Diagnosis.LogTail)
}

func TestLossOutranksPeersExits(t *testing.T) {
	deleted := problemOf(v1.Cause_CAUSE_POD_DELETED, v1.Class_CLASS_PERMANENT)
	t.Run("together", func(t *testing.T) {
		s := started(2, "Never")
		s.see(0, ended(exited, s.now), ended(oomKilled, s.now))
		assert.Equal(t, v1.Cause_CAUSE_OOM_KILLED, s.status().Diagnosis.Cause)
	})
	for name, c := range map[string]struct {
		late *v1.PodState
		want v1.Cause
	}{
		"reported late":         {ended(oomKilled, dawn.Add(-time.Second)), v1.Cause_CAUSE_OOM_KILLED},
		"during the release":    {ended(oomKilled, dawn), v1.Cause_CAUSE_CONTAINER_FAILED},
		"our delete, with skew": {gone(ended(deleted, dawn.Add(-time.Minute))), v1.Cause_CAUSE_CONTAINER_FAILED},
	} {
		t.Run(name, func(t *testing.T) {
			s := started(2, "Never")
			s.see(0, ended(exited, s.now))
			s.see(1, c.late)
			assert.Equal(t, c.want, s.status().Diagnosis.Cause)
		})
	}
}

func TestLostPodsAreReplacedWithBackOff(t *testing.T) {
	s := started(1, "Always")
	s.see(0, isReady)
	var delays []time.Duration
	for _, upFor := range []time.Duration{1, 1, 1, 1, stableUptime, 1} {
		s.after(upFor).see(0, ended(evicted, s.now))
		assert.Equal(t, "STATE_DEGRADED STAGE_CREATING 0/0/1 CAUSE_EVICTED", summary(s.status()))
		assert.Zero(t, s.giveUpAfter())
		delays = append(delays, s.slot(0).ReplaceTime.Sub(s.now))
		s.apply(s.created(0))
		s.see(0, pulling("a", 2, nil))
		assert.Equal(t, v1.Cause_CAUSE_EVICTED, s.status().Diagnosis.Cause, "the cause stays until the replacement is up")
		s.see(0, isReady)
		assert.Equal(t, "STATE_UP STAGE_UNSPECIFIED 1/1/1 CAUSE_UNSPECIFIED", summary(s.status()))
	}
	assert.Equal(t, []time.Duration{0, 5 * time.Second, 10 * time.Second, 20 * time.Second, 0, 5 * time.Second}, delays)
}

func TestNothingGivesUpOnceUp(t *testing.T) {
	s := started(1, "Always")
	s.see(0, isReady)
	s.see(0, pulling("a", 2, notFound))
	s.apply(s.refused(problemOf(v1.Cause_CAUSE_ADMISSION_DENIED, v1.Class_CLASS_PERMANENT)))
	assert.False(t, s.after(24*time.Hour).apply(s.deadline(0, s.slot(0).UID, timedOut)))
	assert.Equal(t, v1.State_STATE_DEGRADED, s.status().State)
}

func TestRepeatedLossEndsALaunch(t *testing.T) {
	s := started(1, "Always")
	s.see(0, ended(evicted, s.now))
	s.apply(s.created(0))
	s.after(4*time.Minute).see(0, ended(evicted, s.now))
	assert.Equal(t, v1.State_STATE_INIT, s.status().State)
	s.apply(s.created(0))
	s.after(time.Minute).see(0, ended(evicted, s.now))
	assert.Equal(t, v1.State_STATE_FAILED, s.status().State)
}

func TestRollbackHoldsNoPodsAndKeepsTheClock(t *testing.T) {
	s := newStory()
	s.apply(s.launch(launchOf(2, "Never")))
	s.apply(s.refused(quotaFull))
	s.after(time.Minute).apply(s.created(0))
	late, death := s.created(1), s.observed(0, gone(ended(exited, s.now)))
	require.True(t, s.apply(s.rollback()))
	assert.False(t, s.apply(late))
	assert.False(t, s.apply(death), "a rollback is not pod loss")
	assert.Equal(t, "STATE_INIT STAGE_CREATING 0/0/2 CAUSE_QUOTA_EXCEEDED", summary(s.status()))
	assert.Equal(t, "PodsCreated=False:QuotaExceeded", reasons(s.status())[0])
	assert.Equal(t, 10*time.Minute, s.giveUpAfter())

	s.apply(s.created(0))
	s.apply(s.created(1))
	assert.Nil(t, s.status().Diagnosis)
	assert.False(t, s.apply(s.rollback()), "a whole gang may be running")
}

func TestNamesAndRequestIDs(t *testing.T) {
	withID := func(pods int32, id string) *v1.Launch {
		launch := launchOf(pods, "Never")
		launch.RequestId = id
		return launch
	}
	s := newStory()
	verdict := func(launch *v1.Launch) Verdict {
		verdict, _ := s.fleet.Admit(testKey, launch)
		return verdict
	}
	first := s.launch(withID(1, "a"))
	s.apply(first)
	assert.Equal(t, Answered, verdict(withID(1, "")))
	assert.Equal(t, Taken, verdict(withID(2, "")))
	assert.Equal(t, RequestReused, verdict(withID(2, "a")))
	s.apply(s.launch(withID(1, "b")))
	loser := s.launch(withID(2, ""))

	s.apply(s.terminate())
	assert.Equal(t, Taken, verdict(withID(1, "")))
	s.apply(s.released())
	assert.False(t, s.apply(loser), "it was decided while the name was taken")
	require.True(t, s.apply(s.launch(withID(1, "c"))))
	for _, id := range []string{"a", "b"} {
		verdict, holder := s.fleet.Admit(testKey, withID(1, id))
		assert.Equal(t, Answered, verdict)
		assert.Equal(t, first.ClusterUid, holder.UID())
	}
}

func TestExpiryForgetsAClusterForGood(t *testing.T) {
	s := newStory()
	var launches []*v1.Event
	for range 2 {
		launches = append(launches, s.launch(launchOf(1, "Never")))
		s.apply(launches[len(launches)-1])
		s.apply(s.terminate())
		assert.False(t, s.apply(s.expired()), "its pods may still exist")
		s.apply(s.released())
	}
	require.True(t, s.apply(s.expired()))
	assert.Nil(t, s.record(), "the first launch must not show again")
	assert.Empty(t, s.fleet.byUID)
	for _, launch := range launches {
		assert.False(t, s.apply(launch))
	}
	assert.True(t, s.apply(s.launch(launchOf(1, "Never"))))
}

func TestStoppingSaysWhatHoldsItUp(t *testing.T) {
	s := started(1, "Never")
	s.see(0, pulling("a", 1, unreachable))
	s.apply(s.terminate())
	assert.Equal(t, "STATE_TERMINATING STAGE_UNSPECIFIED 0/1/1 CAUSE_UNSPECIFIED", summary(s.status()))
	s.apply(s.refused(problemOf(v1.Cause_CAUSE_ADMISSION_DENIED, v1.Class_CLASS_PERMANENT)))
	assert.Equal(t, "STATE_TERMINATING STAGE_UNSPECIFIED 0/1/1 CAUSE_ADMISSION_DENIED", summary(s.status()))
	s.apply(s.released())
	assert.Equal(t, "STATE_TERMINATED STAGE_UNSPECIFIED 0/0/1 CAUSE_UNSPECIFIED", summary(s.status()))
}

func TestMalformedEventsOnlyAdvanceTheSequence(t *testing.T) {
	s := started(1, "Never")
	before := s.status()
	for _, event := range []*v1.Event{
		nil, {}, s.event(func(*v1.Event) {}), s.observed(7, isReady), s.observed(-1, isReady), s.observed(0, nil),
		s.observed(0, &v1.PodState{Ended: true}), s.deadline(9, "x", timedOut), s.released(),
	} {
		sequence := s.fleet.Sequence()
		assert.False(t, s.apply(event), "%v", event)
		assert.Equal(t, sequence+1, s.fleet.Sequence())
	}
	assert.Same(t, before, s.status())
	empty := newStory()
	assert.False(t, empty.apply(empty.launch(launchOf(0, "Never"))))
	assert.False(t, empty.apply(empty.launch(launchOf(1<<30, "Never"))))
}

func BenchmarkObservation(b *testing.B) {
	for _, pods := range []int32{10, 2000} {
		b.Run(fmt.Sprint(pods, " pods"), func(b *testing.B) {
			s := started(pods, "Always")
			states := []*v1.PodState{isReady, in(v1.Stage_STAGE_SETUP, crashLoop)}
			for i := int32(0); b.Loop(); i++ {
				s.see(i%pods, states[i/pods%2])
			}
		})
	}
}
