package blueprint

import (
	"cmp"
	"math"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podmuster/muster/internal/gang/podmeta"
)

// Kubernetes' defaults.
const (
	defaultPeriodSeconds    = 10
	defaultTimeoutSeconds   = 1
	defaultFailureThreshold = 3
)

const (
	// requireSetup says why it fails, so that the probe's Event is not taken for a fault of the user's probe.
	requireSetup = "[ -s " + setupMarker + " ] || { echo '" + podmeta.SetupUnfinished + "'; exit 1; }; "
	noteStartup  = "echo >" + startupMarker + "; "
	// awaitSetup waits inside one probe, which spares the node an exec, and the user a warning, each second.
	awaitSetup = "i=0; until [ -s " + setupMarker + " ]; do [ $((i+=1)) -le 50 ] || exit 1; sleep 1; done"
)

func ownProbes(container *corev1.Container) string {
	var names []string
	if container.StartupProbe != nil {
		names = append(names, "startup")
	}
	if container.ReadinessProbe != nil {
		names = append(names, "readiness")
	}
	if container.LivenessProbe != nil {
		names = append(names, "liveness")
	}
	return strings.Join(names, ",")
}

// trackSetup changes a container's probes so that it is neither ready nor killed while setup runs.
// The kubelet counts a startup probe's budget from the container's start, so the wrapper takes that job
// over: the result is the budget in seconds, or 0 if the kubelet keeps it. docs/spec.md lists the cases.
func trackSetup(container *corev1.Container, setupLimit time.Duration) (budget int64) {
	// A liveness probe's initial delay is a startup budget too.
	if liveness := container.LivenessProbe; container.StartupProbe == nil && liveness != nil && liveness.InitialDelaySeconds > 0 {
		container.StartupProbe = liveness.DeepCopy()
		container.StartupProbe.InitialDelaySeconds = 0
		container.StartupProbe.PeriodSeconds = min(period(liveness), defaultPeriodSeconds)
		container.StartupProbe.FailureThreshold = probesIn(budgetOf(liveness), container.StartupProbe)
	}
	startup := container.StartupProbe
	if startup == nil {
		container.StartupProbe = shellProbe(awaitSetup, 1)
		return 0
	}

	budget = budgetOf(startup)
	// The other two probes run only once the startup probe has passed, so either can tell the wrapper that it has.
	switch {
	case startup.Exec != nil:
		wrap(startup, requireSetup+`"$@" || exit; `+noteStartup)
	case container.ReadinessProbe == nil:
		container.ReadinessProbe = shellProbe(noteStartup+requireSetup, 5)
		budget += firstRunOf(container.ReadinessProbe)
	case container.ReadinessProbe.Exec != nil:
		wrap(container.ReadinessProbe, noteStartup+requireSetup+`exec "$@"`)
		budget += firstRunOf(container.ReadinessProbe)
	case container.LivenessProbe == nil:
		container.LivenessProbe = shellProbe(noteStartup, 5)
		budget += firstRunOf(container.LivenessProbe)
	case container.LivenessProbe.Exec != nil:
		wrap(container.LivenessProbe, noteStartup+`exec "$@"`)
		budget += firstRunOf(container.LivenessProbe)
	case setupLimit > 0:
		startup.FailureThreshold = probesIn(budget+int64(setupLimit.Seconds()), startup)
		return 0
	default:
		budget = 0
	}
	startup.FailureThreshold = math.MaxInt32
	return budget
}

// shellProbe never makes the kubelet kill a container, nor take back its readiness.
func shellProbe(script string, periodSeconds int32) *corev1.Probe {
	probe := &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{Exec: &corev1.ExecAction{}},
		PeriodSeconds: periodSeconds, TimeoutSeconds: 60, FailureThreshold: math.MaxInt32,
	}
	wrap(probe, script)
	return probe
}

// wrap runs a script that has the probe's own command as its arguments.
func wrap(probe *corev1.Probe, script string) {
	probe.Exec.Command = append([]string{shell, "-c", literal(script), "muster"}, probe.Exec.Command...)
}

func period(probe *corev1.Probe) int32 {
	return max(cmp.Or(probe.PeriodSeconds, defaultPeriodSeconds), 1)
}

// budgetOf is the longest that the kubelet could let a probe fail, in seconds.
func budgetOf(probe *corev1.Probe) int64 {
	timeout := cmp.Or(probe.TimeoutSeconds, defaultTimeoutSeconds)
	tries := int64(cmp.Or(probe.FailureThreshold, defaultFailureThreshold))
	return min(int64(probe.InitialDelaySeconds)+tries*int64(max(period(probe), timeout))+int64(timeout), math.MaxInt32/2)
}

// firstRunOf is the longest that a probe may take to run after the startup probe has passed, in seconds.
func firstRunOf(probe *corev1.Probe) int64 {
	const statusLag = 3
	return int64(probe.InitialDelaySeconds) + int64(period(probe)) + statusLag
}

func probesIn(seconds int64, probe *corev1.Probe) int32 {
	return int32(min(seconds/int64(period(probe))+1, math.MaxInt32))
}
