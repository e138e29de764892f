package nodes

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/podmeta"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/muster"
	"github.com/podmuster/muster/test/harness/node"
)

const (
	together = "startTogether: true, "
	serve    = "touch /tmp/serving; httpd -p 8080 -h /tmp; "

	// Left to itself, the kubelet would kill a container after three seconds of either check failing.
	hastyExec = "{exec: {command: [test, -e, /tmp/serving]}, periodSeconds: 1, timeoutSeconds: 3}, "
	hastyHTTP = "{httpGet: {port: 8080, path: /serving}, periodSeconds: 1, timeoutSeconds: 3}, "
)

// stage is a folder that a test shares with its pods. They note their steps in it, and wait for the test's cues.
type stage struct {
	*muster.User
	folder string
}

// TestStartingTogether shares two workers among its subtests.
func TestStartingTogether(t *testing.T) {
	t.Parallel()
	workers := node.AddMany(t, 2)
	for name, test := range map[string]func(*testing.T, []*node.Worker){
		"a slow setup":             waitsForASlowSetup,
		"a slow pull":              waitsForASlowPull,
		"a failing peer":           nobodyRunsIfAPeerFails,
		"probes":                   waitingSparesTheProbes,
		"a probe that fails":       aProbeStillHasItsBudget,
		"a replacement":            latecomersDoNotWait,
		"a killed server":          theWaitOutlivesTheServer,
		"a stop":                   aStopEndsTheWait,
		"troubles of the signal":   theSignalIsNeverBlamed,
		"probes pass during setup": noPodIsReadyDuringSetup,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, workers)
		})
	}
}

func newStage(t *testing.T, server *muster.Server) *stage {
	return &stage{muster.UserOf(t, server), node.SharedFolder(t).HostPath.Path}
}

// on puts a group on a worker, with the folder.
func (s *stage) on(worker *node.Worker, g muster.Group) muster.Group {
	g.Container += "volumeMounts: [{name: shared, mountPath: /shared}]"
	g.Pod += fmt.Sprintf("volumes: [{name: shared, hostPath: {path: %q}}], tolerations: [{operator: Exists}], nodeSelector: {kubernetes.io/hostname: %s}",
		s.folder, worker.Name)
	return g
}

func note(step string) string { return "echo " + step + " >>/shared/steps; " }

func awaitCue(cue string) string { return "until [ -e /shared/" + cue + " ]; do sleep 0.5; done; " }

func (s *stage) cue(cue string) {
	require.NoError(s.T, os.WriteFile(filepath.Join(s.folder, cue), nil, 0o600))
}

func (s *stage) steps() []string {
	steps, _ := os.ReadFile(filepath.Join(s.folder, "steps")) // There is no file before the first step.
	return strings.Fields(string(steps))
}

func (s *stage) awaitSteps(step string, count int) {
	s.T.Helper()
	harness.Eventually(s.T, func(c *assert.CollectT) {
		assert.Len(c, slices.DeleteFunc(s.steps(), func(each string) bool { return each != step }), count)
	})
}

func awaitWaiting(c *muster.Cluster, count int, slowest string) (summary string) {
	c.T.Helper()
	summary = fmt.Sprintf("%d waiting for peers, the slowest of which is %s", count, slowest)
	harness.Eventually(c.T, func(collect *assert.CollectT) {
		described, err := c.RPC.DescribeCluster(c.T.Context(), &musterv1.DescribeClusterRequest{Namespace: c.Namespace, Name: c.Name})
		require.NoError(collect, err)
		assert.Contains(collect, described.GetProgress().GetSummary(), summary)
	})
	return summary
}

