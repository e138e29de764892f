package e2e

import (
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"connectrpc.com/connect"
	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness/node"
)

func startNATS(t *testing.T) (address string) {
	t.Helper()
	broker, err := natsserver.NewServer(&natsserver.Options{
		Host: "127.0.0.1", Port: natsserver.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(),
	})
	require.NoError(t, err)
	broker.Start()
	t.Cleanup(func() {
		broker.Shutdown()
		broker.WaitForShutdown()
	})
	require.True(t, broker.ReadyForConnections(patience))
	return broker.Addr().String()
}

func TestThreeProgramsOverOneNATS(t *testing.T) {
	t.Parallel()
	kubeconfig := node.Kubeconfig(t)
	s := &server{address: freeAddress(t), natsAddress: startNATS(t)}
	run := func(name, address string, args ...string) *process {
		p := start(t, exec.Command(program(t, name), append(args, "--nats", s.natsURL(), "--listen", address)...))
		require.NoError(t, awaitReady(p, address))
		status, _ := httpGet("http://" + address + "/healthz")
		assert.Equal(t, http.StatusOK, status, name)
		_, metrics := httpGet("http://" + address + "/metrics")
		assert.Contains(t, metrics, "go_goroutines", name)
		return p
	}
	statusd := run("statusd", s.address)
	u := userOf(t, s)
	request := u.request("trio", "", group{replicas: 2})
	_, err := u.rpc.LaunchCluster(t.Context(), request)
	assert.Equal(t, connect.CodeUnavailable, connect.CodeOf(err), "there is no launcher yet")

	launcher := run("launcher", freeAddress(t), "--kubeconfig", kubeconfig)
	watcher := run("watcher", freeAddress(t), "--kubeconfig", kubeconfig)
	c := u.submit(request)
	c.await(up)

	// A pod that vanishes while no watcher runs is found by the next.
	watcher.kill()
	require.NoError(t, u.pods().Delete(t.Context(), "trio-worker-1", metav1.DeleteOptions{GracePeriodSeconds: new(int64)}))
	watcher = run("watcher", freeAddress(t), "--kubeconfig", kubeconfig)
	assert.Equal(t, "trio-worker-1", c.awaitFailure(musterv1.Cause_CAUSE_POD_DELETED).GetPod())

	for _, p := range []*process{launcher, watcher, statusd} {
		p.signal(syscall.SIGTERM)
		assert.Equal(t, 0, p.wait(t), p.command.Path)
	}
}

func TestOnlyLoopbackIsServed(t *testing.T) {
	t.Parallel()
	kubeconfig := node.Kubeconfig(t)
	everywhere := func() string { return strings.TrimPrefix(freeAddress(t), "127.0.0.1") }
	api, broker := newServer(t, kubeconfig, t.TempDir()), newServer(t, kubeconfig, t.TempDir())
	api.address, broker.natsAddress = everywhere(), everywhere()
	statusd := exec.Command(program(t, "statusd"), "--nats", "nats://"+startNATS(t), "--listen", everywhere())
	for _, command := range []*exec.Cmd{api.command(t), broker.command(t), statusd} {
		p := start(t, command)
		assert.Equal(t, 1, p.wait(t))
		assert.Contains(t, p.stderr.String(), "is not a loopback address")
	}
}

func TestSecondServerOnOneDataFolderIsRefused(t *testing.T) {
	u := newUser(t)
	second := start(t, newServer(t, u.kubeconfig, u.server.data).command(t))
	assert.Equal(t, 1, second.wait(t))
	assert.Contains(t, second.stderr.String(), u.server.data)
	u.launch("unharmed", "", group{pod: unplaced}).terminate()
}
