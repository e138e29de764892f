package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/spec"
)

type downOptions struct {
	options

	wait           bool
	ignoreNotFound bool
}

func downCommand(shared options) *cobra.Command {
	o := downOptions{options: shared}
	cmd := &cobra.Command{
		Use:     "down NAME...",
		Short:   "Stop clusters and delete their pods",
		Example: "  muster down train -n ml",
		RunE:    o.run,
	}
	o.register(cmd)
	o.registerRoute(cmd)
	cmd.Flags().BoolVar(&o.wait, "wait", true, "wait until every pod is gone")
	cmd.Flags().BoolVar(&o.ignoreNotFound, "ignore-not-found", false, "succeed if a cluster does not exist")
	return cmd
}

func (o *downOptions) run(cmd *cobra.Command, names []string) error {
	if len(names) == 0 {
		return usageError(cmd, errors.New("down takes the NAME of a cluster"))
	}
	for _, name := range names {
		if err := spec.ValidateName(name); err != nil {
			return err
		}
	}
	namespace, err := o.resolveNamespace()
	if err != nil {
		return err
	}
	c, err := o.connect(cmd.Context(), cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	defer c.close()

	// All are asked to stop before any is waited for, and one refusal does not spare the others.
	var (
		clusters []*musterv1.Cluster
		refused  error
	)
	for _, name := range names {
		res, err := call(cmd.Context(), c.rpc.TerminateCluster, &musterv1.TerminateClusterRequest{Namespace: namespace, Name: name})
		switch {
		case err == nil:
			clusters = append(clusters, res.GetCluster())
		case !connect.IsWireError(err):
			return c.failure(err)
		case !o.ignoreNotFound || connect.CodeOf(err) != connect.CodeNotFound:
			say(cmd.ErrOrStderr(), "error: %v", c.failure(err))
			refused = exitError(exitFailure)
		}
	}
	for i := range clusters {
		if clusters[i], err = o.await(cmd.Context(), c, clusters[i], o.progressWriter(cmd)); err != nil {
			return err
		}
	}

	switch {
	case o.output != formatText && len(names) > 1:
		err = o.output.write(cmd.OutOrStdout(), clusterList(clusters))
	case o.output != formatText && len(clusters) == 1:
		err = o.output.write(cmd.OutOrStdout(), message{clusters[0]})
	}
	if err != nil {
		return err
	}
	return refused
}

func (o *downOptions) await(ctx context.Context, c *client, cluster *musterv1.Cluster, w io.Writer) (*musterv1.Cluster, error) {
	terminated := func(c *musterv1.Cluster) bool { return c.GetState() == musterv1.State_STATE_TERMINATED }
	if !terminated(cluster) {
		say(w, "Cluster %s is TERMINATING.", key(cluster))
		if !o.wait {
			return cluster, nil
		}
		if receipt(cluster) {
			return nil, fmt.Errorf("cannot wait for its end: you may not get pods in namespace %s; pass --wait=false", cluster.GetNamespace())
		}
	}
	cluster, err := c.follow(ctx, cluster, terminated)
	if errors.Is(err, context.Canceled) {
		say(c.stderr, "Stopped waiting. The pods are still being deleted.")
	}
	if err != nil && !errors.Is(err, errReplaced) { // A name is free only once its pods are gone.
		return nil, err
	}
	say(w, "Cluster %s is TERMINATED.", key(cluster))
	return cluster, nil
}
