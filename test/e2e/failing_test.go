package e2e

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/muster"
	"github.com/podmuster/muster/test/harness/node"
)

const (
	permanent = musterv1.Class_CLASS_PERMANENT
	blocked   = musterv1.Class_CLASS_BLOCKED
	transient = musterv1.Class_CLASS_TRANSIENT
	waiting   = musterv1.Class_CLASS_WAITING
	stalled   = musterv1.Class_CLASS_STALLED
)

func TestImageThatCannotBePulled(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		image, timeouts string
		cause           musterv1.Cause
		class           musterv1.Class
		says, hint      string
	}{
		"missing":        {"REGISTRY/busybox:no-such-tag", "", musterv1.Cause_CAUSE_IMAGE_NOT_FOUND, permanent, "no-such-tag", "tag"},
		"private":        {"REGISTRY/private", "", musterv1.Cause_CAUSE_IMAGE_AUTH, permanent, "401", "imagePullSecrets"},
		"invalid name":   {"REGISTRY/Upper", "", musterv1.Cause_CAUSE_IMAGE_INVALID_NAME, permanent, "Upper", ""},
		"wrong platform": {"REGISTRY/wrongplatform", "", musterv1.Cause_CAUSE_IMAGE_WRONG_PLATFORM, permanent, "platform", "platform"},
		"refused":        {node.RefusedImage(), "blocked: 2s", musterv1.Cause_CAUSE_IMAGE_NETWORK, blocked, "connection refused", "proxy"},
		"rate limited":   {"REGISTRY/limited", "transient: 12s", musterv1.Cause_CAUSE_IMAGE_RATE_LIMITED, transient, "429", "mirror"},
		// The kubelet ignores a delete while a pull hangs, so only force releases this one.
		"hung": {"REGISTRY/hang/NAMESPACE", "pull: 3s", musterv1.Cause_CAUSE_STAGE_TIMEOUT, stalled, "/hang/", "timeouts.pull"},
	} {
		t.Run(name, func(t *testing.T) {
			u := muster.NewUser(t)
			c := u.Launch("pull", "timeouts: {"+tc.timeouts+"}", muster.Group{Container: fmt.Sprintf("image: %q", tc.image)})
			diagnosis := c.AwaitFailure(tc.cause)
			assert.Equal(t, tc.class, diagnosis.GetClass())
			assert.Equal(t, "pull-worker-0", diagnosis.GetPod())
			assert.NotEmpty(t, diagnosis.GetNode())
			assert.Contains(t, diagnosis.GetMessage(), tc.says)
			assert.Contains(t, diagnosis.GetHint(), tc.hint)
			assert.Equal(t, []musterv1.State{muster.Init, muster.Failed}, c.States())
		})
	}
}

func TestContainerThatFails(t *testing.T) {
	t.Parallel()
	initContainers := func(script string) string {
		return fmt.Sprintf(`initContainers: [{name: fine, image: REGISTRY/busybox, command: ["true"]},
			{name: download, image: REGISTRY/busybox, command: [sh, -c, %q]}]`, script)
	}
	for name, tc := range map[string]struct {
		timeouts  string
		group     muster.Group
		cause     musterv1.Cause
		class     musterv1.Class
		container string
		exitCode  int32
		hint      string
	}{
		"init": {
			"", muster.Group{Pod: initContainers("echo last words: could not resolve host; exit 10")},
			musterv1.Cause_CAUSE_INIT_FAILED, permanent, "download", 10, "spec.proxy",
		},
		"setup": {
			"", muster.Group{Setup: "echo last words >&2; exit 7", Run: "echo ran"},
			musterv1.Cause_CAUSE_SETUP_FAILED, permanent, "main", 7, "",
		},
		"run": {
			"", muster.Group{Setup: "true", Run: "echo last words; exit 9"},
			musterv1.Cause_CAUSE_CONTAINER_FAILED, permanent, "main", 9, "",
		},
		"crash loop": {
			"blocked: 4s", muster.Group{Setup: "echo last words; exit 5", Pod: "restartPolicy: Always"},
			musterv1.Cause_CAUSE_SETUP_FAILED, blocked, "main", 5, "",
		},
		// Long enough for a busy kubelet to start the healthy head, whose clock runs too.
		"hung setup": {
			"setup: 30s", muster.Group{Setup: "echo last words; sleep 1d"},
			musterv1.Cause_CAUSE_STAGE_TIMEOUT, stalled, "main", 0, "timeouts.setup",
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := muster.NewUser(t)
			// The head is healthy, and its death in the release must not replace the cause.
			c := u.Launch("broken", "timeouts: {"+tc.timeouts+"}", muster.Group{Name: "head", Container: "command: [sleep, 1d]"}, tc.group)
			diagnosis := c.AwaitFailure(tc.cause)
			assert.Equal(t, tc.class, diagnosis.GetClass())
			assert.Equal(t, "broken-worker-0", diagnosis.GetPod())
			assert.Equal(t, tc.container, diagnosis.GetContainer())
			assert.Equal(t, tc.exitCode, diagnosis.GetExitCode())
			assert.Regexp(t, `^last words[^\n]*$`, diagnosis.GetLogTail())
			assert.NotContains(t, diagnosis.GetMessage(), "last words")
			assert.Contains(t, diagnosis.GetHint(), tc.hint)
		})
	}
}

