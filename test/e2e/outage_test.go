package e2e

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/muster"
	"github.com/podmuster/muster/test/harness/node"
)

func TestServerKilledInMidLaunch(t *testing.T) {
	t.Parallel()
	var creates atomic.Int32
	var victim atomic.Pointer[harness.Process]
	s := muster.StartServer(t, tappedKubeconfig(t, func(r *http.Request) {
		// The worst moment: a pod exists, and the server never hears of it.
		if p := victim.Load(); p != nil && createsPod(r) && creates.Add(1) == 1 {
			p.Kill()
		}
	}))
	u := muster.UserOf(t, s)
	earlier := u.Launch("earlier", "", muster.Group{Setup: "echo evidence; exit 1"})
	earlier.AwaitFailure(musterv1.Cause_CAUSE_SETUP_FAILED)
	before := u.Get("earlier")

	victim.Store(s.Process)
	launch := u.CLI(`
apiVersion: podmuster.io/v1alpha1
kind: MusterCluster
metadata: {name: survivor}
spec:
  groups:
    - {name: worker, replicas: 3, template: {spec: {containers: [{name: main, image: REGISTRY/busybox}]}}}
`, "launch", "-f", "-")
	s.Process.Wait(t)
	orphan := u.Pod("survivor-worker-0")
	assert.NotEmpty(t, orphan.Spec.SchedulingGates)

	s.Start(t)
	require.Equal(t, 0, launch.Wait(t), "the command line carries on")
	c := u.Follow(u.Get("survivor"))
	assert.Equal(t, []int32{3, 3, 3}, muster.Counts(c.Await(muster.Up)))
	assert.Equal(t, orphan.UID, u.Pod(orphan.Name).UID)
	assert.EqualValues(t, 3, creates.Load(), "no pod is created twice")
	muster.AssertSame(t, before, u.Get("earlier"))
	c.Terminate()
}

func TestLaunchOutwaitsAnUnreachableAPIServer(t *testing.T) {
	t.Parallel()
	proxy, kubeconfig := node.Proxy(t)
	u := muster.UserOf(t, muster.StartServer(t, kubeconfig))
	running := u.Launch("running", "", muster.Group{})
	running.Await(muster.Up)

	proxy.Cut()
	c := u.Launch("patient", "timeouts: {blocked: 1s}", muster.Group{})
	status := c.AwaitCause(musterv1.Cause_CAUSE_API_UNAVAILABLE)
	assert.Equal(t, muster.Init, status.GetState())
	assert.Nil(t, status.GetDiagnosis().GetGiveUpTime())

	proxy.Mend()
	assert.Nil(t, c.Await(muster.Up).GetDiagnosis())
	assert.Equal(t, []musterv1.State{muster.Init, muster.Up}, running.States())
}
