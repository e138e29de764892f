package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/spec"
	"github.com/podmuster/muster/internal/text"
)

// podsDescribed keeps a large gang's description to a screen or two.
const podsDescribed = 20

type describeOptions struct {
	options

	allPods bool
}

func describeCommand(shared options) *cobra.Command {
	o := describeOptions{options: shared}
	cmd := &cobra.Command{
		Use:   "describe NAME",
		Short: "Show a cluster's timeline, pods, attempts and diagnosis",
		RunE:  o.run,
	}
	o.register(cmd)
	o.registerRoute(cmd)
	cmd.Flags().BoolVar(&o.allPods, "all-pods", false, fmt.Sprintf("list every pod, and not only %d", podsDescribed))
	return cmd
}

// description is a cluster with its pods.
type description struct {
	*musterv1.DescribeClusterResponse
	pods []*musterv1.Pod
}

func (o *describeOptions) run(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return usageError(cmd, errors.New("describe takes one NAME"))
	}
	namespace, err := o.resolveNamespace()
	if err = errors.Join(err, spec.ValidateName(args[0])); err != nil {
		return err
	}
	c, err := o.connect(cmd.Context(), cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	defer c.close()
	var d description
	if d.DescribeClusterResponse, err = call(cmd.Context(), c.rpc.DescribeCluster, &musterv1.DescribeClusterRequest{Namespace: namespace, Name: args[0]}); err != nil {
		return c.failure(err)
	}
	if d.pods, err = c.allPods(cmd.Context(), d.GetCluster()); err != nil {
		return err
	}
	if o.output != formatText {
		return o.output.write(cmd.OutOrStdout(), map[string]any{
			"cluster": message{d.GetCluster()}, "progress": message{d.GetProgress()},
			"history": messages(d.GetHistory()), "historyOmitted": d.GetHistoryOmitted(), "pods": messages(d.pods),
		})
	}
	d.print(cmd.OutOrStdout(), o.allPods)
	return nil
}

// allPods reads every page, at the cluster's revision or later.
func (c *client) allPods(ctx context.Context, cluster *musterv1.Cluster) (pods []*musterv1.Pod, _ error) {
	req := &musterv1.ListPodsRequest{Namespace: cluster.GetNamespace(), Name: cluster.GetName(), MinRevision: cluster.GetRevision()}
	for {
		page, err := call(ctx, c.rpc.ListPods, req)
		if err != nil {
			return nil, c.failure(err)
		}
		if page.GetClusterUid() != cluster.GetUid() {
			return nil, fmt.Errorf("cluster %s: %w", key(cluster), errReplaced)
		}
		pods = append(pods, page.GetPods()...)
		if req.PageToken = page.GetNextPageToken(); req.GetPageToken() == "" {
			return pods, nil
		}
	}
}

// print ends with the diagnosis, so that its hint is what stays on the screen.
func (d description) print(w io.Writer, allPods bool) {
	cluster, progress, f := d.GetCluster(), d.GetProgress(), fields{w: w}
	f.add("Cluster", key(cluster))
	f.add("State", word(cluster.GetState()))
	f.add("Pods", progress.GetSummary())
	f.add("Owner", text.Line(cluster.GetOwner()))
	f.add("Launched", moment(cluster.GetCreateTime(), progress.GetTime().AsTime().Local()))
	f.add("Resources", resources(cluster))
	if times := progress.GetStageTimes(); len(times) > 0 {
		f.add("Launch", elapsed(progress.GetElapsed().AsDuration())+": "+stageTimes(times))
	}
	if estimate := progress.GetEstimate(); estimate != nil {
		f.add("Estimate", estimateWithBasis(estimate))
	}
	if slow := progress.GetSlow(); slow != nil {
		f.add("Slow", slowness(slow))
	}
	f.activity(progress.GetActivity())
	f.add("Advice", progress.GetAdvice())

	section(w, "Timeline", d.timeline())
	section(w, "Pods", d.podRows(allPods))
	// The leading problem follows in full.
	for _, group := range progress.GetProblems() {
		if group.GetDiagnosis().GetCause() != cluster.GetDiagnosis().GetCause() {
			say(w, "")
			f.add("Also", count(int(group.GetCount()), "pod"))
			f.diagnosis(group.GetDiagnosis(), time.Now())
		}
	}
	printDiagnosis(w, cluster)
}

