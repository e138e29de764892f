package node

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Command returns a command that runs on the node, where kubectl, ctr and the pods' addresses work.
// kubectl is an administrator unless it is given --kubeconfig.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return testnode(t, append([]string{"exec"}, args...)...)
}

// Visitor returns a command that has only the network and the DNS of the node.
// Signals reach it, which they do not with [Command], and what it mounts is its own.
func Visitor(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return testnode(t, append([]string{"visit"}, args...)...)
}

// Install fetches whatever "make node-install" would, and returns the folder of one of its programs.
func Install(t testing.TB, name string) string {
	t.Helper()
	output(t, testnode(t, "install", "-all"))
	return filepath.Join(cacheOf(Kubeconfig(t)), "programs", name)
}

// testnode runs the copy of hack/testnode that the node keeps beside its kubeconfig.
func testnode(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	kubeconfig := Kubeconfig(t)
	state := filepath.Dir(kubeconfig)
	command := exec.Command(filepath.Join(state, "testnode"), args...)
	command.Env = append(os.Environ(), "MUSTER_NODE="+filepath.Base(state), "MUSTER_NODE_CACHE="+cacheOf(kubeconfig))
	return command
}

func cacheOf(kubeconfig string) string {
	return filepath.Join(kubeconfig, "..", "..", "..")
}

func output(t testing.TB, command *exec.Cmd) string {
	t.Helper()
	var log bytes.Buffer
	command.Stderr = &log
	out, err := command.Output()
	require.NoError(t, err, "%s: %s", command, &log)
	return strings.TrimSpace(string(out))
}
