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

func TestALauncherMayCrashUntilItsWorkerResolves(t *testing.T) {
	u := muster.NewUser(t)
	// Someone else's gate keeps the worker from getting an address, and so a name.
	c := u.Launch("mpi", "timeouts: {blocked: 1s}",
		muster.Group{Setup: serveName, Pod: "restartPolicy: OnFailure, schedulingGates: [{name: example.com/hold}]"},
		muster.Group{Name: "launcher", Run: `wget -qO /dev/null "http://$MUSTER_HEAD:8080/image-name" || exit 255; sleep 1d`, Pod: "restartPolicy: OnFailure"})
	c.AwaitCause(musterv1.Cause_CAUSE_CONTAINER_FAILED)

	// A crash loop for any other reason would be given up by now.
	harness.Eventually(t, func(collect *assert.CollectT) {
		pod, err := u.Pods().Get(t.Context(), "mpi-launcher-0", metav1.GetOptions{})
		require.NoError(collect, err)
		assert.GreaterOrEqual(collect, pod.Status.ContainerStatuses[0].RestartCount, int32(2))
	})
	u.PatchPod("mpi-worker-0", `{"spec": {"schedulingGates": null}}`)
	c.Await(muster.Up)
	c.Terminate()
}
