package node

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// owned holds an *ownNode under the name of the test that started it.
var owned sync.Map

type ownNode struct {
	name, program, kubeconfig string
}

// Own starts a node for this test alone, which may then change what is cluster-wide, such as CRDs.
// For the test and its subtests, the rest of this package means that node. It stops when the test ends.
// env is for testnode, such as MUSTER_NODE_PROXY=URL.
func Own(t testing.TB, name string, env ...string) {
	t.Helper()
	Kubeconfig(t) // Where one node can run, so can a second.
	n := &ownNode{name: fmt.Sprint(name, "-", os.Getpid()), program: filepath.Join(t.TempDir(), "testnode")}
	output, err := exec.CommandContext(t.Context(), "go", "build", "-o", n.program, "github.com/podmuster/muster/hack/testnode").CombinedOutput()
	require.NoError(t, err, "%s", output)

	// The node lives until cat's input closes, so it also stops if the test is killed.
	user := n.command("run", "sh", "-c", `echo "$`+kubeconfigEnv+`" && exec cat`)
	user.Env = append(user.Env, env...)
	var log bytes.Buffer
	user.Stderr = &log
	input, err := user.StdinPipe()
	require.NoError(t, err)
	lines, err := user.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, user.Start())
	t.Cleanup(func() {
		owned.Delete(t.Name())
		input.Close()
		if assert.NoError(t, user.Wait(), "%s", &log) {
			n.tidy(t)
		}
	})
	line, err := bufio.NewReader(lines).ReadString('\n')
	require.NoError(t, err, "the node did not start")
	n.kubeconfig = strings.TrimSpace(line)
	owned.Store(t.Name(), n)
}

// Command returns a command that runs on the test's [Own] node, where kubectl, ctr and the pods' addresses work.
// kubectl is an administrator unless it is given --kubeconfig.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return mustOwn(t).command(append([]string{"exec"}, args...)...)
}

// Visitor returns a command that has only the network and the DNS of the test's [Own] node.
// Signals reach it, which they do not with [Command], and what it mounts is its own.
func Visitor(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return mustOwn(t).command(append([]string{"visit"}, args...)...)
}

func mustOwn(t testing.TB) *ownNode {
	t.Helper()
	n := ownedBy(t)
	require.NotNil(t, n, "call node.Own first")
	return n
}

func (n *ownNode) command(args ...string) *exec.Cmd {
	command := exec.Command(n.program, args...)
	command.Env = append(os.Environ(), "MUSTER_NODE="+n.name)
	return command
}

// tidy removes what testnode keeps for a node's next start, since this one has none.
func (n *ownNode) tidy(t testing.TB) {
	cache := filepath.Join(n.kubeconfig, "..", "..", "..")
	for _, lock := range []string{".control", ".init"} {
		assert.NoError(t, os.RemoveAll(filepath.Join(cache, "locks", n.name+lock)))
	}
	if logs := filepath.Join(cache, "logs", n.name); t.Failed() {
		t.Log("the node's logs are in", logs)
	} else {
		assert.NoError(t, os.RemoveAll(logs))
	}
}

// ownedBy returns the node of the test or of its nearest parent, or nil.
func ownedBy(t testing.TB) *ownNode {
	for name := t.Name(); name != "."; name = filepath.Dir(name) {
		if n, ok := owned.Load(name); ok {
			return n.(*ownNode)
		}
	}
	return nil
}
