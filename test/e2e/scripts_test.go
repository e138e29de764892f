package e2e

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness/muster"
)

func TestScriptsArriveByteForByte(t *testing.T) {
	u := muster.NewUser(t)
	text := "$$ $$$ $(MUSTER_RANK) $$(MUSTER_RANK) $(NO_SUCH) ${HOME} `id` %s\n\t'single' \"double\" \\ \\n # ; & |\n\n  żółć 日本語 🚀 $\n"
	text += strings.Repeat("a long script costs $$5\n", 4000)
	script := "cat <<'END'\n" + text + "END\n"
	// It keeps running, because a busy node can lose the end of a burst of output from a container that exits.
	c := u.Launch("exact", "", muster.Group{Setup: script, Run: script + "echo finished; sleep 1d # a comment with no newline"})
	c.Await(muster.Up)
	assert.Equal(t, text+text+"finished\n", u.AwaitLog("exact-worker-0", "main", "finished\n"))
}

func TestWhatRunsAfterSetup(t *testing.T) {
	u := muster.NewUser(t)
	c := u.Launch("after", "",
		muster.Group{
			Name:      "shells",
			Setup:     "cd /tmp; export LEFT=over; set -eu; trap 'echo setup ends' EXIT; exit 0",
			Run:       `echo "in $PWD with ${LEFT:-nothing} and $# arguments$UNSET"`,
			Container: "workingDir: /etc, command: [echo, overridden]",
		},
		muster.Group{
			Name: "command", Setup: "echo setup",
			Container: `command: [printf, "[%s]"], args: ["two words", "", "rank $(MUSTER_RANK)", "$$(MUSTER_RANK)", "*"]`,
		})
	c.Await(muster.Succeeded)
	assert.Equal(t, "setup ends\nin /etc with nothing and 0 arguments\n", u.AwaitLog("after-shells-0", "main", "arguments"))
	assert.Equal(t, "setup\n[two words][][rank 1][$(MUSTER_RANK)][*]", u.AwaitLog("after-command-0", "main", "[*]"))
}

func TestScriptsStopLongBeforeTheirGracePeriod(t *testing.T) {
	u := muster.NewUser(t)
	const grace = "terminationGracePeriodSeconds: 3600"
	c := u.Launch("stop", "",
		muster.Group{Name: "setup", Setup: "echo begun; sleep 1d; echo too late", Run: "sleep 1d", Pod: grace},
		muster.Group{Name: "run", Run: "echo begun; while :; do sleep 1d; done", Pod: grace},
		muster.Group{Name: "idle", Setup: "echo begun", Pod: grace})
	c.Until("two ready pods", func(s *musterv1.Cluster) bool { return s.GetReady() == 2 })
	for _, pod := range c.OwnPods() {
		u.AwaitLog(pod.Name, "main", "begun")
	}
	assert.Nil(t, c.Terminate().GetDiagnosis(), "the deaths that a stop causes are no problem")
}

func TestProgramUnderRunGetsToSaveItsWork(t *testing.T) {
	u := muster.NewUser(t)
	c := u.Launch("save", "", muster.Group{
		Run: `sh -c 'trap "sleep 3 && echo saved; sleep 2; exit" TERM; echo begun; sleep 1d & wait'` + "\necho next step",
		Pod: "terminationGracePeriodSeconds: 3600",
	})
	u.AwaitLog("save-worker-0", "main", "begun")
	stream, err := u.Pods().GetLogs("save-worker-0", &corev1.PodLogOptions{Follow: true}).Stream(t.Context())
	require.NoError(t, err)
	defer stream.Close()

	c.Terminate()
	log, err := io.ReadAll(stream)
	require.NoError(t, err)
	assert.Contains(t, string(log), "saved\n")
	assert.NotContains(t, string(log), "next step")
}

func TestACrashInAPipeIsNoSuccess(t *testing.T) {
	u := muster.NewUser(t)
	c := u.Launch("piped", "", muster.Group{Run: "sh -c 'exit 3' | tee /tmp/log\necho done"})
	assert.EqualValues(t, 3, c.AwaitFailure(musterv1.Cause_CAUSE_CONTAINER_FAILED).GetExitCode())
}

func TestAProgramSavesThroughItsHelpers(t *testing.T) {
	u := muster.NewUser(t)
	shared := u.NewFolder()
	const trainer = `sleep 1d >/dev/null & loader=$!; trap "sleep 1; kill $loader && echo saved; exit" TERM; echo begun; wait`
	c := u.Launch("save", "", shared.In(muster.Group{
		Run: "sh -c '" + trainer + "' | tee /shared/log\necho next step >>/shared/log", Pod: "terminationGracePeriodSeconds: 3600",
	}))
	u.AwaitLog("save-worker-0", "main", "begun")
	c.Terminate()
	assert.Equal(t, []string{"begun", "saved"}, shared.Words("log"))
}

func TestSetupUnderTheRestrictedProfile(t *testing.T) {
	u := muster.NewUser(t)
	enforceRestricted(u)
	c := u.Launch("locked", "", muster.Group{
		Setup: "id -u; touch /tmp/file || echo read-only",
		Container: `securityContext: {runAsNonRoot: true, runAsUser: 4321, readOnlyRootFilesystem: true, allowPrivilegeEscalation: false,
			capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}`,
	})
	c.Await(muster.Up)
	assert.Contains(t, u.AwaitLog("locked-worker-0", "main", "read-only\n"), "4321\n")
}

func TestSetupRunsAgainAfterRestart(t *testing.T) {
	u := muster.NewUser(t)
	c := u.Launch("again", "", muster.Group{
		Setup:     "[ -e /state/crashed ] || exit 0; echo second setup\n" + muster.Latch("setup"),
		Run:       "[ -e /state/crashed ] && exec sleep 1d\n" + muster.Latch("crash") + "touch /state/crashed; exit 3",
		Container: "volumeMounts: [{name: state, mountPath: /state}]",
		Pod:       "restartPolicy: Always, volumes: [{name: state, emptyDir: {}}]",
	})
	c.Await(muster.Up)
	u.Open("again-worker-0", "crash")
	c.Await(muster.Degraded)
	u.AwaitLog("again-worker-0", "main", "second setup")
	assert.Equal(t, muster.Degraded, u.Get("again").GetState(), "the first setup does not count for the second")

	u.Open("again-worker-0", "setup")
	assert.Nil(t, c.Await(muster.Up).GetDiagnosis())
	assert.Equal(t, []musterv1.State{muster.Init, muster.Up, muster.Degraded, muster.Up}, c.States())
}

func TestImageWithoutShell(t *testing.T) {
	u := muster.NewUser(t)
	plain := u.Launch("plain", "", muster.Group{Container: "image: REGISTRY/noshell"})
	scripted := u.Launch("scripted", "", muster.Group{Setup: "true", Container: "image: REGISTRY/noshell"})
	plain.Await(muster.Up)
	assert.Contains(t, scripted.AwaitFailure(musterv1.Cause_CAUSE_CONTAINER_START_FAILED).GetHint(), "init container")
}
