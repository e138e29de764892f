package e2e

import (
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/inprocess"
	"github.com/podmuster/muster/test/harness/muster"
	"github.com/podmuster/muster/test/harness/node"
)

func TestThreeProgramsOverOneNATS(t *testing.T) {
	t.Parallel()
	kubeconfig := node.Kubeconfig(t)
	s := &muster.Server{Address: harness.FreeAddress(t), NATSAddress: inprocess.NATS(t)}
	run := func(name, address string, args ...string) *harness.Process {
		p := harness.Start(t, exec.Command(harness.Program(t, "cmd/"+name), append(args, "--nats", s.NATSURL(), "--listen", address)...))
		require.NoError(t, p.AwaitReady(address))
		status, _ := harness.Get("http://" + address + "/healthz")
		assert.Equal(t, http.StatusOK, status, name)
		_, metrics := harness.Get("http://" + address + "/metrics")
		assert.Contains(t, metrics, "go_goroutines", name)
		return p
	}
	statusd := run("statusd", s.Address)
	u := muster.UserOf(t, s)
	request := u.Request("trio", "", muster.Group{Replicas: 2})
	_, err := u.RPC.LaunchCluster(t.Context(), request)
	assert.Equal(t, connect.CodeUnavailable, connect.CodeOf(err), "there is no launcher yet")

	launcher := run("launcher", harness.FreeAddress(t), "--kubeconfig", kubeconfig)
	watcher := run("watcher", harness.FreeAddress(t), "--kubeconfig", kubeconfig)
	c := u.Submit(request)
	c.Await(muster.Up)

	// A pod that vanishes while no watcher runs is found by the next.
	watcher.Kill()
	require.NoError(t, u.Pods().Delete(t.Context(), "trio-worker-1", metav1.DeleteOptions{GracePeriodSeconds: new(int64)}))
	watcher = run("watcher", harness.FreeAddress(t), "--kubeconfig", kubeconfig)
	assert.Equal(t, "trio-worker-1", c.AwaitFailure(musterv1.Cause_CAUSE_POD_DELETED).GetPod())

	for _, p := range []*harness.Process{launcher, watcher, statusd} {
		p.Signal(syscall.SIGTERM)
		assert.Equal(t, 0, p.Wait(t), p.Command.Path)
	}
}

func TestOnlyLoopbackIsServed(t *testing.T) {
	t.Parallel()
	kubeconfig := node.Kubeconfig(t)
	everywhere := func() string { return strings.TrimPrefix(harness.FreeAddress(t), "127.0.0.1") }
	api, broker := muster.NewServer(t, kubeconfig, t.TempDir()), muster.NewServer(t, kubeconfig, t.TempDir())
	api.Address, broker.NATSAddress = everywhere(), everywhere()
	statusd := exec.Command(harness.Program(t, "cmd/statusd"), "--nats", "nats://"+inprocess.NATS(t), "--listen", everywhere())
	for _, command := range []*exec.Cmd{api.Command(t), broker.Command(t), statusd} {
		p := harness.Start(t, command)
		assert.Equal(t, 1, p.Wait(t))
		assert.Contains(t, p.Stderr.String(), "is not a loopback address")
	}
}

func TestSecondServerOnOneDataFolderIsRefused(t *testing.T) {
	u := muster.NewUser(t)
	second := harness.Start(t, muster.NewServer(t, u.Kubeconfig, u.Server.Data).Command(t))
	assert.Equal(t, 1, second.Wait(t))
	assert.Contains(t, second.Stderr.String(), u.Server.Data)
	u.Launch("unharmed", "", muster.Group{Pod: muster.Unplaced}).Terminate()
}
