package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

func TestLostHeadIsReplacedUnderItsDNSName(t *testing.T) {
	u := newUser(t)
	c := u.launch("web", "",
		group{name: "head", setup: serveName, pod: "restartPolicy: Always"},
		group{run: latch("visit") + reachHead + "echo reached; sleep 1d", pod: "restartPolicy: Always"})
	c.await(up)
	worker := u.pod("web-worker-0")

	require.NoError(t, u.pods().Delete(t.Context(), "web-head-0", metav1.DeleteOptions{}))
	status := c.awaitCause(musterv1.Cause_CAUSE_POD_DELETED)
	assert.Equal(t, degraded, status.GetState())
	assert.Equal(t, "web-head-0", status.GetDiagnosis().GetPod())
	assert.Nil(t, status.GetDiagnosis().GetGiveUpTime(), "timeouts end at the first UP")

	status = c.await(up)
	assert.Nil(t, status.GetDiagnosis())
	assert.EqualValues(t, 2, status.GetReady())
	assert.Equal(t, worker.UID, u.pod(worker.Name).UID, "the healthy pod is left alone")
	u.open(worker.Name, "visit")
	u.awaitLog(worker.Name, "main", "reached")
	c.terminate()
}

func TestTamperingIsUndone(t *testing.T) {
	u := newUser(t)
	c := u.launch("web", "", group{})
	c.await(up)

	require.NoError(t, u.services().Delete(t.Context(), "muster-web", metav1.DeleteOptions{}))
	eventually(t, func(collect *assert.CollectT) {
		service, err := u.services().Get(t.Context(), "muster-web", metav1.GetOptions{})
		require.NoError(collect, err)
		assert.True(collect, service.Spec.PublishNotReadyAddresses)
	})

	before := u.pod("web-worker-0")
	u.patchPod(before.Name, `{"metadata": {"labels": {"podmuster.io/cluster-uid": null}}}`)
	eventually(t, func(collect *assert.CollectT) {
		pod, err := u.pods().Get(t.Context(), before.Name, metav1.GetOptions{})
		require.NoError(collect, err)
		assert.Equal(collect, before.Labels, pod.Labels)
		assert.Equal(collect, before.UID, pod.UID)
	})

	c.terminate()
	assert.Equal(t, []musterv1.State{initial, up, terminating, terminated}, c.states())
}
