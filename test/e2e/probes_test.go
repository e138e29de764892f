package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/muster"
)

// Left to itself, the kubelet would kill a container after three seconds of either check failing.
const (
	hasty     = "periodSeconds: 1, timeoutSeconds: 3, failureThreshold: 3"
	execCheck = "exec: {command: [test, -e, /tmp/serving]}, "
	httpCheck = "httpGet: {port: 8080, path: /image-name}, "

	execStartup   = "startupProbe: {" + execCheck + hasty + "}, "
	httpStartup   = "startupProbe: {" + httpCheck + hasty + "}, "
	execReadiness = "readinessProbe: {" + execCheck + "periodSeconds: 3, timeoutSeconds: 30}, "
	httpReadiness = "readinessProbe: {" + httpCheck + "periodSeconds: 3, timeoutSeconds: 30}, "
	execLiveness  = "livenessProbe: {" + execCheck + "periodSeconds: 3, timeoutSeconds: 30}, "
	httpLiveness  = "livenessProbe: {" + httpCheck + hasty + "}, "
	lateLiveness  = "livenessProbe: {" + httpCheck + "initialDelaySeconds: 2, " + hasty + "}, "

	// quick ends a probe that is never meant to pass.
	quick = "periodSeconds: 1, failureThreshold: 2}"

	passChecks = "touch /tmp/serving; " + serveName
)

func TestProbesWaitForSetup(t *testing.T) {
	t.Parallel()
	// The sleeps outlast the startup budgets: 12 s from the start, and at most 20 s from the end of setup.
	const (
		setup = "sleep 13; echo overdue\n"
		run   = "sleep 21; echo survived; sleep 1d"
	)
	late := func(name, probes string) muster.Group {
		return muster.Group{Name: name, Setup: setup + muster.Latch("setup"), Run: passChecks + run, Container: probes}
	}
	// Such a setup leaves a server running, so the user's probes pass too soon. With network startup and
	// readiness probes, the container is then ready though its pod is not: test/nodes has that case.
	early := func(name, probes string) muster.Group {
		return muster.Group{Name: name, Setup: passChecks + setup + muster.Latch("setup"), Run: run, Container: probes}
	}
	for name, tc := range map[string]struct {
		fields string
		groups []muster.Group
	}{
		"probes fail during setup": {"", []muster.Group{
			late("exec", execStartup),
			late("http", httpStartup),
			late("http-execready", httpStartup+execReadiness),
			late("http-httpready", httpStartup+httpReadiness),
			late("http-execlive", httpStartup+httpReadiness+execLiveness),
			late("all-http", httpStartup+httpReadiness+httpLiveness),
			late("live", httpLiveness),
			late("late-live", lateLiveness),
		}},
		"probes pass during setup": {"", []muster.Group{
			early("exec", execStartup),
			early("http", httpStartup),
			early("ready", httpReadiness),
			early("late-live", execReadiness+lateLiveness),
		}},
		"setup has no limit": {"timeouts: {setup: 0s}", []muster.Group{late("all-http", httpStartup+httpReadiness+httpLiveness)}},
	} {
		t.Run(name, func(t *testing.T) {
			u := muster.NewUser(t)
			c := u.Launch("probed", tc.fields, tc.groups...)
			c.AwaitStage(musterv1.Stage_STAGE_SETUP)
			pods := muster.Names(c.OwnPods())
			for _, pod := range pods {
				u.AwaitLog(pod, "main", "overdue")
			}
			for _, pod := range c.OwnPods() {
				assert.False(t, pod.Status.ContainerStatuses[0].Ready, pod.Name)
			}
			for _, status := range c.History() {
				assert.Zero(t, status.GetReady())
			}
			// Only an Event tells a probe that waits for setup from one that fails, and a busy kubelet sends it late.
			harness.Eventually(t, func(collect *assert.CollectT) {
				statuses := c.History()
				assert.Nil(collect, statuses[len(statuses)-1].GetDiagnosis())
			})

			for _, pod := range pods {
				u.Open(pod, "setup")
			}
			c.Await(muster.Up)
			for _, pod := range pods {
				u.AwaitLog(pod, "main", "survived")
			}
			assert.Equal(t, []musterv1.State{muster.Init, muster.Up}, c.States())
		})
	}
}

func TestProbeThatNeverPasses(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ fields, probes string }{
		// The setup timeout is half an hour, so these can end only by the probe's own budget.
		"startup by exec":       {"", "startupProbe: {" + execCheck + quick},
		"startup by http":       {"", "startupProbe: {" + httpCheck + quick},
		"liveness with a delay": {"", "livenessProbe: {" + httpCheck + "initialDelaySeconds: 2, " + quick},
		"readiness":             {"timeouts: {setup: 30s}", "readinessProbe: {" + httpCheck + quick},
	} {
		t.Run(name, func(t *testing.T) {
			u := muster.NewUser(t)
			c := u.Launch("probed", tc.fields, muster.Group{Setup: "sleep 3", Run: "echo running; sleep 1d", Container: tc.probes})
			diagnosis := c.AwaitFailure(musterv1.Cause_CAUSE_PROBE_FAILED)
			assert.Contains(t, diagnosis.GetMessage(), strings.Fields(name)[0]+" probe")
			assert.Contains(t, diagnosis.GetLogTail(), "running", "setup was left to finish")
		})
	}
}

// This test runs alone. Only Events tell of this kill, and among many pods the kubelet sends them far too late.
func TestLivenessProbeKillsOnceSetupIsOver(t *testing.T) {
	u := muster.UserOf(t, muster.SharedServer(t))
	c := u.Launch("probed", "", muster.Group{Setup: "sleep 3", Run: "echo running; sleep 1d", Container: "livenessProbe: {" + httpCheck + quick})
	diagnosis := c.AwaitFailure(musterv1.Cause_CAUSE_PROBE_FAILED)
	assert.Contains(t, diagnosis.GetMessage(), "liveness probe")
	assert.Contains(t, diagnosis.GetLogTail(), "running")
}
