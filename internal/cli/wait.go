package cli

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/spec"
)

// lastLookTimeout bounds what a timeout spends on saying why.
const lastLookTimeout = 2 * time.Second

// goal is the value of --for.
type goal string

const (
	goalUp         goal = "up"
	goalSucceeded  goal = "succeeded"
	goalEnded      goal = "ended"
	goalTerminated goal = "terminated"
)

var goals = []string{string(goalUp), string(goalSucceeded), string(goalEnded), string(goalTerminated)}

func (g *goal) String() string { return string(*g) }
func (g *goal) Type() string   { return "goal" }

func (g *goal) Set(value string) error {
	if *g = goal(strings.ToLower(value)); !slices.Contains(goals, string(*g)) {
		return errors.New("use up, succeeded, ended or terminated")
	}
	return nil
}

func hasEnded(c *musterv1.Cluster) bool {
	return slices.Contains([]musterv1.State{
		musterv1.State_STATE_SUCCEEDED, musterv1.State_STATE_FAILED, musterv1.State_STATE_TERMINATED,
	}, c.GetState())
}

// judge reports whether a cluster has met the goal, or never will.
func (g goal) judge(c *musterv1.Cluster) (met, missed bool) {
	switch g {
	case goalSucceeded:
		return c.GetState() == musterv1.State_STATE_SUCCEEDED, abandoned(c)
	case goalEnded:
		return hasEnded(c), false
	case goalTerminated:
		return c.GetState() == musterv1.State_STATE_TERMINATED, false
	default:
		return launched(c), abandoned(c)
	}
}

type waitOptions struct {
	options

	goal    goal
	timeout time.Duration
}

func waitCommand(shared options) *cobra.Command {
	o := waitOptions{options: shared, goal: goalUp}
	cmd := &cobra.Command{
		Use:   "wait NAME...",
		Short: "Wait until clusters are up, or have ended",
		Long: `Wait until every named cluster has met a goal:

  up          UP or SUCCEEDED
  succeeded   SUCCEEDED
  ended       SUCCEEDED, FAILED or TERMINATED
  terminated  TERMINATED: it was stopped, and its pods are gone

The exit code is 1 as soon as one of them can no longer meet it, or when the time is up.`,
		Example: `  muster wait train eval --timeout 10m
  muster wait train --for succeeded`,
		RunE: o.run,
	}
	o.register(cmd)
	o.registerRoute(cmd)
	cmd.Flags().Var(&o.goal, "for", "up, succeeded, ended or terminated")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 0, "give up after this long, such as 10m (default no limit)")
	return cmd
}

// waiting is the state of one wait.
type waiting struct {
	goal     goal
	w        io.Writer
	clusters []*musterv1.Cluster
	met      []bool
	missed   bool
}

func (o *waitOptions) run(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return usageError(cmd, errors.New("wait takes the NAME of a cluster"))
	}
	if o.timeout < 0 {
		return usageError(cmd, errors.New("--timeout cannot be negative"))
	}
	var names []string
	for _, name := range args {
		if err := spec.ValidateName(name); err != nil {
			return err
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}

	// The first look is not cut short, so that even the shortest timeout gives an answer.
	ctx, watching := cmd.Context(), cmd.Context()
	if o.timeout > 0 {
		var cancel context.CancelFunc
		watching, cancel = context.WithCancel(ctx) // A deadline would reach the server, which could end the stream first.
		defer cancel()
		defer time.AfterFunc(o.timeout, cancel).Stop()
	}
	c, first, err := o.open(ctx, cmd.ErrOrStderr(), names[0])
	if err != nil {
		return err
	}
	defer c.close()
	w := &waiting{goal: o.goal, w: o.progressWriter(cmd), clusters: []*musterv1.Cluster{first}, met: make([]bool, len(names))}
	for _, name := range names[1:] {
		res, err := call(ctx, c.rpc.GetCluster, &musterv1.GetClusterRequest{Namespace: first.GetNamespace(), Name: name})
		if err != nil {
			return c.failure(err)
		}
		w.clusters = append(w.clusters, res.GetCluster())
	}

	if err := w.watch(watching, c); err != nil {
		if ctx.Err() != nil || watching.Err() == nil {
			return err
		}
		w.missed = true
		w.sayPending(ctx, c, o.timeout)
	}
	switch {
	case o.output != formatText && len(args) > 1:
		err = o.output.write(cmd.OutOrStdout(), clusterList(w.clusters))
	case o.output != formatText:
		err = o.output.write(cmd.OutOrStdout(), message{w.clusters[0]})
	}
	if err == nil && w.missed {
		return exitError(exitFailure)
	}
	return err
}

