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
	"github.com/podmuster/muster/internal/cli/render"
	"github.com/podmuster/muster/internal/client"
	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/text"
)

// progressPatience bounds what a timeout spends on saying why.
const progressPatience = 2 * time.Second

// goal is the value of --for.
type goal struct {
	name, verb string
	met        func(*musterv1.Cluster) bool
	// certain means that every cluster meets it in the end, and has done so if its name is taken again.
	certain bool
}

var goals = []goal{
	{"up", "come up", client.Launched, false},
	{"succeeded", "succeed", client.Succeeded, false},
	{"ended", "end", client.Ended, true},
	{"terminated", "be terminated", client.Terminated, true},
}

func goalNames() (names []string) {
	for _, g := range goals {
		names = append(names, g.name)
	}
	return names
}

func (g *goal) String() string { return g.name }
func (g *goal) Type() string   { return "goal" }

func (g *goal) Set(value string) error {
	i := slices.Index(goalNames(), strings.ToLower(value))
	if i < 0 {
		return errors.New("use up, succeeded, ended or terminated")
	}
	*g = goals[i]
	return nil
}

type waitOptions struct {
	*options

	selector selector
	goal     goal
	timeout  time.Duration
}

func waitCommand(shared *options) *cobra.Command {
	o := waitOptions{options: shared, goal: goals[0]}
	cmd := o.calling(&cobra.Command{
		Use:   "wait (NAME... | -l SELECTOR)",
		Short: "Wait until clusters are up, or have ended",
		Long: `Wait until every chosen cluster has met a goal:

  up          UP or SUCCEEDED
  succeeded   SUCCEEDED
  ended       SUCCEEDED, FAILED or TERMINATED
  terminated  TERMINATED: it was stopped, and its pods are gone

The exit code is 1 as soon as one of them can no longer meet it, or when the time is up.
The wait goes on through restarts. A cluster whose name another launch takes meets ended and terminated.
-l chooses the clusters that match when the wait begins, apart from any that are TERMINATED.`,
		Example: `  muster wait train eval --timeout 10m
  muster wait -l sweep=lr --for succeeded`,
		RunE: o.run,
	})
	o.selector.addFlag(cmd)
	cmd.Flags().Var(&o.goal, "for", "up, succeeded, ended or terminated")
	cmd.Flags().Var((*duration)(&o.timeout), "timeout", "give up after this long, such as 10m (default no limit)")
	return cmd
}

// waiting is the state of one wait.
type waiting struct {
	goal     goal
	server   *client.Client
	w        io.Writer
	clusters []*musterv1.Cluster
	met      []bool
	missed   bool
}

func (o *waitOptions) run(cmd *cobra.Command, args []string) error {
	if err := o.selector.orNames(cmd, args); err != nil {
		return err
	}
	if o.timeout < 0 {
		return usageError(cmd, errors.New("--timeout cannot be negative"))
	}

	// The first read is not cut short, so that even the shortest timeout gives an answer.
	ctx, watching := cmd.Context(), cmd.Context()
	if o.timeout > 0 {
		var cancel context.CancelFunc
		watching, cancel = context.WithCancel(ctx) // A deadline would reach the server, which could end the stream first.
		defer cancel()
		defer time.AfterFunc(o.timeout, cancel).Stop()
	}
	c, namespace, err := o.connect(ctx, cmd.ErrOrStderr(), args...)
	if err != nil {
		return err
	}
	w := &waiting{goal: o.goal, server: c, w: o.progressWriter(cmd)}
	if w.clusters, err = o.chosen(ctx, c, namespace, args); err != nil {
		return err
	}
	w.met = make([]bool, len(w.clusters))

	if err := w.watch(watching); err != nil {
		if ctx.Err() != nil || watching.Err() == nil {
			return err
		}
		w.missed = true
		w.sayPending(ctx, o.timeout)
	}
	err = o.output.Clusters(cmd.OutOrStdout(), len(args) != 1, w.clusters...)
	if err == nil && w.missed {
		return exitError(exitFailure)
	}
	return err
}

