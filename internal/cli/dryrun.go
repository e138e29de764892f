package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// check asks for a dry run, and fails if it finds a problem with any option.
func (o *launchOptions) check(cmd *cobra.Command, c *client, req *musterv1.LaunchClusterRequest) error {
	req.DryRun = true
	res, err := call(cmd.Context(), c.rpc.LaunchCluster, req)
	if err != nil {
		return c.failure(err)
	}
	checks := res.GetChecks()
	if len(checks) == 0 {
		return errors.New("the server sent no result of the dry run")
	}
	if o.output == formatText {
		printChecks(cmd.OutOrStdout(), req, checks)
	} else if err := o.output.write(cmd.OutOrStdout(), message{&musterv1.LaunchClusterResponse{Checks: checks}}); err != nil {
		return err
	}
	if slices.ContainsFunc(checks, func(check *musterv1.Check) bool { return len(check.GetProblems()) > 0 }) {
		return exitError(exitFailure)
	}
	return nil
}

func printChecks(w io.Writer, req *musterv1.LaunchClusterRequest, checks []*musterv1.Check) {
	say(w, "Dry run of %s/%s. Nothing was created.", req.GetNamespace(), req.GetName())
	details := fields{w: w, indent: "  "}
	for _, check := range checks {
		verdict := count(len(check.GetProblems()), "problem") + " found."
		if len(checks) > 1 {
			verdict = check.GetName() + ": " + verdict
		}
		say(w, "\n%s", verdict)
		for _, problem := range check.GetProblems() {
			say(w, "")
			details.diagnosis(problem, time.Time{})
		}
		if len(check.GetProblems()) > 0 && len(check.GetNotes())+len(check.GetDigests()) > 0 {
			say(w, "")
		}
		for _, image := range slices.Sorted(maps.Keys(check.GetDigests())) {
			details.add("Image", image+"@"+check.GetDigests()[image])
		}
		for _, note := range check.GetNotes() {
			details.add("Note", note)
		}
	}
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
