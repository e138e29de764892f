package blueprint

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// probeOf makes a probe of a kind: "none", "exec", "tcp", or "late" for tcp with an initial delay.
func probeOf(kind string) *corev1.Probe {
	probe := &corev1.Probe{PeriodSeconds: 2, FailureThreshold: 5}
	switch kind {
	case "none":
		return nil
	case "exec":
		probe.Exec = &corev1.ExecAction{Command: []string{"check", "$(PORT)"}}
		return probe
	case "late":
		probe.InitialDelaySeconds = 30
	}
	probe.TCPSocket = &corev1.TCPSocketAction{Port: intstr.FromInt32(80)}
	return probe
}

func runs(probe *corev1.Probe, script string) bool {
	return probe != nil && probe.Exec != nil && strings.Contains(strings.Join(probe.Exec.Command, " "), script)
}

func TestEveryMixOfProbes(t *testing.T) {
	for _, startup := range []string{"none", "exec", "tcp"} {
		for _, readiness := range []string{"none", "exec", "tcp"} {
			for _, liveness := range []string{"none", "exec", "tcp", "late"} {
				t.Run(startup+" "+readiness+" "+liveness, func(t *testing.T) {
					own := &corev1.Container{StartupProbe: probeOf(startup), ReadinessProbe: probeOf(readiness), LivenessProbe: probeOf(liveness)}
					c := own.DeepCopy()
					budget, signalled := trackSetup(c, time.Hour, false)

					assertKept(t, own.StartupProbe, c.StartupProbe)
					assertKept(t, own.ReadinessProbe, c.ReadinessProbe)
					assertKept(t, own.LivenessProbe, c.LivenessProbe)
					if own.LivenessProbe != nil {
						assert.Equal(t, own.LivenessProbe.FailureThreshold, c.LivenessProbe.FailureThreshold)
					}
					assert.Greater(t, int64(c.StartupProbe.FailureThreshold)*int64(c.StartupProbe.PeriodSeconds), int64(3600), "the kubelet lets setup finish")
					assert.NotEqual(t, signalled, runs(c.StartupProbe, runMarker) || runs(c.ReadinessProbe, runMarker), "a probe waits for setup, or else the signal")

					together := own.DeepCopy()
					_, signalled = trackSetup(together, time.Hour, true)
					assert.Equal(t, ownProbes(own) != "", signalled)
					assert.EqualValues(t, math.MaxInt32, together.StartupProbe.FailureThreshold, "the kubelet lets it wait for its peers")

					told := runs(c.StartupProbe, noteStartup) || runs(c.ReadinessProbe, noteStartup) || runs(c.LivenessProbe, noteStartup)
					assert.Equal(t, told, budget > 0, "the wrapper keeps a budget only if it can learn that the probe has passed")
					if startup != "none" || liveness == "late" {
						assert.True(t, budget > 10 || c.StartupProbe.FailureThreshold < math.MaxInt32, "someone keeps the budget")
					}
				})
			}
		}
	}
}

// assertKept checks that the user's own check still runs, at its own pace.
func assertKept(t *testing.T, own, changed *corev1.Probe) {
	t.Helper()
	if own == nil {
		return
	}
	assert.Equal(t, own.PeriodSeconds, changed.PeriodSeconds)
	assert.Equal(t, own.TCPSocket, changed.TCPSocket)
	if own.Exec != nil {
		assert.Equal(t, own.Exec.Command, changed.Exec.Command[len(changed.Exec.Command)-len(own.Exec.Command):])
	}
}

func TestBudgetsDoNotOverflow(t *testing.T) {
	for _, others := range []string{"none", "tcp"} {
		for _, limit := range []time.Duration{0, 365 * 24 * time.Hour} {
			c := &corev1.Container{StartupProbe: probeOf("tcp"), ReadinessProbe: probeOf(others), LivenessProbe: probeOf(others)}
			c.StartupProbe.FailureThreshold, c.StartupProbe.TimeoutSeconds = math.MaxInt32, math.MaxInt32
			budget, _ := trackSetup(c, limit, false)
			assert.True(t, budget >= 0 && budget <= math.MaxInt32, "sleep takes %d", budget)
			assert.Greater(t, c.StartupProbe.FailureThreshold, int32(1<<20))
		}
	}
}
