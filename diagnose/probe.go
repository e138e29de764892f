package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/podmeta"
)

const (
	startup   = "startup"
	readiness = "readiness"
	liveness  = "liveness"
)

var probeHints = map[string]string{
	startup:   "Check the startup probe's port, path or command. If the program needs longer to start, raise the probe's failureThreshold.",
	liveness:  "Check the liveness probe's port, path or command, and its timeoutSeconds. If the program is slow to start, add a startup probe.",
	readiness: "Check the readiness probe's port, path or command, and that the program listens on the pod's address, not only on localhost.",
}

func (c *container) probe(kind string) *corev1.Probe {
	switch kind {
	case startup:
		return c.spec.StartupProbe
	case readiness:
		return c.spec.ReadinessProbe
	default:
		return c.spec.LivenessProbe
	}
}

// userProbe reports whether the container has such a probe, other than to track setup.
func (c *container) userProbe(kind string) bool {
	return c.probe(kind) != nil && (!c.hasSetup || slices.Contains(c.userProbes, kind))
}

func (c *container) probeFailures(kind string) timeline {
	return c.events.with("Unhealthy").starting(strings.ToUpper(kind[:1]) + kind[1:] + " probe ")
}

// probeEvidence returns a probe's last failure: as words if they are the kubelet's, and as
// output if a command in the container wrote them.
func (c *container) probeEvidence(kind string) (words, output string) {
	_, result, _ := strings.Cut(c.probeFailures(kind).newest().message, ": ")
	if probe := c.probe(kind); probe == nil || probe.Exec != nil {
		return "", result
	}
	return result, ""
}

// fatalProbe returns the kind of probe for which the kubelet caused an exit, or "".
func (c *container) fatalProbe(exit *corev1.ContainerStateTerminated) string {
	if strings.Contains(exit.Message, podmeta.StartupExpired) {
		return startup
	}
	signalled := exit.ExitCode == exitKilled || exit.ExitCode == exitTerminated
	during := func(e event) bool {
		// A restart can fall in the same second as the kill before it.
		begun := e.last.After(exit.StartedAt.Time) || c.status.RestartCount == 0
		return begun && !e.first.After(exit.FinishedAt.Time)
	}
	for _, kind := range []string{liveness, startup} {
		kills := c.events.with("Killing").saying("failed " + kind + " probe")
		if slices.ContainsFunc(kills, during) {
			return kind
		}
		// In a long loop the spam filter drops the later kills.
		if len(kills) > 0 && (signalled || exit.ExitCode == 0 && c.restartsAfter(0)) && c.events.occurrences() >= spamBurst {
			return kind
		}
		if signalled && c.userProbe(kind) && c.exhaustedProbe(kind, exit) {
			return kind
		}
	}
	return ""
}

// exhaustedProbe reports whether a probe had failed often enough, just before an exit, to cause it.
func (c *container) exhaustedProbe(kind string, exit *corev1.ContainerStateTerminated) bool {
	failures := c.probeFailures(kind).where(func(e event) bool { return e.last.After(exit.StartedAt.Time) })
	return failures.occurrences() >= threshold(c.probe(kind)) && exit.FinishedAt.Sub(failures.newest().last) < time.Minute
}

func (in *inspection) readinessProblem(c *container) *problem {
	if c.status.Ready || !c.started() || !c.userProbe(readiness) {
		return nil
	}
	// A container may rightly be unready until the rest of its pod has started.
	if in.anyContainer(func(other *container) bool { return !other.created() || other.inSetup() }) {
		return nil
	}
	probe := c.spec.ReadinessProbe
	first := latest(c.status.State.Running.StartedAt.Add(time.Duration(probe.InitialDelaySeconds)*time.Second), c.startupPassedBy())
	if in.before(first.Add(period(probe) * time.Duration(threshold(probe)))) {
		return nil
	}
	words, output := c.probeEvidence(readiness)
	return &problem{
		verdict:   verdict{musterv1.Cause_CAUSE_PROBE_FAILED, stalled, probeHints[readiness]},
		message:   explained(fmt.Sprintf("%s is running, but its readiness probe does not pass", c.subject()), words),
		container: c.spec.Name,
		output:    output,
		at:        c.probeFailures(readiness).newest().last,
	}
}

// startupPassedBy estimates when the readiness probe began, which the status does not record.
func (c *container) startupPassedBy() time.Time {
	failures := c.probeFailures(startup)
	if c.spec.StartupProbe == nil || len(failures) == 0 {
		return time.Time{}
	}
	passed := failures[0].last.Add(period(c.spec.StartupProbe))
	if failures.occurrences() >= spamBurst/2 && c.probeFailures(readiness).newest().last.Before(failures[0].last) {
		// The spam filter may have dropped the later failures.
		return passed.Add(spamInterval)
	}
	return passed
}

func period(probe *corev1.Probe) time.Duration {
	return time.Duration(cmp.Or(probe.PeriodSeconds, 10)) * time.Second
}

func threshold(probe *corev1.Probe) int {
	return int(cmp.Or(probe.FailureThreshold, 3))
}