func (o *waitOptions) chosen(ctx context.Context, c *client.Client, namespace string, names []string) (clusters []*musterv1.Cluster, _ error) {
	for i, name := range names {
		if slices.Index(names, name) == i {
			cluster, err := c.Get(ctx, namespace, name)
			if err != nil {
				return nil, err
			}
			clusters = append(clusters, cluster)
		}
	}
	if len(names) > 0 {
		return clusters, nil
	}
	clusters, stopped, err := o.selector.matching(ctx, c, namespace)
	if stopped > 0 {
		text.Say(c.Stderr, "Not waiting for %s already TERMINATED.", text.Count(stopped, "cluster"))
	}
	if err == nil && len(clusters) == 0 && (stopped == 0 || !o.goal.certain) {
		err = errors.New(o.selector.matchesNone(namespace))
	}
	return clusters, err
}

func (w *waiting) over() bool { return w.missed || !slices.Contains(w.met, false) }

func (w *waiting) watch(ctx context.Context) error {
	if len(w.clusters) == 0 {
		return nil
	}
	req := &musterv1.WatchClustersRequest{Namespace: w.clusters[0].GetNamespace(), AfterRevision: w.clusters[0].GetRevision()}
	if len(w.clusters) == 1 {
		req.Name = w.clusters[0].GetName()
	}
	for i, cluster := range w.clusters {
		req.AfterRevision = min(req.GetAfterRevision(), cluster.GetRevision())
		w.see(i, cluster)
	}
	if w.over() {
		return nil
	}
	return w.server.Watch(ctx, req, func(next *musterv1.Cluster) bool {
		i := slices.IndexFunc(w.clusters, func(c *musterv1.Cluster) bool { return c.GetName() == next.GetName() })
		if i >= 0 && !w.met[i] && next.GetRevision() > w.clusters[i].GetRevision() {
			w.see(i, next)
		}
		return w.over()
	})
}

func (w *waiting) see(i int, cluster *musterv1.Cluster) {
	if cluster.GetUid() != w.clusters[i].GetUid() {
		// A name is free only once its cluster has ended and the pods are gone.
		if w.met[i] = w.goal.certain; w.met[i] {
			text.Say(w.w, "Cluster %s has ended, and another launch has taken its name.", fold.KeyOf(cluster))
		} else {
			w.missed = true
			text.Say(w.server.Stderr, "error: cluster %s: %v", fold.KeyOf(cluster), client.ErrReplaced)
		}
		return
	}
	sayRestart(w.w, w.clusters[i], cluster)
	w.clusters[i] = cluster
	switch {
	case w.goal.met(cluster):
		w.met[i] = true
		text.Say(w.w, "Cluster %s is %s.", fold.KeyOf(cluster), text.Word(cluster.GetState()))
		render.AbandonedPods(w.w, cluster)
	case !w.goal.certain && client.Doomed(cluster):
		w.missed = true
		text.Say(w.server.Stderr, "error: cluster %s is %s, so it will not %s", fold.KeyOf(cluster), text.Word(cluster.GetState()), w.goal.verb)
		render.Diagnosis(w.server.Stderr, cluster)
	}
}

// sayRestart has a line for a restart that came between two statuses.
func sayRestart(w io.Writer, before, after *musterv1.Cluster) {
	if after.GetRestarts() > before.GetRestarts() {
		text.Say(w, "Cluster %s: restart %s", fold.KeyOf(after), render.Restart(after))
	}
}

func (w *waiting) sayPending(ctx context.Context, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, progressPatience)
	defer cancel()
	for i, cluster := range w.clusters {
		if w.met[i] {
			continue
		}
		state := text.Word(cluster.GetState())
		if cluster.GetStage() != musterv1.Stage_STAGE_UNSPECIFIED {
			state += " (" + text.Word(cluster.GetStage()) + ")"
		}
		text.Say(w.server.Stderr, "error: timed out after %s waiting for cluster %s to %s; it is %s, %s ready",
			timeout, fold.KeyOf(cluster), w.goal.verb, state, render.Readiness(cluster))
		render.Doing(w.server.Stderr, w.server.Progress(ctx, cluster).GetProgress().GetActivity())
		render.Diagnosis(w.server.Stderr, cluster)
	}
}
