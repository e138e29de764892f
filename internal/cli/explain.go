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

	"github.com/podmuster/muster/diagnose"
	"github.com/podmuster/muster/internal/manifest"
	"github.com/podmuster/muster/internal/text"
)

type explainOptions struct {
	options

	file string
	now  string
}

// finding is what explain knows of one pod.
type finding struct {
	pod    *corev1.Pod
	report diagnose.Report
}

func explainCommand() *cobra.Command {
	var o explainOptions
	cmd := &cobra.Command{
		Use:   "explain (POD | -f FILE [POD])",
		Short: "Say why a pod is not up; needs no server",
		Long: `Say why a pod is not up, and what to do about it. This works on any pod, and needs no Muster server.

The exit code is 0 whenever there is an answer, whether or not the pod is healthy.`,
		Example: `  muster explain train-worker-2 -n ml
  kubectl get pods,events -o json | muster explain -f -`,
		RunE: o.run,
	}
	o.register(cmd)
	cmd.Flags().Lookup("server").Hidden = true // Accepted, so that one alias serves every command.
	cmd.Flags().StringVarP(&o.file, "filename", "f", "", "`file` saved by kubectl get pods,events -o json or yaml; - is standard input")
	cmd.Flags().StringVar(&o.now, "now", "", "`time` at which the file was saved, such as 2026-01-15T10:00:00Z (default the present)")
	return cmd
}

func (o *explainOptions) run(cmd *cobra.Command, args []string) error {
	name, err := podName(args)
	if err == nil && name == "" && o.file == "" {
		err = errors.New("explain takes the name of a POD, or -f FILE")
	}
	if err != nil {
		return usageError(cmd, err)
	}
	now := time.Now()
	if o.now != "" {
		if now, err = time.Parse(time.RFC3339, o.now); err != nil {
			return fmt.Errorf("--now: %q is not a time such as 2026-01-15T10:00:00Z", o.now)
		}
	}

	explain := o.live
	if o.file != "" {
		explain = o.saved
	}
	findings, err := explain(cmd, name, now)
	if err != nil {
		return err
	}
	if o.output != formatText {
		return o.output.write(cmd.OutOrStdout(), findingsDocument(findings))
	}
	for i, f := range findings {
		if i > 0 && (f.report.Diagnosis != nil || findings[i-1].report.Diagnosis != nil) {
			say(cmd.OutOrStdout(), "")
		}
		f.print(cmd.OutOrStdout(), now)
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

// saved explains the pods of a file: all of them, unless a name or -n narrows them down.
func (o *explainOptions) saved(cmd *cobra.Command, name string, now time.Time) (findings []finding, err error) {
	saved, err := readFile(cmd, o.file, manifest.ReadSaved)
	if err != nil {
		return nil, err
	}
	if len(saved.Skipped) > 0 {
		say(cmd.ErrOrStderr(), "warning: skipped objects that are neither Pod nor Event: %q", slices.Sorted(maps.Keys(saved.Skipped)))
	}
	for _, pod := range saved.Pods {
		if (name != "" && pod.Name != name) || (o.namespace != "" && pod.Namespace != o.namespace) {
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
	case o.namespace != "":
		say(cmd.ErrOrStderr(), "No pods of %s namespace found in the file.", o.namespace)
	default:
		say(cmd.ErrOrStderr(), "No pods found in the file.")
	}
	return findings, nil
}

func findingsDocument(findings []finding) any {
	type entry struct {
		Namespace string   `json:"namespace"`
		Name      string   `json:"name"`
		Diagnosis *message `json:"diagnosis,omitempty"`
	}
	pods := make([]entry, len(findings))
	for i, f := range findings {
		pods[i] = entry{Namespace: f.pod.Namespace, Name: f.pod.Name}
		if f.report.Diagnosis != nil {
			pods[i].Diagnosis = &message{f.report.Diagnosis}
		}
	}
	return map[string]any{"pods": pods}
}

func (f finding) print(w io.Writer, now time.Time) {
	var verdict string
	switch r := f.report; {
	case r.Ended:
		verdict = "has failed"
	case r.Diagnosis != nil:
		verdict = "has a problem"
	case r.Completed:
		verdict = "has completed"
	case r.Up:
		verdict = "is up"
	default:
		verdict = "is starting, with no problem seen: " + word(r.Stage) + " " + r.Step
	}
	say(w, "Pod %s %s.", text.Line(path.Join(f.pod.Namespace, f.pod.Name)), text.Line(verdict))
	fields{w: w, indent: "  "}.diagnosis(f.report.Diagnosis, now)
}
