package diagnose

import (
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/podmeta"
	"github.com/podmuster/muster/internal/text"
)

const (
	wrongFormatHint = "The program is built for another CPU, or is a script with no #! line. Build the image for the node's platform, or choose nodes by kubernetes.io/arch."
	networkHint     = "The output shows a network failure. If pods need a proxy to reach that host, set spec.proxy; if they must bypass it, add the host to spec.proxy.noProxy."
)

var networkFailure = regexp.MustCompile(`(?i)network is unreachable|no route to host|connection (refused|timed out|reset)|` +
	`could not resolve|unable to resolve|temporary failure (in name resolution|resolving)|name or service not known|no such host|bad address '|` +
	`i/o timeout|tls handshake timeout|connect ?timeout|download timed out|failed to (connect|establish a new connection)|could not connect|` +
	`proxyerror|proxyconnect|proxy authentication required|\b(enotfound|eai_again|etimedout|econnrefused)\b|unknownhostexception`)

// WithLog returns a copy of d with the end of a container's output as its log tail, and with a
// sharper hint if the output suggests one. Empty output leaves the termination message in place.
func WithLog(d *musterv1.Diagnosis, output string) *musterv1.Diagnosis {
	if d == nil {
		return nil
	}
	d = proto.CloneOf(d)
	attachOutput(d, output)
	return d
}

func attachOutput(d *musterv1.Diagnosis, output string) {
	if output = withoutMarks(output); output == "" {
		return
	}
	// Cutting comes last, so that it cannot part a password from its URL.
	d.LogTail = text.Tail(redact(output), maxLogTail)

	if !slices.Contains([]musterv1.Cause{
		musterv1.Cause_CAUSE_INIT_FAILED, musterv1.Cause_CAUSE_SETUP_FAILED,
		musterv1.Cause_CAUSE_CONTAINER_FAILED, musterv1.Cause_CAUSE_STAGE_TIMEOUT,
	}, d.GetCause()) {
		return
	}
	var sharper string
	switch {
	case strings.Contains(strings.ToLower(d.GetLogTail()), "exec format error"):
		sharper = wrongFormatHint
	case networkFailure.MatchString(d.GetLogTail()):
		sharper = networkHint
	}
	if !strings.Contains(d.GetHint(), sharper) {
		d.Hint = bounded(sharper + " " + strings.Replace(d.GetHint(), downloadHint, "", 1))
	}
}

var marks = strings.NewReplacer(
	podmeta.SetupUnfinished+"\n", "", podmeta.SetupUnfinished, "",
	podmeta.StartupExpired+"\n", "", podmeta.StartupExpired, "",
)

// withoutMarks drops the lines that Muster's own wrapper writes.
func withoutMarks(output string) string {
	return strings.TrimRight(marks.Replace(output), " \t\r\n")
}

// LogSource reports whether the container that d names has a log worth fetching, and whether
// that is the log of its previous instance.
func LogSource(pod *corev1.Pod, d *musterv1.Diagnosis) (previous, ok bool) {
	for _, c := range containersOf(pod, nil) {
		if c.spec.Name != d.GetContainer() {
			continue
		}
		wrote := func(exit *corev1.ContainerStateTerminated) bool {
			return exit != nil && !neverRan(exit) && exit.Reason != reasonStatusUnknown
		}
		last := c.status.LastTerminationState.Terminated
		switch {
		case c.status.State.Terminated != nil:
			return false, wrote(c.status.State.Terminated)
		case d.ExitCode != nil && last != nil:
			return wrote(last), wrote(last)
		default:
			return false, c.running()
		}
	}
	return false, false
}
