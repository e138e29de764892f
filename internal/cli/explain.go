package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podmuster/muster/diagnose"
	"github.com/podmuster/muster/internal/gang/manifest"
	"github.com/podmuster/muster/internal/text"
)

type explainOptions struct {
	options

	file          string
	now           string
	selector      string
	allNamespaces bool
	watch         bool
}

// finding is what explain knows of one pod.
type finding struct {
	pod    *corev1.Pod
	report diagnose.Report
}

func explainCommand() *cobra.Command {
	var o explainOptions
	cmd := &cobra.Command{
		Use:   "explain [POD]",
		Short: "Say why pods are not up; needs no server",
		Long: `Say why pods are not up, and what to do about it. This works on any pod, and needs no Muster server.
Without POD, it explains every pod of the namespace, grouped by cause.

The exit code is 0 whenever there is an answer, whether or not the pods are healthy.`,
		Example: `  muster explain train-worker-2 -n ml
  muster explain -A
  muster explain -l app=web -w
  kubectl get pods,events -o json | muster explain -f -`,
		RunE: o.run,
	}
	o.register(cmd)
	flags := cmd.Flags()
	flags.Lookup("server").Hidden = true // Accepted, so that one alias serves every command.
	flags.StringVarP(&o.file, "filename", "f", "", "`file` saved by kubectl get pods,events -o json or yaml; - is standard input")
	flags.StringVar(&o.now, "now", "", "`time` at which the file was saved, such as 2026-01-15T10:00:00Z (default the present)")
	flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "explain the pods of every namespace")
	flags.StringVarP(&o.selector, "selector", "l", "", "label selector, such as app=web,tier!=test")
	flags.BoolVarP(&o.watch, "watch", "w", false, "go on to print each change")
	return cmd
}

func (o *explainOptions) run(cmd *cobra.Command, args []string) error {
	name, err := podName(args)
	switch {
	case err != nil:
		return usageError(cmd, err)
	case name != "" && (o.allNamespaces || o.selector != ""):
		return usageError(cmd, errors.New("POD cannot be combined with -A or -l"))
	case o.watch && (o.file != "" || o.now != ""):
		return usageError(cmd, errors.New("-w cannot be combined with -f or --now"))
	}
	selector, err := labels.Parse(o.selector)
	if err != nil {
		return fmt.Errorf("-l: %w", err)
	}
	now := time.Now()
	if o.now != "" {
		if now, err = time.Parse(time.RFC3339, o.now); err != nil {
			return fmt.Errorf("--now: %q is not a time such as 2026-01-15T10:00:00Z", o.now)
		}
	}

	var findings []finding
	if o.file != "" {
		findings, err = o.saved(cmd, name, selector, now)
	} else {
		var live *livePods
		if live, err = o.live(cmd, name); err != nil {
			return err
		}
		if o.watch {
			return o.printChanges(cmd.Context(), cmd.OutOrStdout(), live)
		}
		findings, err = live.explain(cmd.Context(), now)
	}
	if err != nil {
		return err
	}

	out := cmd.OutOrStdout()
	single := len(findings) == 1 && (name != "" || o.file != "")
	switch {
	case o.output != formatText:
		return o.output.write(out, findingsDocument(findings, !single))
	case single:
		findings[0].print(out, "", now)
	default:
		printOverview(out, findings, o.allNamespaces || o.file != "", now)
	}
	return nil
}

// podName accepts NAME, pod/NAME and pod NAME, as kubectl does.
func podName(args []string) (string, error) {
	written := strings.Join(args, "/")
	kind, name, qualified := strings.Cut(written, "/")
	if !qualified {
		return written, nil
	}
	if (kind != "pod" && kind != "pods" && kind != "po") || name == "" || strings.Contains(name, "/") {
		return "", errors.New("explain takes one pod, as NAME or pod/NAME; give its namespace with -n")
	}
	return name, nil
}

