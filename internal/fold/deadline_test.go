package fold

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/podmuster/muster/gen/muster/v1"
)

func TestOnlyRealProgressResetsAProblemsClock(t *testing.T) {
	s := started(1, "Always")
	s.see(0, pulling("a", 2, unreachable))
	assert.Equal(t, 30*time.Second, s.giveUpAfter())

	s.after(10*time.Second).see(0, pulling("a", 2, nil))
	assert.Nil(t, s.status().Diagnosis)
	s.after(10*time.Second).see(0, pulling("a", 2, unreachable))
	assert.Equal(t, 30*time.Second, s.giveUpAfter(), "a retry is no progress")

	s.see(0, pulling("b", 3, unreachable))
	assert.Equal(t, 50*time.Second, s.giveUpAfter())
}

func TestStageClocks(t *testing.T) {
	due := func(s *story) time.Duration { return s.slot(0).StageWait.Until.Sub(dawn) }
	s := started(1, "Never")
	assert.Zero(t, s.slot(0).StageWait, "our own gate has no timeout")

	gated := in(v1.Stage_STAGE_SCHEDULING, queued)
	gated.Step = "gated"
	s.see(0, gated)
	assert.Zero(t, s.slot(0).StageWait, "nor has a queue's")
	s.after(time.Hour).see(0, in(v1.Stage_STAGE_SCHEDULING, noRoom))
	assert.Equal(t, 70*time.Minute, s.giveUpAfter())

	scaling := in(v1.Stage_STAGE_SCHEDULING, noRoom)
	scaling.ScaleUpTime = timestamppb.New(s.after(5 * time.Minute).now)
	s.see(0, scaling)
	assert.Equal(t, 80*time.Minute, s.giveUpAfter())

	s.see(0, in(v1.Stage_STAGE_PREPARING, nil))
	assert.Equal(t, 70*time.Minute, due(s))
	s.see(0, pulling("a", 2, nil))
	s.after(15*time.Minute).see(0, pulling("b", 2, nil))
	assert.Equal(t, 100*time.Minute, due(s), "each image has its own clock")

	s.see(0, in(v1.Stage_STAGE_INITIALIZING, nil))
	s.after(10*time.Minute).see(0, pulling("c", 3, nil))
	s.after(15*time.Minute).see(0, in(v1.Stage_STAGE_INITIALIZING, nil))
	assert.Equal(t, 125*time.Minute, due(s), "init containers share a clock, which stops during a pull")
}

func TestTheFoldJudgesDeadlines(t *testing.T) {
	s := started(1, "Never")
	s.see(0, pulling("a", 2, nil))
	uid := s.slot(0).UID
	assert.False(t, s.after(19*time.Minute).apply(s.deadline(0, uid, timedOut)), "early")
	assert.False(t, s.after(time.Minute).apply(s.deadline(0, "other", timedOut)), "another pod")

	overtaken := s.deadline(0, uid, timedOut)
	s.see(0, pulling("a", 3, nil))
	assert.False(t, s.apply(overtaken), "the pod changed after the live look")

	require.True(t, s.apply(s.deadline(0, uid, timedOut)))
	assert.Equal(t, "STATE_FAILED STAGE_PULLING 0/1/1 CAUSE_STAGE_TIMEOUT", summary(s.status()))
	assert.Zero(t, s.giveUpAfter())
}

func TestWaitsWithoutLimit(t *testing.T) {
	s := newStory()
	launch := launchOf(1, "Never")
	launch.Timeouts.Blocked = durationpb.New(0)
	s.apply(s.launch(launch))
	s.apply(s.refused(apiDown))
	assert.False(t, s.after(24*time.Hour).apply(s.deadline(0, "", apiDown)))

	s.apply(s.created(0))
	secret := problemOf(v1.Cause_CAUSE_VOLUME_MOUNT_FAILED, v1.Class_CLASS_BLOCKED)
	s.see(0, in(v1.Stage_STAGE_PREPARING, secret))
	assert.False(t, s.after(24*time.Hour).apply(s.deadline(0, s.slot(0).UID, secret)))
}