func assertNeverReady(c *muster.Cluster) {
	c.T.Helper()
	for _, status := range c.History() {
		assert.Zero(c.T, status.GetReady())
		assert.Nil(c.T, status.GetDiagnosis())
	}
	for _, pod := range c.OwnPods() {
		assert.False(c.T, isReady(&pod), pod.Name)
	}
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func waitsForASlowSetup(t *testing.T, workers []*node.Worker) {
	s := newStage(t, muster.SharedServer(t))
	c := s.Launch("even", together,
		s.on(workers[0], muster.Group{Name: "quick", Setup: note("setup"), Run: note("run")}),
		s.on(workers[0], muster.Group{Name: "bare", Run: note("run"), Pod: "nodeName: " + workers[0].Name + ", "}),
		s.on(workers[0], muster.Group{Name: "locked", Container: `command: [sh, -c], args: ["` + note("run") + `"], ` +
			"securityContext: {runAsUser: 4321, readOnlyRootFilesystem: true}, readinessProbe: " + hastyExec}),
		s.on(workers[1], muster.Group{Name: "slow", Setup: awaitCue("go") + note("setup") + "chmod a+w /shared/steps", Run: note("run")}))

	summary := awaitWaiting(c, 3, "even-slow-0")
	assertNeverReady(c)
	assert.Contains(t, s.Run(0, "status", "even").Text(), summary)
	assert.Contains(t, s.Run(0, "describe", "even").Text(), summary)
	explain := s.CLI("", "explain", "-l", podmeta.LabelCluster+"=even")
	explain.Wait(t)
	assert.Contains(t, explain.Text(), "the slowest of which is even-slow-0")

	s.cue("go")
	c.Await(muster.Succeeded)
	assert.Equal(t, []string{"setup", "setup", "run", "run", "run", "run"}, s.steps())
	harness.Eventually(t, func(collect *assert.CollectT) {
		assert.Equal(collect, corev1.PodSucceeded, s.Pod("even-locked-0").Status.Phase, "the signal ends with its pod")
	})
	assert.NotContains(t, s.Run(0, "logs", "even").Text(), podmeta.SignalContainer)
}

func waitsForASlowPull(t *testing.T, workers []*node.Worker) {
	s := newStage(t, muster.SharedServer(t))
	c := s.Launch("pull", together+"timeouts: {setup: 15s}",
		s.on(workers[0], muster.Group{Name: "quick", Setup: note("setup"), Run: note("run")}),
		s.on(workers[1], muster.Group{Name: "slow", Setup: note("setup"), Run: note("run"), Container: "image: REGISTRY/slow/30/NAMESPACE, "}))
	awaitWaiting(c, 1, "pull-slow-0")
	c.Await(muster.Succeeded)
	assert.Equal(t, []string{"setup", "setup", "run", "run"}, s.steps())
}

func nobodyRunsIfAPeerFails(t *testing.T, workers []*node.Worker) {
	s := newStage(t, muster.SharedServer(t))
	c := s.Launch("half", together,
		s.on(workers[0], muster.Group{Run: note("run")}),
		s.on(workers[1], muster.Group{Name: "late", Setup: awaitCue("go") + "exit 4"}))
	awaitWaiting(c, 1, "half-late-0")
	s.cue("go")
	assert.Equal(t, "half-late-0", c.AwaitFailure(musterv1.Cause_CAUSE_SETUP_FAILED).GetPod())
	assert.Empty(t, s.steps())
}

func waitingSparesTheProbes(t *testing.T, workers []*node.Worker) {
	s := newStage(t, muster.SharedServer(t))
	probes := map[string]string{
		"exec-startup": "startupProbe: " + hastyExec,
		"exec-others":  "readinessProbe: " + hastyExec + "livenessProbe: " + hastyExec,
		"http-others":  "readinessProbe: " + hastyHTTP + "livenessProbe: " + hastyHTTP,
		"noisy-late":   "livenessProbe: " + strings.Replace(hastyHTTP, "{", "{initialDelaySeconds: 2, ", 1),
		"noisy-all":    "startupProbe: " + hastyHTTP + "readinessProbe: " + hastyHTTP + "livenessProbe: " + hastyHTTP,
	}
	// The sleep outlasts the longest budget, of 22 s.
	groups := []muster.Group{s.on(workers[0], muster.Group{Name: "slow", Setup: awaitCue("go") + "sleep 23; " + note("overdue") + awaitCue("end")})}
	for name, probe := range probes {
		groups = append(groups, s.on(workers[len(groups)%2], muster.Group{Name: name, Run: serve + "sleep 1d", Container: probe}))
	}
	c := s.Launch("probed", together, groups...)
	awaitWaiting(c, len(probes), "probed-slow-0")
	s.cue("go")
	s.awaitSteps("overdue", 1)
	assertNeverReady(c)
	failures, err := s.Kube.CoreV1().Events(s.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=Unhealthy"})
	require.NoError(t, err)
	for _, event := range failures.Items {
		// Nothing keeps the kubelet from running a network startup probe.
		if !strings.Contains(event.InvolvedObject.Name, "noisy") {
			assert.Less(t, event.Count, int32(5), "%s: %s", event.InvolvedObject.Name, event.Message)
		}
	}

	s.cue("end")
	assert.EqualValues(t, len(groups), c.Await(muster.Up).GetReady())
}

func aProbeStillHasItsBudget(t *testing.T, workers []*node.Worker) {
	s := newStage(t, muster.SharedServer(t))
	c := s.Launch("stuck", together, s.on(workers[0], muster.Group{
		Run: "echo running; sleep 1d", Container: "startupProbe: {exec: {command: [sleep, 1d]}, periodSeconds: 1, failureThreshold: 2}, ",
	}))
	assert.Contains(t, c.AwaitFailure(musterv1.Cause_CAUSE_PROBE_FAILED).GetLogTail(), "running")
}

func latecomersDoNotWait(t *testing.T, workers []*node.Worker) {
	s := newStage(t, muster.SharedServer(t))
	const always = "restartPolicy: Always, "
	c := s.Launch("pair", together,
		s.on(workers[0], muster.Group{Name: "lost", Run: note("run") + "sleep 1d", Pod: always}),
		s.on(workers[1], muster.Group{Name: "crashing", Run: note("run") + awaitCue("crash") + "rm /shared/crash; exit 1", Pod: always}))
	c.Await(muster.Up)

	require.NoError(t, s.Pods().Delete(t.Context(), "pair-lost-0", metav1.DeleteOptions{}))
	c.Await(muster.Degraded)
	c.Await(muster.Up)
	s.awaitSteps("run", 3)
	s.cue("crash")
	s.awaitSteps("run", 4)
}

func theWaitOutlivesTheServer(t *testing.T, workers []*node.Worker) {
	server := muster.StartServer(t, node.Kubeconfig(t))
	s := newStage(t, server)
	c := s.Launch("kept", together,
		s.on(workers[0], muster.Group{Run: note("run")}),
		s.on(workers[1], muster.Group{Name: "slow", Setup: awaitCue("go") + note("setup"), Run: note("run")}))
	awaitWaiting(c, 1, "kept-slow-0")

	server.Process.Kill()
	s.cue("go")
	harness.Eventually(t, func(collect *assert.CollectT) {
		assert.True(collect, *s.Pod("kept-slow-0").Status.ContainerStatuses[0].Started)
	})
	assert.Equal(t, []string{"setup"}, s.steps())
	server.Start(t)
	c.Await(muster.Succeeded)
	assert.Equal(t, []string{"setup", "run", "run"}, s.steps())
}

// The grace period is longer than any test waits.
func aStopEndsTheWait(t *testing.T, workers []*node.Worker) {
	s := newStage(t, muster.SharedServer(t))
	c := s.Launch("stopped", together,
		s.on(workers[0], muster.Group{Run: note("run"), Container: "readinessProbe: " + hastyHTTP, Pod: "terminationGracePeriodSeconds: 3600, "}),
		muster.Group{Name: "absent", Run: "true", Pod: muster.Unplaced})
	awaitWaiting(c, 1, "stopped-absent-0")
	c.Terminate()
	assert.Empty(t, s.steps())
}

func theSignalIsNeverBlamed(t *testing.T, workers []*node.Worker) {
	s := newStage(t, muster.SharedServer(t))
	for image, cause := range map[string]musterv1.Cause{
		"missing": musterv1.Cause_CAUSE_IMAGE_NOT_FOUND, "noshell": musterv1.Cause_CAUSE_CONTAINER_START_FAILED,
	} {
		c := s.Launch(image, together, s.on(workers[1], muster.Group{Run: "true", Container: "image: REGISTRY/" + image + ", readinessProbe: " + hastyHTTP}))
		diagnosis := c.AwaitFailure(cause)
		assert.Equal(t, "main", diagnosis.GetContainer())
		assert.NotContains(t, diagnosis.GetMessage(), "sidecar")
	}
}

// This launch has no startTogether. Its setup leaves a server running, before and after a restart.
func noPodIsReadyDuringSetup(t *testing.T, workers []*node.Worker) {
	s := newStage(t, muster.SharedServer(t))
	c := s.Launch("early", "", s.on(workers[0], muster.Group{
		Setup: serve + awaitCue("go") + "rm /shared/go", Run: awaitCue("crash") + "rm /shared/crash; exit 1",
		Container: "startupProbe: " + hastyHTTP + "readinessProbe: " + hastyHTTP, Pod: "restartPolicy: Always, ",
	}))
	c.AwaitStage(musterv1.Stage_STAGE_SETUP)
	probesPass := func(restarts int32) (pod *corev1.Pod) {
		harness.Eventually(t, func(collect *assert.CollectT) {
			pod = s.Pod("early-worker-0")
			require.Len(collect, pod.Status.ContainerStatuses, 1)
			assert.True(collect, pod.Status.ContainerStatuses[0].Ready && pod.Status.ContainerStatuses[0].RestartCount == restarts)
		})
		return pod
	}
	probesPass(0)
	assertNeverReady(c)
	s.cue("go")
	c.Await(muster.Up)

	s.cue("crash")
	assert.False(t, isReady(probesPass(1)))
	c.Await(muster.Degraded)
	s.cue("go")
	c.Await(muster.Up)
}
