package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/cli/render"
	"github.com/podmuster/muster/internal/client"
	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/text"
)

type downOptions struct {
	*options

	selector       selector
	wait           bool
	ignoreNotFound bool
}

func downCommand(shared *options) *cobra.Command {
	o := downOptions{options: shared}
	cmd := o.calling(&cobra.Command{
		Use:   "down (NAME... | -l SELECTOR)",
		Short: "Stop clusters and delete their pods",
		Long: `Ask each cluster to stop, and wait until its pods are gone. An unknown name gives exit code 1 after the
others have been stopped. The kubelet ignores a delete while a pull hangs, so a pod with no running
container is force-deleted 10 s after its grace period.`,
		Example: "  muster down train -n ml\n  muster down -l sweep=lr",
		RunE:    o.run,
	})
	o.selector.addFlag(cmd)
	cmd.Flags().BoolVar(&o.wait, "wait", true, "wait until every pod is gone")
	cmd.Flags().BoolVar(&o.ignoreNotFound, "ignore-not-found", false, "succeed if a cluster does not exist")
	return cmd
}

func (o *downOptions) run(cmd *cobra.Command, names []string) error {
	if err := o.selector.orNames(cmd, names); err != nil {
		return err
	}
	c, namespace, err := o.connect(cmd.Context(), cmd.ErrOrStderr(), names...)
	if err != nil {
		return err
	}

	requests, err := o.requests(cmd.Context(), c, namespace, names)
	if err != nil {
		return err
	}

	// All are asked to stop before any is waited for, and one refusal does not spare the others.
	var (
		clusters []*musterv1.Cluster
		refused  error
	)
	for _, request := range requests {
		res, err := c.TerminateCluster(cmd.Context(), request)
		switch {
		case err == nil:
			clusters = append(clusters, res.GetCluster())
		case !connect.IsWireError(err):
			return err
		case !o.ignoreNotFound || connect.CodeOf(err) != connect.CodeNotFound:
			text.Say(cmd.ErrOrStderr(), "error: %v", err)
			refused = exitError(exitFailure)
		}
	}
	for i := range clusters {
		if clusters[i], err = o.await(cmd.Context(), c, clusters[i], o.progressWriter(cmd)); err != nil {
			return err
		}
	}
	return cmp.Or(o.output.Clusters(cmd.OutOrStdout(), len(names) != 1, clusters...), refused)
}

// requests names a selected cluster by UID too, so that a later launch under its name is safe.
func (o *downOptions) requests(ctx context.Context, c *client.Client, namespace string, names []string) (all []*musterv1.TerminateClusterRequest, _ error) {
	for _, name := range names {
		all = append(all, &musterv1.TerminateClusterRequest{Namespace: namespace, Name: name})
	}
	if len(names) > 0 {
		return all, nil
	}
	clusters, _, err := o.selector.matching(ctx, c, namespace)
	if err == nil && len(clusters) == 0 {
		text.Say(c.Stderr, "Nothing to stop: %s, or each is TERMINATED.", o.selector.matchesNone(namespace))
	}
	for _, cluster := range clusters {
		all = append(all, &musterv1.TerminateClusterRequest{Namespace: namespace, Name: cluster.GetName(), Uid: cluster.GetUid()})
	}
	return all, err
}

func (o *downOptions) await(ctx context.Context, c *client.Client, cluster *musterv1.Cluster, w io.Writer) (*musterv1.Cluster, error) {
	if !client.Terminated(cluster) {
		text.Say(w, "Cluster %s is TERMINATING.", fold.KeyOf(cluster))
		if !o.wait {
			return cluster, nil
		}
		if client.IsReceipt(cluster) {
			return nil, fmt.Errorf("cannot wait for its end: you may not get pods in namespace %s; pass --wait=false", cluster.GetNamespace())
		}
	}
	cluster, err := c.Follow(ctx, cluster, client.Terminated)
	if errors.Is(err, context.Canceled) {
		text.Say(c.Stderr, "Stopped waiting. The pods are still being deleted.")
	}
	if err != nil && !errors.Is(err, client.ErrReplaced) { // A name is free only once its pods are gone.
		return nil, err
	}
	text.Say(w, "Cluster %s is TERMINATED.", fold.KeyOf(cluster))
	render.AbandonedPods(w, cluster)
	return cluster, nil
}
