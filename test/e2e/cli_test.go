package e2e

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness/node"
)

// document parses all of a command's standard output.
func document[M proto.Message](t *testing.T, p *process, into M) M {
	t.Helper()
	require.NoError(t, protojson.Unmarshal([]byte(p.stdout.String()), into))
	return into
}

func TestLaunchStatusExplainDown(t *testing.T) {
	u := newUser(t)
	launch := u.run(0, "launch", "web", "--image", node.Image("busybox"), "--replicas", "2", "--setup", "sleep 4")
	assert.Regexp(t, `(?s)accepted.*\d+\.\ds +SETUP .*Cluster \S+/web is UP, 2/2 ready, after`, launch.stdout.String())
	assert.Empty(t, launch.stderr.String())

	assert.Regexp(t, `^NAME +STATE +READY.*\nweb +UP +2/2 `, u.run(0, "status").stdout.String())
	assert.Regexp(t, u.namespace+` +web +UP`, u.run(0, "status", "-A").stdout.String())
	assertSame(t, u.get("web"), document(t, u.run(0, "status", "web", "-o", "json"), &musterv1.Cluster{}))
	assert.JSONEq(t, u.expand(`{"pods": [{"namespace": "NAMESPACE", "name": "web-worker-1"}]}`),
		u.run(0, "explain", "web-worker-1", "-o", "json").stdout.String())
	assert.Contains(t, u.run(1, "launch", "web", "--image", node.Image("busybox")).stderr.String(), "muster down web")

	c := u.follow(u.get("web"))
	watch := u.muster("", "status", "web", "-w")
	watch.stdout.await(t, "UP")
	u.run(0, "down", "web")
	assert.Empty(t, names(c.ownPods()))
	watch.stdout.await(t, "TERMINATED")

	assert.Contains(t, u.run(1, "down", "other").stderr.String(), "not found")
	assert.Contains(t, u.run(1, "status", "other").stderr.String(), "not found")
}

func TestRelaunchRightAfterAFailure(t *testing.T) {
	u := newUser(t)
	broken := u.run(1, "launch", "fix", "--image", node.Image("busybox:no-such-tag"), "--replicas", "2")
	fixed := u.run(0, "launch", "fix", "-o", "json", "--image", node.Image("busybox"), "--", "echo", "$(MUSTER_RANK) $$")
	assert.Regexp(t, `(?s)FAILED.*IMAGE_NOT_FOUND.*no-such-tag.*Hint:`, broken.stdout.String())

	status := document(t, fixed, &musterv1.Cluster{})
	assert.Contains(t, []musterv1.State{up, succeeded}, status.GetState())
	u.follow(status).await(succeeded)
	assert.Equal(t, "$(MUSTER_RANK) $$\n", u.awaitLog("fix-worker-0", "main", "\n"))
}

func TestLaunchThatIsInterruptedOrStopped(t *testing.T) {
	u := newUser(t)
	const file = `{apiVersion: v1, kind: Pod, metadata: {name: stuck}, spec: {` + unplaced + `, containers: [{name: main, image: REGISTRY/busybox}]}}`
	require.Equal(t, 0, u.muster(file, "launch", "-f", "-", "--detach").wait(t))

	interrupted, stopped := u.muster(file, "launch", "-f", "-"), u.muster(file, "launch", "-f", "-")
	interrupted.stdout.await(t, "SCHEDULING")
	stopped.stdout.await(t, "SCHEDULING")
	interrupted.signal(os.Interrupt)
	assert.Equal(t, 130, interrupted.wait(t))
	assert.Equal(t, initial, u.get("stuck").GetState(), "Ctrl-C leaves the launch running")

	u.run(0, "down", "stuck")
	assert.Equal(t, 1, stopped.wait(t))
}

func TestCommandLineSaysHowToStartAServer(t *testing.T) {
	t.Parallel()
	u := userOf(t, &server{address: freeAddress(t), natsAddress: freeAddress(t)})
	assert.Contains(t, u.run(1, "launch", "web", "--image", node.Image("busybox")).stderr.String(), "muster serve")
}
