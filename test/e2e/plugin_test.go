package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/muster"
)

func TestKubectlPlugin(t *testing.T) {
	u := muster.NewUser(t)
	u.Launch("train", "", muster.Group{Pod: muster.Unplaced}).AwaitStage(musterv1.Stage_STAGE_SCHEDULING)
	plugins := t.TempDir()
	for _, name := range []string{"kubectl-muster", "kubectl_complete-muster"} {
		require.NoError(t, os.Symlink(harness.Program(t, "cmd/muster"), filepath.Join(plugins, name)))
	}
	kubectl := func(exitCode int, args ...string) string {
		programs := filepath.Join(cmp.Or(os.Getenv("MUSTER_NODE_CACHE"), "/var/cache/muster-node"), "programs")
		command := u.Command(filepath.Join(programs, "conda", "bin", "kubectl"), args...)
		command.Env = append(command.Env, "PATH="+plugins)
		p := harness.Start(t, command)
		require.Equal(t, exitCode, p.Wait(t), p.Text())
		return p.Text()
	}

	assert.Contains(t, kubectl(0, "muster", "explain", "-n", u.Namespace), "1 pod: none with a problem, 1 starting.")
	assert.Contains(t, kubectl(1, "muster", "explain", "other", "-n", u.Namespace), "`kubectl muster status`")
	assert.Regexp(t, `^Client: \S+\nServer: \S+\n$`, kubectl(0, "muster", "version"))
	assert.Contains(t, kubectl(0, "__complete", "muster", "logs", "-n", u.Namespace, "t"), "train\tINIT\n")
	assert.Contains(t, kubectl(0, "__complete", "muster", "logs", "-n", u.Namespace, "train", "--group", ""), "worker\n")
	assert.Contains(t, kubectl(0, "__complete", "muster", "explain", "-n", u.Namespace[:len(u.Namespace)-1]), u.Namespace+"\n")
}