func TestOOMOutranksThePeerThatItTakesDown(t *testing.T) {
	u := muster.NewUser(t)
	c := u.Launch("oom", "",
		muster.Group{
			Name: "head", Setup: serveName, Run: muster.Latch("eat") + "exec dd if=/dev/zero of=/dev/null bs=200M count=1",
			Container: "resources: {limits: {memory: 32Mi}}",
		},
		muster.Group{Setup: reachHead, Run: `while timeout 10 wget -qO /dev/null "http://$MUSTER_HEAD:8080/image-name"; do sleep 0.1; done; exit 1`})
	c.Await(muster.Up)
	u.Open("oom-head-0", "eat")
	// A busy kubelet can report the kill after the peer's exit has ended the cluster. It then replaces that cause.
	c.Await(muster.Failed)
	c.AwaitCause(musterv1.Cause_CAUSE_OOM_KILLED)
	diagnosis := c.AwaitFailure(musterv1.Cause_CAUSE_OOM_KILLED)
	assert.Equal(t, "oom-head-0", diagnosis.GetPod())
	assert.Contains(t, diagnosis.GetMessage()+diagnosis.GetHint(), "32Mi")
}

func TestEvictedPodFailsTheGangAlthoughItExitsZero(t *testing.T) {
	u := muster.NewUser(t)
	c := u.Launch("drained", "", muster.Group{Replicas: 2, Container: `command: [sh, -c, "trap 'exit 0' TERM; sleep 1d & wait"]`})
	c.Await(muster.Up)
	require.NoError(t, u.Pods().EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: "drained-worker-1"}}))
	assert.Equal(t, "drained-worker-1", c.AwaitFailure(musterv1.Cause_CAUSE_EVICTED).GetPod())
}

func TestGangThatNoNodeHasRoomFor(t *testing.T) {
	u := muster.NewUser(t)
	c := u.Launch("huge", "timeouts: {schedule: 8s}", muster.Group{Container: "resources: {requests: {memory: 900Ti}}"})
	status := c.AwaitCause(musterv1.Cause_CAUSE_SCHEDULING_INSUFFICIENT_RESOURCES)
	assert.Equal(t, waiting, status.GetDiagnosis().GetClass())
	assert.Equal(t, "SchedulingInsufficientResources", muster.Condition(status, "Scheduled").GetReason())
	assert.Contains(t, c.AwaitFailure(musterv1.Cause_CAUSE_SCHEDULING_INSUFFICIENT_RESOURCES).GetMessage(), "memory")
	assert.False(t, u.Get("huge").GetEndTime().AsTime().Before(status.GetDiagnosis().GetGiveUpTime().AsTime()), "it waited as long as it said")
}

func TestAnyBytesInALogReachNoTerminal(t *testing.T) {
	u := muster.NewUser(t)
	launch := u.Run(1, "launch", "noisy", "--image", node.Image("busybox"), "--setup",
		`head -c 200000 /bin/busybox; printf '\n\033[2J\033]0;title\007\377\376\000\302\233 last words\n' | tee /dev/termination-log; exit 1`)
	diagnosis := u.Follow(u.Get("noisy")).AwaitFailure(musterv1.Cause_CAUSE_SETUP_FAILED)
	assert.True(t, strings.HasSuffix(diagnosis.GetLogTail(), "last words"), "%q", diagnosis.GetLogTail())
	assert.LessOrEqual(t, len(diagnosis.GetLogTail()), 4<<10)

	for _, p := range []*harness.Process{launch, u.Run(0, "status", "noisy"), u.Run(0, "status", "noisy", "-o", "json"), u.Run(0, "status", "noisy", "-o", "yaml")} {
		assert.Regexp(t, `last\s+words`, p.Text())
		assert.True(t, utf8.ValidString(p.Text()), p.Command.Args)
		assert.NotRegexp(t, `[\x00-\x08\x0b-\x1f\x7f-\x9f]`, p.Text(), p.Command.Args)
	}
}

func TestKeepOnFailure(t *testing.T) {
	u := muster.NewUser(t)
	request := u.Request("kept", "keepOnFailure: true", muster.Group{Name: "head"}, muster.Group{Setup: "echo evidence; exit 4"})
	c := u.Submit(request)
	assert.Equal(t, musterv1.Cause_CAUSE_SETUP_FAILED, c.Await(muster.Failed).GetDiagnosis().GetCause())

	inUse := nameInUse(u, request)
	assert.False(t, inUse.GetReleasing())
	explanation := u.Run(0, "explain", "kept-worker-0").Stdout.String()
	assert.Contains(t, explanation, "SETUP_FAILED")
	assert.Contains(t, explanation, "evidence")
	assert.Nil(t, u.Pod("kept-head-0").DeletionTimestamp)
	assert.Nil(t, u.Pod("kept-worker-0").DeletionTimestamp)

	assert.Equal(t, musterv1.Cause_CAUSE_SETUP_FAILED, c.Terminate().GetDiagnosis().GetCause(), "the diagnosis stays")
}
