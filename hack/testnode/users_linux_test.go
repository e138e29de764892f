package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	shared "github.com/podmuster/muster/test/harness/node"
)

// One story, because each start of a node takes seconds.
func TestTheLastUserStopsTheNode(t *testing.T) {
	shared.Kubeconfig(t) // Where one node can run, so can a second.
	t.Setenv("MUSTER_NODE", fmt.Sprint("lifecycle-", os.Getpid()))
	n, err := nodeFromEnv()
	require.NoError(t, err)
	program := filepath.Join(t.TempDir(), "testnode")
	out, err := exec.Command("go", "build", "-o", program, ".").CombinedOutput()
	require.NoError(t, err, "%s", out)
	t.Cleanup(func() {
		assert.NoError(t, n.down(context.Background(), true))
		for _, path := range []string{n.logs(), n.lockFile(n.name + ".control"), n.lockFile(n.name + ".init")} {
			assert.NoError(t, os.RemoveAll(path))
		}
	})
	initPID := func() int {
		pid, err := n.initPID()
		require.NoError(t, err)
		return pid
	}
	// A user stays until it is told to leave, and then fails.
	arrive := func() (user *exec.Cmd, leave func() error) {
		user = exec.Command(program, "run", "sh", "-c", `echo "$MUSTER_TEST_KUBECONFIG"; read -r _; exit 7`)
		user.Stderr = t.Output()
		stdin, err := user.StdinPipe()
		require.NoError(t, err)
		stdout, err := user.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, user.Start())
		t.Cleanup(func() {
			stdin.Close()
			_ = user.Wait() // It has usually been waited for.
		})
		line, err := bufio.NewReader(stdout).ReadString('\n')
		require.NoError(t, err)
		require.Equal(t, n.kubeconfig(), strings.TrimSpace(line))
		return user, stdin.Close
	}

	// A node that is killed leaves its state and its cgroups behind.
	require.NoError(t, exec.Command(program, "up").Run())
	killed := initPID()
	require.NotZero(t, killed)
	require.NoError(t, syscall.Kill(killed, syscall.SIGKILL))
	require.Eventually(t, func() bool { pid, err := n.initPID(); return err == nil && pid == 0 }, time.Minute, 10*time.Millisecond)

	first, firstLeaves := arrive()
	second, _ := arrive()
	pid := initPID()
	require.NotZero(t, pid)
	cgroups, err := n.cgroups()
	require.NoError(t, err)
	name, err := exec.Command(program, "add").Output()
	require.NoError(t, err)
	worker, err := n.named(strings.TrimSpace(string(name)))
	require.NoError(t, err)
	// A cgroup goes only after its last process.
	workerCgroups, err := worker.cgroups()
	require.NoError(t, err)
	assert.ErrorContains(t, n.down(t.Context(), false), "using the node")

	require.NoError(t, firstLeaves())
	assert.EqualError(t, first.Wait(), "exit status 7")
	assert.Equal(t, pid, initPID(), "the second user still needs the node")

	require.NoError(t, second.Process.Signal(syscall.SIGINT))
	assert.Error(t, second.Wait())
	assert.Zero(t, initPID())
	assert.NoDirExists(t, n.state())
	for _, c := range append(cgroups, workerCgroups...) {
		assert.NoDirExists(t, c.Dir)
	}
}
