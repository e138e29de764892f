package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

func TestKubectlPlugin(t *testing.T) {
	u := newUser(t)
	u.launch("train", "", group{pod: unplaced}).awaitStage(musterv1.Stage_STAGE_SCHEDULING)
	plugins := t.TempDir()
	for _, name := range []string{"kubectl-muster", "kubectl_complete-muster"} {
		require.NoError(t, os.Symlink(program(t, "muster"), filepath.Join(plugins, name)))
	}
	kubectl := func(exitCode int, args ...string) string {
		programs := filepath.Join(cmp.Or(os.Getenv("MUSTER_NODE_CACHE"), "/var/cache/muster-node"), "programs")
		command := u.command(filepath.Join(programs, "conda", "bin", "kubectl"), args...)
		command.Env = append(command.Env, "PATH="+plugins)
		p := start(t, command)
		require.Equal(t, exitCode, p.wait(t), p.text())
		return p.text()
	}

	assert.Contains(t, kubectl(0, "muster", "explain", "-n", u.namespace), "1 pod: none with a problem, 1 starting.")
	assert.Contains(t, kubectl(1, "muster", "explain", "other", "-n", u.namespace), "`kubectl muster status`")
	assert.Regexp(t, `^Client: \S+\nServer: \S+\n$`, kubectl(0, "muster", "version"))
	assert.Contains(t, kubectl(0, "__complete", "muster", "logs", "-n", u.namespace, "t"), "train\tINIT\n")
	assert.Contains(t, kubectl(0, "__complete", "muster", "logs", "-n", u.namespace, "train", "--group", ""), "worker\n")
	assert.Contains(t, kubectl(0, "__complete", "muster", "explain", "-n", u.namespace[:len(u.namespace)-1]), u.namespace+"\n")
}
