package blueprint

import (
	"cmp"
	"fmt"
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
	// heldBack says why a probe fails, so that its Event is not taken for a fault of the user's probe.
	heldBack       = "{ echo '" + podmeta.SetupUnfinished + "'; exit 1; }; "
	requireRun     = "[ -s " + runMarker + " ] || " + heldBack
	passUntilRun   = "[ -s " + runMarker + " ] || exit 0; "
	noteStartup    = "echo >" + startupMarker + "; "
	awaitedSeconds = 60

	// These wait inside one probe, for less than awaitedSeconds, which spares the node an exec, and the
	// user a warning, each second. A whole gang may be waiting on awaitSetup, so it looks more often.
	awaitRun   = "i=0; until [ -s " + runMarker + " ]; do [ $((i+=1)) -le 50 ] || " + heldBack + "sleep 1; done; "
	awaitSetup = "i=0; until [ -s " + setupMarker + " ]; do [ $((i+=1)) -le 200 ] || " + heldBack +
		shortSleep + " || { sleep 1; i=$((i+3)); }; done; "
	// giveWay follows a wait. A pod that turns ready costs its kubelet more than it does to start a neighbour's run.
	giveWay = "[ $i = 0 ] || sleep 2"
	// shortSleep fails where sleep takes only whole seconds.
	shortSleep = "sleep 0.25 2>/dev/null"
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

// trackSetup changes a container's probes so that it is neither ready nor killed until run begins, and so that
// its status tells when setup has ended. If they cannot do it all, the pod needs the signal.
func trackSetup(container *corev1.Container, setupLimit time.Duration, together bool) (budget int64, needsSignal bool) {
	if together && ownProbes(container) == "" {
		// The kubelet first runs a readiness probe as soon as the container has started, whatever its period.
		container.StartupProbe, container.ReadinessProbe = shellProbe(awaitSetup, 1), shellProbe(awaitRun+giveWay, 30)
		return 0, false
	}
	if together {
		setupLimit = 0 // The wait for peers has no limit.
	}
	budget = holdProbes(container, setupLimit)
	return budget, together || container.StartupProbe.Exec == nil && container.ReadinessProbe.Exec == nil
}

// holdProbes keeps the user's probes from counting until run begins, which takes no longer than a limit, if there is one.
// The kubelet counts a startup probe's budget from the container's start, so the wrapper takes that job
// over: the result is the budget in seconds, or 0 if the kubelet keeps it. The comment on Group.setup lists the cases.
func holdProbes(container *corev1.Container, limit time.Duration) (budget int64) {
	// A liveness probe's initial delay is a startup budget too.
	if liveness := container.LivenessProbe; container.StartupProbe == nil && liveness != nil && liveness.InitialDelaySeconds > 0 {
		container.StartupProbe = liveness.DeepCopy()
		container.StartupProbe.InitialDelaySeconds = 0
		container.StartupProbe.PeriodSeconds = min(period(liveness), defaultPeriodSeconds)
		container.StartupProbe.FailureThreshold = probesIn(budgetOf(liveness), container.StartupProbe)
	}
	startup := container.StartupProbe
	if startup == nil {
		container.StartupProbe = shellProbe(awaitRun, 1)
		return 0
	}

	budget = budgetOf(startup)
	// A network startup probe passes early if setup leaves a server running.
	if liveness := container.LivenessProbe; startup.Exec == nil && liveness != nil && liveness.Exec != nil {
		wrap(liveness, passUntilRun+`exec "$@"`)
	}
	// The other two probes run only once the startup probe has passed, so either can tell the wrapper that it has.
	switch {
	case startup.Exec != nil:
		timeout := cmp.Or(startup.TimeoutSeconds, defaultTimeoutSeconds)
		wrap(startup, awaitRun+checkWithin(timeout)+noteStartup)
		startup.TimeoutSeconds = min(timeout, math.MaxInt32-awaitedSeconds) + awaitedSeconds
	case container.ReadinessProbe == nil:
		container.ReadinessProbe = shellProbe(noteStartup+requireRun, 5)
		budget += firstRunOf(container.ReadinessProbe)
	case container.ReadinessProbe.Exec != nil:
		wrap(container.ReadinessProbe, noteStartup+requireRun+`exec "$@"`)
		budget += firstRunOf(container.ReadinessProbe)
	case container.LivenessProbe == nil:
		container.LivenessProbe = shellProbe(noteStartup, 5)
		budget += firstRunOf(container.LivenessProbe)
	case container.LivenessProbe.Exec != nil:
		wrap(container.LivenessProbe, noteStartup+`exec "$@"`)
		budget += firstRunOf(container.LivenessProbe)
	case limit > 0:
		startup.FailureThreshold = probesIn(budget+int64(limit.Seconds()), startup)
		return 0
	default:
		budget = 0
	}
	startup.FailureThreshold = math.MaxInt32
	return budget
}

// checkWithin runs the user's check under its own timeout, since the probe's also covers the wait before it.
func checkWithin(seconds int32) string {
	return fmt.Sprintf(`"$@" & check=$!; (sleep %d && kill -KILL $check) >/dev/null 2>&1 & `+
		`wait $check; status=$?; kill $! 2>/dev/null; [ $status = 0 ] || exit $status; `, seconds)
}

// shellProbe never makes the kubelet kill a container, nor take back its readiness.
func shellProbe(script string, periodSeconds int32) *corev1.Probe {
	probe := &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{Exec: &corev1.ExecAction{}},
		PeriodSeconds: periodSeconds, TimeoutSeconds: awaitedSeconds, FailureThreshold: math.MaxInt32,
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
