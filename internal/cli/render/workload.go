package render

import (
	"fmt"
	"io"
	"path"
	"time"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/text"
	"github.com/podmuster/muster/internal/workload"
)

// Workload is what explain knows of an owner of pods.
type Workload struct {
	Kind, Namespace, Name string
	State                 workload.State
	// Diagnosis is the one that leads.
	Diagnosis *musterv1.Diagnosis
	Pods      []Finding
	// Earlier counts the pods of earlier revisions and runs.
	Earlier int
}

func (w Workload) String() string { return text.Line(w.Kind + " " + path.Join(w.Namespace, w.Name)) }

func (w Workload) verdict() string {
	if w.State == workload.Starting && len(w.Pods) == 0 {
		return "has no pods, and gives no reason"
	}
	return map[workload.State]string{
		workload.Starting: "is starting, with no problem seen", workload.Problem: "has a problem",
		workload.Ready: "is ready", workload.Completed: "has completed", workload.Failed: "has failed",
	}[w.State]
}

// Step is one line on how a wait is going.
func (w Workload) Step() string {
	if w.Diagnosis != nil {
		return fmt.Sprintf("%s: %s", cause(w.Diagnosis), text.Line(w.Diagnosis.GetMessage()))
	}
	up := 0
	for _, f := range w.Pods {
		if f.Up {
			up++
		}
	}
	if len(w.Pods) == 0 {
		return fmt.Sprintf("%s has no pods yet.", w)
	}
	return fmt.Sprintf("%s has %d of %s up.", w, up, text.Count(len(w.Pods), "pod"))
}

// Print puts the leading diagnosis first, and then the pods' other causes.
func (w Workload) Print(out io.Writer, format Format, now time.Time) error {
	if format != Text {
		return format.Write(out, struct {
			Kind      string         `json:"kind"`
			Namespace string         `json:"namespace"`
			Name      string         `json:"name"`
			State     workload.State `json:"state"`
			podsDocument
		}{w.Kind, w.Namespace, w.Name, w.State, documentOf(w.Diagnosis, w.Pods, true)})
	}
	text.Say(out, "%s %s.", w, w.verdict())
	details := fields{w: out, indent: "  "}
	details.diagnosis(w.Diagnosis, now)
	for _, group := range GroupByCause(w.Pods) {
		// An owner deletes its own pods as it stops or starts over.
		if other := group[0].Diagnosis.GetCause(); w.Diagnosis != nil && other != w.Diagnosis.GetCause() && other != musterv1.Cause_CAUSE_POD_DELETED {
			text.Say(out, "")
			group.print(out, "", false, now)
		}
	}
	if len(w.Pods) > 0 {
		text.Say(out, "\n%s", tally(w.Pods))
	}
	if w.Earlier > 0 {
		text.Say(out, "Left out: %s of an earlier revision or run.", text.Count(w.Earlier, "pod"))
	}
	return nil
}