func (d description) timeline() (rows [][]string) {
	const gapAfter = 16
	var attempt string
	for i, entry := range d.GetHistory() {
		if i == gapAfter && d.GetHistoryOmitted() > 0 {
			rows = append(rows, []string{"…", "", count(int(d.GetHistoryOmitted()), "change") + " left out"})
		}
		var what []string
		if entry.GetAttempt() != attempt {
			attempt = entry.GetAttempt()
			what = append(what, "attempt "+attempt)
		}
		if entry.GetStage() != musterv1.Stage_STAGE_UNSPECIFIED {
			what = append(what, strings.ToLower(word(entry.GetStage())))
		}
		if entry.GetCause() != musterv1.Cause_CAUSE_UNSPECIFIED {
			what = append(what, word(entry.GetCause()))
		}
		since := max(entry.GetTime().AsTime().Sub(d.GetCluster().GetCreateTime().AsTime()), 0)
		rows = append(rows, []string{"+" + elapsed(since), word(entry.GetState()), strings.Join(what, ", ")})
	}
	return rows
}

// podRows prefers the pods with a problem, and then the others that are not up.
func (d description) podRows(all bool) [][]string {
	pods := slices.DeleteFunc(slices.Clone(d.pods), func(pod *musterv1.Pod) bool { return pod.GetName() == "" && pod.GetDiagnosis() == nil })
	if len(pods) == 0 {
		return nil
	}
	known := len(pods)
	if !all && known > podsDescribed {
		slices.SortStableFunc(pods, func(a, b *musterv1.Pod) int { return cmp.Compare(interest(b), interest(a)) })
		pods = pods[:podsDescribed]
		slices.SortFunc(pods, func(a, b *musterv1.Pod) int { return cmp.Compare(a.GetRank(), b.GetRank()) })
	}
	rows := [][]string{{"RANK", "NAME", "NODE", "STATUS", "TIME", "MOSTLY"}}
	for _, pod := range pods {
		var total time.Duration
		var longest *musterv1.StageTime
		for _, each := range pod.GetStageTimes() {
			if total += each.GetDuration().AsDuration(); each.GetDuration().AsDuration() > longest.GetDuration().AsDuration() {
				longest = each
			}
		}
		mostly := "-"
		if longest != nil {
			mostly = strings.ToLower(word(longest.GetStage()))
		}
		rows = append(rows, []string{fmt.Sprint(pod.GetRank()), cmp.Or(pod.GetName(), "-"), cmp.Or(pod.GetNode(), "-"), podStatus(pod), elapsed(total), mostly})
	}
	if len(pods) < known {
		rows = append(rows, []string{fmt.Sprintf("… and %d more; see --all-pods", known-len(pods))})
	}
	if missing := int(d.GetCluster().GetDesired()) - len(d.pods); missing > 0 {
		rows = append(rows, []string{fmt.Sprintf("… and %d more, which were forgotten when they were released", missing)})
	}
	return rows
}

func interest(pod *musterv1.Pod) int {
	switch {
	case pod.GetDiagnosis() != nil:
		return 2
	case pod.GetStage() != musterv1.Stage_STAGE_UNSPECIFIED:
		return 1
	default:
		return 0
	}
}

func podStatus(pod *musterv1.Pod) string {
	status := "completing"
	switch {
	case pod.GetDiagnosis() != nil:
		status = word(pod.GetDiagnosis().GetCause())
	case pod.GetCompleted():
		status = "completed"
	case pod.GetReady():
		status = "ready"
	case pod.GetStage() != musterv1.Stage_STAGE_UNSPECIFIED:
		status = strings.ToLower(word(pod.GetStage()))
	}
	if pod.GetGone() {
		status += ", gone"
	}
	return status
}

func section(w io.Writer, title string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		for i := range cells {
			cells[i] = text.Line(cells[i])
		}
		// A strings.Builder takes any write.
		_, _ = fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush()
	say(w, "\n%s:", title)
	for line := range strings.Lines(aligned.String()) {
		say(w, "  %s", strings.TrimRight(line, " \n"))
	}
}
