package render

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

func TestProgress(t *testing.T) {
	start := time.Date(2026, 1, 15, 10, 0, 0, 0, time.UTC)
	problem := func(pod string) *musterv1.Diagnosis {
		return &musterv1.Diagnosis{
			Cause: musterv1.Cause_CAUSE_IMAGE_NETWORK, Class: musterv1.Class_CLASS_BLOCKED, Pod: pod,
			Message: "connection refused", Hint: "Check the proxy.", GiveUpTime: timestamppb.New(start.Add(33 * time.Second)),
		}
	}
	up := train(8, musterv1.State_STATE_UP)

	var (
		out strings.Builder
		now time.Time
	)
	view := &progress{w: &out, now: func() time.Time { return now }}
	for _, step := range []struct {
		at      time.Duration
		cluster *musterv1.Cluster
	}{
		{0, starting(1, musterv1.Stage_STAGE_CREATING, nil)},
		{500 * time.Millisecond, starting(2, musterv1.Stage_STAGE_PULLING, nil)},
		{3 * time.Second, starting(3, musterv1.Stage_STAGE_PULLING, problem("train-worker-0"))},
		{4 * time.Second, starting(4, musterv1.Stage_STAGE_PULLING, problem("train-worker-1"))},
		{16 * time.Second, starting(5, musterv1.Stage_STAGE_PULLING, nil)},
		{20 * time.Second, starting(6, musterv1.Stage_STAGE_INITIALIZING, nil)},
		{90 * time.Second, starting(7, musterv1.Stage_STAGE_PULLING, nil)},
		{95 * time.Second, up},
	} {
		now = start.Add(step.at)
		assert.Equal(t, step.cluster == up, view.update(step.cluster))
	}
	view.conclude(up, &musterv1.Progress{Elapsed: durationpb.New(95 * time.Second), StageTimes: []*musterv1.StageTime{
		spent(musterv1.Stage_STAGE_CREATING, 0.5), spent(musterv1.Stage_STAGE_PULLING, 24.5), spent(musterv1.Stage_STAGE_INITIALIZING, 70),
	}})

	assert.Equal(t, `   0.0s  CREATING      0/2 ready
   0.5s  PULLING       0/2 ready
   3.0s  Problem: IMAGE_NETWORK (blocked)
         Where:     pod train-worker-0
         Message:   connection refused
         Gives up:  at the first failed retry after 2026-01-15T10:00:33Z (in 30s)
         Hint:      Check the proxy.
  16.0s  Cleared: IMAGE_NETWORK
  20.0s  INITIALIZING  0/2 ready
  1m30s  PULLING       0/2 ready
Cluster ml/train is UP, 2/2 ready, after 1m35s (creating 0.5s, pulling 24.5s, initializing 1m10s).
`, out.String())
}

func spent(stage musterv1.Stage, seconds float64) *musterv1.StageTime {
	return &musterv1.StageTime{Stage: stage, Duration: durationpb.New(time.Duration(seconds * float64(time.Second)))}
}

func TestASilentLaunchSaysWhatItIsDoingEverMoreSeldom(t *testing.T) {
	var out strings.Builder
	now := time.Unix(1, 0)
	view := &progress{w: &out, now: func() time.Time { return now }}
	view.update(starting(1, musterv1.Stage_STAGE_SETUP, nil))
	for second := 1; second <= 80; second++ {
		now = now.Add(time.Second)
		report := &musterv1.Progress{Summary: "0 of 2 ready", Activity: &musterv1.Activity{Description: "a is waiting", Line: "step\x1b[2J"}}
		if second >= 35 {
			report.Slow = &musterv1.Slow{Stage: musterv1.Stage_STAGE_SETUP, Spent: durationpb.New(35 * time.Second), Usual: durationpb.New(time.Second)}
		}
		view.report(report)
	}
	const doing = "         Slowest:   a is waiting\n         Output:    step\\x1b[2J\n"
	assert.Equal(t, "   0.0s  SETUP         0/2 ready\n"+
		"  10.0s  Waiting: 0 of 2 ready\n"+doing+"  30.0s  Waiting: 0 of 2 ready\n"+doing+
		"  35.0s  Slow: SETUP has taken 35.0s, and usually takes 1.0s\n"+doing+"  1m15s  Waiting: 0 of 2 ready\n"+doing, out.String())
}

func train(revision uint64, state musterv1.State) *musterv1.Cluster {
	c := &musterv1.Cluster{Namespace: "ml", Name: "train", Uid: "u1", Revision: revision, State: state, Desired: 2}
	if state == musterv1.State_STATE_UP {
		c.Ready = 2
	}
	return c
}

func starting(revision uint64, stage musterv1.Stage, d *musterv1.Diagnosis) *musterv1.Cluster {
	c := train(revision, musterv1.State_STATE_INIT)
	c.Stage, c.Diagnosis = stage, d
	return c
}
