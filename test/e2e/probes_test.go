package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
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
	late := func(name, probes string) group {
		return group{name: name, setup: setup + latch("setup"), run: passChecks + run, container: probes}
	}
	// Such a setup leaves a server running, so the user's probes pass too soon. Only an exec probe can hold
	// such a pod back: docs/spec.md gives the limit that network startup and readiness probes then meet.
	early := func(name, probes string) group {
		return group{name: name, setup: passChecks + setup + latch("setup"), run: run, container: probes}
	}
	for name, tc := range map[string]struct {
		fields string
		groups []group
	}{
		"probes fail during setup": {"", []group{
			late("exec", execStartup),
			late("http", httpStartup),
			late("http-execready", httpStartup+execReadiness),
			late("http-httpready", httpStartup+httpReadiness),
			late("http-execlive", httpStartup+httpReadiness+execLiveness),
			late("all-http", httpStartup+httpReadiness+httpLiveness),
			late("live", httpLiveness),
			late("late-live", lateLiveness),
		}},
		"probes pass during setup": {"", []group{
			early("exec", execStartup),
			early("http", httpStartup),
			early("ready", httpReadiness),
			early("late-live", execReadiness+lateLiveness),
		}},
		"setup has no limit": {"timeouts: {setup: 0s}", []group{late("all-http", httpStartup+httpReadiness+httpLiveness)}},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			c := u.launch("probed", tc.fields, tc.groups...)
			c.awaitStage(musterv1.Stage_STAGE_SETUP)
			pods := names(c.ownPods())
			for _, pod := range pods {
				u.awaitLog(pod, "main", "overdue")
			}
			for _, pod := range c.ownPods() {
				assert.False(t, pod.Status.ContainerStatuses[0].Ready, pod.Name)
			}
			for _, status := range c.history() {
				assert.Zero(t, status.GetReady())
			}
			// Only an Event tells a probe that waits for setup from one that fails, and a busy kubelet sends it late.
			eventually(t, func(collect *assert.CollectT) {
				statuses := c.history()
				assert.Nil(collect, statuses[len(statuses)-1].GetDiagnosis())
			})

			for _, pod := range pods {
				u.open(pod, "setup")
			}
			c.await(up)
			for _, pod := range pods {
				u.awaitLog(pod, "main", "survived")
			}
			assert.Equal(t, []musterv1.State{initial, up}, c.states())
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
			u := newUser(t)
			c := u.launch("probed", tc.fields, group{setup: "sleep 3", run: "echo running; sleep 1d", container: tc.probes})
			diagnosis := c.awaitFailure(musterv1.Cause_CAUSE_PROBE_FAILED)
			assert.Contains(t, diagnosis.GetMessage(), strings.Fields(name)[0]+" probe")
			assert.Contains(t, diagnosis.GetLogTail(), "running", "setup was left to finish")
		})
	}
}

// This test runs alone. Only Events tell of this kill, and among many pods the kubelet sends them far too late.
func TestLivenessProbeKillsOnceSetupIsOver(t *testing.T) {
	u := userOf(t, sharedServer(t))
	c := u.launch("probed", "", group{setup: "sleep 3", run: "echo running; sleep 1d", container: "livenessProbe: {" + httpCheck + quick})
	diagnosis := c.awaitFailure(musterv1.Cause_CAUSE_PROBE_FAILED)
	assert.Contains(t, diagnosis.GetMessage(), "liveness probe")
	assert.Contains(t, diagnosis.GetLogTail(), "running")
}
