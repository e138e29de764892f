package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/muster"
)

func TestLostHeadIsReplacedUnderItsDNSName(t *testing.T) {
	u := muster.NewUser(t)
	c := u.Launch("web", "",
		muster.Group{Name: "head", Setup: serveName, Pod: "restartPolicy: Always"},
		muster.Group{Run: muster.Latch("visit") + reachHead + "echo reached; sleep 1d", Pod: "restartPolicy: Always"})
	c.Await(muster.Up)
	worker := u.Pod("web-worker-0")

	require.NoError(t, u.Pods().Delete(t.Context(), "web-head-0", metav1.DeleteOptions{}))
	status := c.AwaitCause(musterv1.Cause_CAUSE_POD_DELETED)
	assert.Equal(t, muster.Degraded, status.GetState())
	assert.Equal(t, "web-head-0", status.GetDiagnosis().GetPod())
	assert.Nil(t, status.GetDiagnosis().GetGiveUpTime(), "timeouts end at the first UP")

	status = c.Await(muster.Up)
	assert.Nil(t, status.GetDiagnosis())
	assert.EqualValues(t, 2, status.GetReady())
	assert.Equal(t, worker.UID, u.Pod(worker.Name).UID, "the healthy pod is left alone")
	u.Open(worker.Name, "visit")
	u.AwaitLog(worker.Name, "main", "reached")
	c.Terminate()
}

func TestTamperingIsUndone(t *testing.T) {
	u := muster.NewUser(t)
	c := u.Launch("web", "", muster.Group{})
	c.Await(muster.Up)

	require.NoError(t, u.Services().Delete(t.Context(), "muster-web", metav1.DeleteOptions{}))
	harness.Eventually(t, func(collect *assert.CollectT) {
		service, err := u.Services().Get(t.Context(), "muster-web", metav1.GetOptions{})
		require.NoError(collect, err)
		assert.True(collect, service.Spec.PublishNotReadyAddresses)
	})

	before := u.Pod("web-worker-0")
	u.PatchPod(before.Name, `{"metadata": {"labels": {"podmuster.io/cluster-uid": null}}}`)
	harness.Eventually(t, func(collect *assert.CollectT) {
		pod, err := u.Pods().Get(t.Context(), before.Name, metav1.GetOptions{})
		require.NoError(collect, err)
		assert.Equal(collect, before.Labels, pod.Labels)
		assert.Equal(collect, before.UID, pod.UID)
	})

	c.Terminate()
	assert.Equal(t, []musterv1.State{muster.Init, muster.Up, muster.Terminating, muster.Terminated}, c.States())
}
