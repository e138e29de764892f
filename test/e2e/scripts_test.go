package e2e

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

func TestScriptsArriveByteForByte(t *testing.T) {
	u := newUser(t)
	text := "$$ $$$ $(MUSTER_RANK) $$(MUSTER_RANK) $(NO_SUCH) ${HOME} `id` %s\n\t'single' \"double\" \\ \\n # ; & |\n\n  żółć 日本語 🚀 $\n"
	text += strings.Repeat("a long script costs $$5\n", 4000)
	script := "cat <<'END'\n" + text + "END\n"
	// It keeps running, because a busy node can lose the end of a burst of output from a container that exits.
	c := u.launch("exact", "", group{setup: script, run: script + "echo finished; sleep 1d # a comment with no newline"})
	c.await(up)
	assert.Equal(t, text+text+"finished\n", u.awaitLog("exact-worker-0", "main", "finished\n"))
}

func TestWhatRunsAfterSetup(t *testing.T) {
	u := newUser(t)
	c := u.launch("after", "",
		group{
			name:      "shells",
			setup:     "cd /tmp; export LEFT=over; set -eu; trap 'echo setup ends' EXIT; exit 0",
			run:       `false; echo "in $PWD with ${LEFT:-nothing} and $# arguments"`,
			container: "workingDir: /etc, command: [echo, overridden]",
		},
		group{
			name: "command", setup: "echo setup",
			container: `command: [printf, "[%s]"], args: ["two words", "", "rank $(MUSTER_RANK)", "$$(MUSTER_RANK)", "*"]`,
		})
	c.await(succeeded)
	assert.Equal(t, "setup ends\nin /etc with nothing and 0 arguments\n", u.awaitLog("after-shells-0", "main", "arguments"))
	assert.Equal(t, "setup\n[two words][][rank 1][$(MUSTER_RANK)][*]", u.awaitLog("after-command-0", "main", "[*]"))
}

func TestScriptsStopLongBeforeTheirGracePeriod(t *testing.T) {
	u := newUser(t)
	const grace = "terminationGracePeriodSeconds: 3600"
	c := u.launch("stop", "",
		group{name: "setup", setup: "echo begun; sleep 1d; echo too late", run: "sleep 1d", pod: grace},
		group{name: "run", run: "echo begun; while :; do sleep 1d; done", pod: grace},
		group{name: "idle", setup: "echo begun", pod: grace})
	c.until("two ready pods", func(s *musterv1.Cluster) bool { return s.GetReady() == 2 })
	for _, pod := range c.ownPods() {
		u.awaitLog(pod.Name, "main", "begun")
	}
	assert.Nil(t, c.terminate().GetDiagnosis(), "the deaths that a stop causes are no problem")
}

func TestProgramUnderRunGetsToSaveItsWork(t *testing.T) {
	u := newUser(t)
	c := u.launch("save", "", group{
		run: `sh -c 'trap "sleep 3 && echo saved; sleep 2; exit" TERM; echo begun; sleep 1d & wait'` + "\necho next step",
		pod: "terminationGracePeriodSeconds: 3600",
	})
	u.awaitLog("save-worker-0", "main", "begun")
	stream, err := u.pods().GetLogs("save-worker-0", &corev1.PodLogOptions{Follow: true}).Stream(t.Context())
	require.NoError(t, err)
	defer stream.Close()

	c.terminate()
	log, err := io.ReadAll(stream)
	require.NoError(t, err)
	assert.Contains(t, string(log), "saved\n")
	assert.NotContains(t, string(log), "next step")
}

func TestSetupUnderTheRestrictedProfile(t *testing.T) {
	u := newUser(t)
	u.enforceRestricted()
	c := u.launch("locked", "", group{
		setup: "id -u; touch /tmp/file || echo read-only",
		container: `securityContext: {runAsNonRoot: true, runAsUser: 4321, readOnlyRootFilesystem: true, allowPrivilegeEscalation: false,
			capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}`,
	})
	c.await(up)
	assert.Contains(t, u.awaitLog("locked-worker-0", "main", "read-only\n"), "4321\n")
}

func TestSetupRunsAgainAfterRestart(t *testing.T) {
	u := newUser(t)
	c := u.launch("again", "", group{
		setup:     "[ -e /state/crashed ] || exit 0; echo second setup\n" + latch("setup"),
		run:       "[ -e /state/crashed ] && exec sleep 1d\n" + latch("crash") + "touch /state/crashed; exit 3",
		container: "volumeMounts: [{name: state, mountPath: /state}]",
		pod:       "restartPolicy: Always, volumes: [{name: state, emptyDir: {}}]",
	})
	c.await(up)
	u.open("again-worker-0", "crash")
	c.await(degraded)
	u.awaitLog("again-worker-0", "main", "second setup")
	assert.Equal(t, degraded, u.get("again").GetState(), "the first setup does not count for the second")

	u.open("again-worker-0", "setup")
	assert.Nil(t, c.await(up).GetDiagnosis())
	assert.Equal(t, []musterv1.State{initial, up, degraded, up}, c.states())
}

func TestImageWithoutShell(t *testing.T) {
	u := newUser(t)
	plain := u.launch("plain", "", group{container: "image: REGISTRY/noshell"})
	scripted := u.launch("scripted", "", group{setup: "true", container: "image: REGISTRY/noshell"})
	plain.await(up)
	assert.Contains(t, scripted.awaitFailure(musterv1.Cause_CAUSE_CONTAINER_START_FAILED).GetHint(), "init container")
}
