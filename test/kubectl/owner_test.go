package kubectl

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness"
)

// through returns the same user, as a client of another Muster.
func (u *user) through(m *muster) *user { return &user{m, u.t, u.namespace} }

func (u *user) knowsCluster() bool {
	_, err := u.byRPC()
	if connect.CodeOf(err) == connect.CodeNotFound {
		return false
	}
	require.NoError(u.t, err)
	return true
}

// writesToResources counts the launcher's changes to the MusterClusters of the user's namespace.
func (u *user) writesToResources() int {
	path := u.namespace + "/musterclusters/c"
	return u.count(http.MethodPut, path) + u.count(http.MethodPut, path+"/status") + u.count(http.MethodDelete, path)
}

// twoServesLaunchOnce leaves the user a resource that is being deleted, and whose Muster is gone for good.
func twoServesLaunchOnce(u *user) {
	t := u.t
	first, second := u.through(startMuster(t, noPolicy)), u.through(startMuster(t, noPolicy))
	// A Muster that has made a mirror is following the resources.
	for i, serve := range []*user{first, second} {
		name := fmt.Sprint("idle", i)
		serve.launchByRPC(strings.Replace(unplaced, "name: c", "name: "+name, 1))
		u.kubectl("wait", "--for=create", "mustercluster/"+name, "--timeout=2m")
	}

	u.apply(plain)
	u.kubectl("wait", "--for=condition=Ready", "mustercluster/c", "--timeout=2m")
	assert.NotEqual(t, first.knowsCluster(), second.knowsCluster(), "exactly one has launched it")

	first.stopLauncher()
	second.stopLauncher()
	u.kubectl("delete", "mustercluster", "c", "--wait=false")
}

func aServeBesideTheInstalledMuster(t *testing.T, installed *muster) {
	serve := startMuster(t, noPolicy)
	applied, mirrored := installed.user(t), serve.user(t)

	installed.stopLauncher()
	applied.apply(plain)
	// This takes the serve far longer than it would need to launch the resource.
	mirrored.launchByRPC(plain)
	mirrored.await("STATE_UP", "")
	assert.False(t, applied.through(serve).knowsCluster(), "an outage of the installed Muster gives nothing away")

	installed.startLauncher()
	applied.await("STATE_UP", "")
	// The installed Muster gets a later cluster of the mirror's name.
	mirrored.stopByRPC()
	mirrored.await("STATE_TERMINATED", "")
	mirrored.through(installed).launchByRPC(plain)
	applied.kubectl("delete", "mustercluster", "c")
	assert.Empty(t, applied.pods())

	mirrored.await("STATE_TERMINATED", "")
	assert.Zero(t, applied.through(serve).writesToResources())
	assert.Zero(t, mirrored.through(installed).writesToResources())
}

// deleteAfterReplace makes the calls of `muster launch --replace`.
func deleteAfterReplace(u *user) {
	t := u.t
	u.apply(plain)
	u.await("STATE_UP", "")
	u.stopByRPC()
	u.await("STATE_TERMINATED", "")
	u.launchByRPC(document("", "", "workingDir: /tmp,"))
	u.kubectl("wait", "--for=condition=Ready", "mustercluster/c", "--timeout=2m")

	u.kubectl("delete", "mustercluster", "c")
	assert.Empty(t, u.pods())
	cluster, err := u.byRPC()
	require.NoError(t, err)
	assert.Equal(t, v1.State_STATE_TERMINATED, cluster.GetState())

	// No mirror has taken the name.
	u.apply(plain)
	u.await("STATE_UP", "")
}

func goesWithoutItsOwner(u *user) {
	u.kubectl("wait", "--for=delete", "mustercluster/c", "--timeout=3m")
	harness.Eventually(u.t, func(c *assert.CollectT) {
		for _, pod := range u.pods() {
			if len(pod.OwnerReferences) > 0 {
				assert.NotNil(c, pod.DeletionTimestamp, pod.Name)
			}
		}
	})
}
