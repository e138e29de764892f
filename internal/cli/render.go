package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/util/duration"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/text"
)

func key(c *musterv1.Cluster) string { return c.GetNamespace() + "/" + c.GetName() }

// word drops an enum's prefix. A value from a newer server shows as its number.
func word(enum fmt.Stringer) string {
	if _, name, ok := strings.Cut(enum.String(), "_"); ok {
		return name
	}
	return enum.String()
}

func readiness(c *musterv1.Cluster) string { return fmt.Sprintf("%d/%d", c.GetReady(), c.GetDesired()) }

func age(t *timestamppb.Timestamp, now time.Time) string {
	if t == nil {
		return "-"
	}
	return duration.HumanDuration(max(0, now.Sub(t.AsTime()))) // The server's clock may be ahead.
}

func moment(t *timestamppb.Timestamp, now time.Time) string {
	at := t.AsTime().In(now.Location()).Format(time.RFC3339)
	if left := t.AsTime().Sub(now); left >= time.Second {
		return at + " (in " + duration.HumanDuration(left) + ")"
	}
	return at + " (" + age(t, now) + " ago)"
}

// fields prints "Label:  value" lines.
type fields struct {
	w      io.Writer
	indent string
}

// add skips an empty value. It indents further lines, so that a pod's output cannot pass for a field.
func (f fields) add(label, value string) {
	const labelWidth = 11
	if value = strings.TrimRight(text.Printable(value), " \t\n"); value != "" {
		margin := "\n" + f.indent + strings.Repeat(" ", labelWidth)
		say(f.w, "%s%-*s%s", f.indent, labelWidth, label+":", strings.ReplaceAll(value, "\n", margin))
	}
}

// diagnosis ends with the hint, which is the line that a reader needs most.
func (f fields) diagnosis(d *musterv1.Diagnosis, now time.Time) {
	if d == nil {
		return
	}
	f.add("Cause", cause(d))
	f.add("Where", where(d))
	f.add("Message", d.GetMessage())
	f.add("Log tail", d.GetLogTail())
	f.add("Gives up", giveUp(d, now))
	f.add("Hint", d.GetHint())
}

func cause(d *musterv1.Diagnosis) string {
	if d.GetClass() == musterv1.Class_CLASS_UNSPECIFIED {
		return word(d.GetCause())
	}
	return word(d.GetCause()) + " (" + strings.ToLower(word(d.GetClass())) + ")"
}

func where(d *musterv1.Diagnosis) string {
	var parts []string
	for _, part := range [][2]string{{"pod", d.GetPod()}, {"container", d.GetContainer()}, {"node", d.GetNode()}} {
		if part[1] != "" {
			parts = append(parts, part[0]+" "+text.Line(part[1]))
		}
	}
	if d.ExitCode != nil {
		parts = append(parts, fmt.Sprintf("exit code %d", d.GetExitCode()))
	}
	return strings.Join(parts, ", ")
}

func giveUp(d *musterv1.Diagnosis, now time.Time) string {
	if d.GetGiveUpTime() == nil {
		return ""
	}
	retried := d.GetClass() == musterv1.Class_CLASS_BLOCKED || d.GetClass() == musterv1.Class_CLASS_TRANSIENT
	if retried && d.GetPod() != "" {
		return "at the first failed retry after " + moment(d.GetGiveUpTime(), now)
	}
	return "at " + moment(d.GetGiveUpTime(), now)
}
