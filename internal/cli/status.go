package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podmuster/muster/diagnose"
	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/spec"
	"github.com/podmuster/muster/internal/text"
)

type statusOptions struct {
	options

	allNamespaces bool
	watch         bool
	selector      string
}

func statusCommand(shared options) *cobra.Command {
	o := statusOptions{options: shared}
	cmd := &cobra.Command{
		Use:   "status [NAME]",
		Short: "List clusters, or show one with its diagnosis",
		Example: `  muster status -A
  muster status train -n ml
  muster status -l team=vision -w`,
		RunE: o.run,
	}
	o.register(cmd)
	o.registerRoute(cmd)
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "list the clusters of every namespace")
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "go on to print each change")
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "label selector, such as team=vision,tier!=test")
	return cmd
}

func (o *statusOptions) run(cmd *cobra.Command, args []string) error {
	query, err := o.query(cmd, args)
	if err != nil {
		return err
	}
	c, err := o.connect(cmd.Context(), cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	defer c.close()
	clusters, err := c.current(cmd.Context(), query)
	if err != nil {
		return c.failure(err)
	}
	if len(clusters) == 0 && o.allNamespaces {
		say(cmd.ErrOrStderr(), "No clusters found in any namespace.")
	} else if len(clusters) == 0 {
		say(cmd.ErrOrStderr(), "No clusters found in %s namespace.", query.GetNamespace())
	}

	out := cmd.OutOrStdout()
	rows := &table{w: out, everyones: o.allNamespaces}
	switch {
	case o.watch:
		return o.printChanges(cmd.Context(), c, query, clusters, rows)
	case o.output != formatText && query.GetName() != "":
		return o.output.write(out, message{clusters[0]})
	case o.output != formatText:
		return o.output.write(out, clusterList(clusters))
	}
	rows.print(time.Now(), clusters...)
	if query.GetName() != "" {
		printOwner(out, clusters[0])
		printDiagnosis(out, clusters[0])
	}
	return nil
}

func (o *statusOptions) query(cmd *cobra.Command, args []string) (query *musterv1.WatchClustersRequest, err error) {
	query = &musterv1.WatchClustersRequest{LabelSelector: o.selector}
	switch {
	case len(args) > 1:
		return nil, usageError(cmd, errors.New("status takes one NAME, or none"))
	case len(args) == 1 && (o.allNamespaces || o.selector != ""):
		return nil, usageError(cmd, errors.New("NAME cannot be combined with -A or -l"))
	case len(args) == 1:
		query.Name = args[0]
		if err := spec.ValidateName(query.GetName()); err != nil {
			return nil, err
		}
	}
	if _, err := labels.Parse(o.selector); err != nil {
		return nil, fmt.Errorf("-l: %w", err)
	}
	if !o.allNamespaces {
		query.Namespace, err = o.resolveNamespace()
	}
	return query, err
}

// current returns the clusters that query selects, and moves it to the revision to watch from.
func (c *client) current(ctx context.Context, query *musterv1.WatchClustersRequest) ([]*musterv1.Cluster, error) {
	if query.GetName() != "" {
		res, err := call(ctx, c.rpc.GetCluster, &musterv1.GetClusterRequest{Namespace: query.GetNamespace(), Name: query.GetName()})
		query.AfterRevision = res.GetCluster().GetRevision()
		return []*musterv1.Cluster{res.GetCluster()}, err
	}
	var clusters []*musterv1.Cluster
	req := &musterv1.ListClustersRequest{Namespace: query.GetNamespace(), LabelSelector: query.GetLabelSelector()}
	for {
		page, err := call(ctx, c.rpc.ListClusters, req)
		if err != nil {
			return nil, err
		}
		if req.GetPageToken() == "" {
			query.AfterRevision = page.GetRevision()
			req.MinRevision, req.Epoch = page.GetRevision(), page.GetEpoch() // Later pages may come from another replica.
		}
		clusters = append(clusters, page.GetClusters()...)
		if req.PageToken = page.GetNextPageToken(); req.GetPageToken() == "" {
			return clusters, nil
		}
	}
}

// printChanges prints the clusters and then their changes, each as a row or a document, until Ctrl-C.
func (o *statusOptions) printChanges(
	ctx context.Context, c *client, query *musterv1.WatchClustersRequest, clusters []*musterv1.Cluster, rows *table,
) error {
	rows.reserve()
	var shown *musterv1.Diagnosis
	show := func(clusters ...*musterv1.Cluster) error {
		if o.output != formatText {
			return o.writeEach(rows.w, clusters)
		}
		rows.print(time.Now(), clusters...)
		if query.GetName() != "" {
			if d := clusters[0].GetDiagnosis(); !diagnose.Same(d, shown) {
				shown = d
				fields{w: rows.w, indent: "  "}.diagnosis(d, time.Now())
			}
		}
		return nil
	}
	if err := show(clusters...); err != nil {
		return err
	}

	// The watch resumes from the first page, so it repeats changes that later pages had.
	listed := make(map[string]uint64, len(clusters))
	for _, cluster := range clusters {
		listed[key(cluster)] = cluster.GetRevision()
	}
	var writeErr error
	err := c.watch(ctx, query, func(cluster *musterv1.Cluster) bool {
		if cluster.GetRevision() > listed[key(cluster)] {
			writeErr = show(cluster)
		}
		return writeErr != nil
	})
	return errors.Join(err, writeErr)
}

func (o *statusOptions) writeEach(w io.Writer, clusters []*musterv1.Cluster) error {
	for _, cluster := range clusters {
		if o.output == formatYAML {
			say(w, "---")
		}
		if err := o.output.write(w, message{cluster}); err != nil {
			return err
		}
	}
	return nil
}

func printOwner(w io.Writer, cluster *musterv1.Cluster) {
	if cluster.GetOwner() != "" {
		say(w, "")
		fields{w: w}.add("Owner", cluster.GetOwner())
	}
}

// printAttempts leaves the details of the last failure to printDiagnosis.
func printAttempts(w io.Writer, cluster *musterv1.Cluster) {
	var lines []string
	for i, attempt := range cluster.GetAttempts() {
		outcome := "in use"
		switch d := attempt.GetDiagnosis(); {
		case d != nil && i == len(cluster.GetAttempts())-1:
			outcome = word(d.GetCause())
		case d != nil:
			outcome = word(d.GetCause()) + ". " + text.Line(d.GetMessage())
		case cluster.GetUpTime() != nil:
			outcome = "came up"
		case attempt.GetEndTime() != nil:
			outcome = strings.ToLower(word(cluster.GetState()))
		}
		lines = append(lines, attempt.GetName()+": "+outcome)
	}
	if len(lines) > 0 {
		say(w, "")
		fields{w: w}.add("Attempts", strings.Join(lines, "\n"))
	}
}

func printDiagnosis(w io.Writer, cluster *musterv1.Cluster) {
	printAttempts(w, cluster)
	if cluster.GetDiagnosis() == nil {
		return
	}
	say(w, "")
	if cluster.GetStage() != musterv1.Stage_STAGE_UNSPECIFIED {
		fields{w: w}.add("Stage", word(cluster.GetStage()))
	}
	fields{w: w}.diagnosis(cluster.GetDiagnosis(), time.Now())
}
