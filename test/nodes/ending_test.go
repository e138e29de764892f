package nodes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/muster"
)

func TestAClusterEndsWithItsHead(t *testing.T) {
	u := muster.NewUser(t)
	c := u.Launch("ray", "endsWith: [head]", muster.Group{Name: "head", Run: muster.Latch("done")}, muster.Group{Replicas: 2})
	c.Await(muster.Up)
	u.Open("ray-head-0", "done")
	c.Await(muster.Succeeded)
	harness.Eventually(t, func(collect *assert.CollectT) {
		assert.Equal(collect, []string{"ray-head-0"}, muster.Names(c.OwnPods()))
	})
	assert.Nil(t, u.Get("ray").GetDiagnosis())
}

func TestSilenceAndOverrun(t *testing.T) {
	u := muster.NewUser(t)
	talker := u.Launch("talker", "timeouts: {silence: 10s, run: 25s}, recovery: {restartsOnError: 1}",
		muster.Group{Name: "quiet"}, muster.Group{Run: "while :; do echo the same line; sleep 0.5; done"})
	bar := u.Launch("bar", "timeouts: {silence: 10s, run: 25s}", muster.Group{Run: `while :; do printf '\r42%%' >&2; sleep 0.5; done`})
	hung := u.Launch("hung", "timeouts: {silence: 3s}, recovery: {restartsOnError: 1}", muster.Group{Name: "quiet"}, muster.Group{Run: "echo step 7; sleep 999"})

	assert.Equal(t, "step 7", hung.AwaitFailure(musterv1.Cause_CAUSE_SILENT).GetLogTail())
	assert.EqualValues(t, 1, u.Get("hung").GetRestarts())
	bar.AwaitFailure(musterv1.Cause_CAUSE_DEADLINE_EXCEEDED)
	talker.AwaitFailure(musterv1.Cause_CAUSE_DEADLINE_EXCEEDED)
	assert.Zero(t, u.Get("talker").GetRestarts())
}

func TestAClusterThatStaysDegradedFailsWithItsCause(t *testing.T) {
	u := muster.NewUser(t)
	c := u.Launch("web", "timeouts: {degraded: 3s}", muster.Group{Pod: "restartPolicy: Always", Run: muster.Latch("crash") + "exit 3"})
	c.Await(muster.Up)
	u.Open("web-worker-0", "crash")
	assert.Contains(t, c.AwaitFailure(musterv1.Cause_CAUSE_CONTAINER_FAILED).GetMessage(), "DEGRADED for 3s")
}

func TestAPodPastItsDeadlineIsNotReplaced(t *testing.T) {
	u := muster.NewUser(t)
	u.Launch("web", "", muster.Group{Pod: "restartPolicy: Always, activeDeadlineSeconds: 5"}).AwaitFailure(musterv1.Cause_CAUSE_DEADLINE_EXCEEDED)
}

func TestAClusterEndsWithItsNamespace(t *testing.T) {
	u := muster.NewUser(t)
	c := u.Launch("web", "", muster.Group{Pod: "restartPolicy: Always"})
	c.Await(muster.Up)
	require.NoError(t, u.Kube.CoreV1().Namespaces().Delete(t.Context(), u.Namespace, metav1.DeleteOptions{}))
	c.AwaitFailure(musterv1.Cause_CAUSE_NAMESPACE_UNAVAILABLE)
}
