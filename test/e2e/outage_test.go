package e2e

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

func TestServerKilledInMidLaunch(t *testing.T) {
	t.Parallel()
	var creates atomic.Int32
	var victim atomic.Pointer[process]
	s := ownServer(t, tappedKubeconfig(t, func(r *http.Request) {
		// The worst moment: a pod exists, and the server never hears of it.
		if p := victim.Load(); p != nil && createsPod(r) && creates.Add(1) == 1 {
			p.kill()
		}
	}))
	u := userOf(t, s)
	earlier := u.launch("earlier", "", group{setup: "echo evidence; exit 1"})
	earlier.awaitFailure(musterv1.Cause_CAUSE_SETUP_FAILED)
	before := u.get("earlier")

	victim.Store(s.process)
	launch := u.muster(`
apiVersion: podmuster.io/v1alpha1
kind: MusterCluster
metadata: {name: survivor}
spec:
  groups:
    - {name: worker, replicas: 3, template: {spec: {containers: [{name: main, image: REGISTRY/busybox}]}}}
`, "launch", "-f", "-")
	s.process.wait(t)
	orphan := u.pod("survivor-worker-0")
	assert.NotEmpty(t, orphan.Spec.SchedulingGates)

	s.start(t)
	require.Equal(t, 0, launch.wait(t), "the command line carries on")
	c := u.follow(u.get("survivor"))
	assert.Equal(t, []int32{3, 3, 3}, counts(c.await(up)))
	assert.Equal(t, orphan.UID, u.pod(orphan.Name).UID)
	assert.EqualValues(t, 3, creates.Load(), "no pod is created twice")
	assertSame(t, before, u.get("earlier"))
	c.terminate()
}

func TestLaunchOutwaitsAnUnreachableAPIServer(t *testing.T) {
	t.Parallel()
	cable := newCable(t)
	u := userOf(t, ownServer(t, cable.kubeconfig))
	running := u.launch("running", "", group{})
	running.await(up)

	cable.unplug()
	c := u.launch("patient", "timeouts: {blocked: 1s}", group{})
	status := c.awaitCause(musterv1.Cause_CAUSE_API_UNAVAILABLE)
	assert.Equal(t, initial, status.GetState())
	assert.Nil(t, status.GetDiagnosis().GetGiveUpTime())

	cable.plugIn()
	assert.Nil(t, c.await(up).GetDiagnosis())
	assert.Equal(t, []musterv1.State{initial, up}, running.states())
}