func (w *waiting) over() bool { return w.missed || !slices.Contains(w.met, false) }

func (w *waiting) watch(ctx context.Context, c *client) error {
	req := &musterv1.WatchClustersRequest{Namespace: w.clusters[0].GetNamespace(), AfterRevision: w.clusters[0].GetRevision()}
	if len(w.clusters) == 1 {
		req.Name = w.clusters[0].GetName()
	}
	for i, cluster := range w.clusters {
		req.AfterRevision = min(req.GetAfterRevision(), cluster.GetRevision())
		w.see(i, cluster, c.stderr)
	}
	if w.over() {
		return nil
	}
	return c.watch(ctx, req, func(next *musterv1.Cluster) bool {
		i := slices.IndexFunc(w.clusters, func(c *musterv1.Cluster) bool { return c.GetName() == next.GetName() })
		if i >= 0 && !w.met[i] && next.GetRevision() > w.clusters[i].GetRevision() {
			w.see(i, next, c.stderr)
		}
		return w.over()
	})
}

func (w *waiting) see(i int, cluster *musterv1.Cluster, stderr io.Writer) {
	if cluster.GetUid() != w.clusters[i].GetUid() {
		// A name is free only once its cluster has ended and the pods are gone.
		if w.met[i] = w.goal == goalEnded || w.goal == goalTerminated; w.met[i] {
			say(w.w, "Cluster %s has ended, and another launch has taken its name.", key(cluster))
		} else {
			w.missed = true
			say(stderr, "error: cluster %s: %v", key(cluster), errReplaced)
		}
		return
	}
	w.clusters[i] = cluster
	switch met, missed := w.goal.judge(cluster); {
	case met:
		w.met[i] = true
		say(w.w, "Cluster %s is %s.", key(cluster), word(cluster.GetState()))
	case missed:
		w.missed = true
		say(stderr, "error: cluster %s is %s, so it will not %s", key(cluster), word(cluster.GetState()), w.goal.verb())
		printDiagnosis(stderr, cluster)
	}
}

func (g goal) verb() string {
	return map[goal]string{goalUp: "come up", goalSucceeded: "succeed", goalEnded: "end", goalTerminated: "be terminated"}[g]
}

func (w *waiting) sayPending(ctx context.Context, c *client, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, lastLookTimeout)
	defer cancel()
	for i, cluster := range w.clusters {
		if w.met[i] {
			continue
		}
		state := word(cluster.GetState())
		if cluster.GetStage() != musterv1.Stage_STAGE_UNSPECIFIED {
			state += " (" + word(cluster.GetStage()) + ")"
		}
		say(c.stderr, "error: timed out after %s waiting for cluster %s to %s; it is %s, %s ready",
			timeout, key(cluster), w.goal.verb(), state, readiness(cluster))
		// The status is enough if the server does not say more.
		res, err := c.rpc.DescribeCluster(ctx, &musterv1.DescribeClusterRequest{Namespace: cluster.GetNamespace(), Name: cluster.GetName()})
		if err == nil && res.GetCluster().GetUid() == cluster.GetUid() {
			fields{w: c.stderr}.add("Doing", res.GetProgress().GetActivity().GetDescription())
			fields{w: c.stderr}.add("Output", res.GetProgress().GetActivity().GetLine())
		}
		printDiagnosis(c.stderr, cluster)
	}
}