// saved explains the pods of a file: all of them, unless a name, -n or -l narrows them down.
func (o *explainOptions) saved(cmd *cobra.Command, name string, selector labels.Selector, now time.Time) (findings []finding, err error) {
	saved, err := readFile(cmd, o.file, manifest.ReadSaved)
	if err != nil {
		return nil, err
	}
	if len(saved.Skipped) > 0 {
		say(cmd.ErrOrStderr(), "warning: skipped objects that are neither Pod nor Event: %q", slices.Sorted(maps.Keys(saved.Skipped)))
	}
	if o.allNamespaces {
		o.namespace = ""
	}
	for _, pod := range saved.Pods {
		if (name != "" && pod.Name != name) || (o.namespace != "" && pod.Namespace != o.namespace) || !selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		if pod.Status.Phase == "" {
			say(cmd.ErrOrStderr(), "warning: pod %q has no status; save it with `kubectl get pods,events -o json`", pod.Name)
		}
		findings = append(findings, finding{pod, diagnose.Pod(pod, saved.Events(pod), now)})
	}
	switch {
	case len(findings) > 0:
	case name != "":
		return nil, fmt.Errorf("the file has no pod %q", path.Join(o.namespace, name))
	case o.selector != "":
		say(cmd.ErrOrStderr(), "No pods that match %s found in the file.", o.selector)
	case o.namespace != "":
		say(cmd.ErrOrStderr(), "No pods of %s namespace found in the file.", o.namespace)
	default:
		say(cmd.ErrOrStderr(), "No pods found in the file.")
	}
	return findings, nil
}

// podEntry is a pod in a document.
type podEntry struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// State is only in the documents of a watch, in which it may be all that has changed.
	State     podState `json:"state,omitempty"`
	Diagnosis *message `json:"diagnosis,omitempty"`
}

func (f finding) entry() podEntry {
	entry := podEntry{Namespace: f.pod.Namespace, Name: f.pod.Name}
	if f.report.Diagnosis != nil {
		entry.Diagnosis = &message{f.report.Diagnosis}
	}
	return entry
}

func findingsDocument(findings []finding, withGroups bool) any {
	type group struct {
		Cause string   `json:"cause"`
		Count int      `json:"count"`
		Pods  []string `json:"pods"`
	}
	document := struct {
		Pods   []podEntry `json:"pods"`
		Groups []group    `json:"groups,omitempty"`
	}{Pods: make([]podEntry, len(findings))}
	for i, f := range findings {
		document.Pods[i] = f.entry()
	}
	if withGroups {
		for _, g := range groupByCause(findings) {
			document.Groups = append(document.Groups, group{g[0].report.Diagnosis.GetCause().String(), len(g), g.names(true)})
		}
	}
	return document
}

// podState is the verdict on a pod, without its cause.
type podState string

const (
	podFailed    podState = "failed"
	podProblem   podState = "problem"
	podCompleted podState = "completed"
	podUp        podState = "up"
	podStarting  podState = "starting"
	podDeleted   podState = "deleted"
)

func (f finding) state() podState {
	switch r := f.report; {
	case r.Ended:
		return podFailed
	case r.Diagnosis != nil:
		return podProblem
	case r.Completed:
		return podCompleted
	case r.Up:
		return podUp
	default:
		return podStarting
	}
}

func (f finding) name(qualified bool) string {
	if qualified {
		return path.Join(f.pod.Namespace, f.pod.Name)
	}
	return f.pod.Name
}

func (f finding) print(w io.Writer, lead string, now time.Time) {
	verdict := map[podState]string{
		podFailed: "has failed", podProblem: "has a problem", podCompleted: "has completed", podUp: "is up",
		podStarting: "is starting, with no problem seen: " + word(f.report.Stage) + " " + f.report.Step,
	}[f.state()]
	say(w, "%sPod %s %s.", lead, text.Line(f.name(true)), text.Line(verdict))
	fields{w: w, indent: "  "}.diagnosis(f.report.Diagnosis, now)
}
