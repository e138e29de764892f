package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// submitPatience covers a restart of the server, or a change of the launcher's leader.
const submitPatience = time.Minute

type launchOptions struct {
	options

	file     string
	detach   bool
	dryRun   bool
	image    string
	replicas int32
	setup    string
}

func launchCommand(shared options) *cobra.Command {
	o := launchOptions{options: shared}
	cmd := &cobra.Command{
		Use:   "launch (-f FILE | NAME --image IMAGE [-- COMMAND...])",
		Short: "Launch a cluster and follow it until it is up or has failed",
		Long: `Launch a cluster, which is a gang of pods, and follow it until it is up or has failed.

The exit code is 0 if it is UP or has SUCCEEDED, and 1 if it has FAILED or was stopped.
Ctrl-C detaches and leaves the launch running.`,
		Example: `  muster launch -f cluster.yaml
  muster launch web --image python:3.13 --replicas 2 --setup 'pip install flask' -- python -m http.server`,
		RunE: o.run,
	}
	o.register(cmd)
	o.registerRoute(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&o.file, "filename", "f", "", "`file` with a MusterCluster or a Pod, in YAML or JSON; - is standard input")
	flags.BoolVarP(&o.detach, "detach", "d", false, "return once the launch is accepted")
	flags.BoolVar(&o.dryRun, "dry-run", false, "report every problem that can be known now, and create nothing")
	flags.StringVar(&o.image, "image", "", "image to run, without a file")
	flags.Int32Var(&o.replicas, "replicas", 1, "number of pods, with --image")
	flags.StringVar(&o.setup, "setup", "", "shell `script` that must succeed before a pod is ready, with --image")
	return cmd
}

func (o *launchOptions) run(cmd *cobra.Command, args []string) error {
	req, err := o.request(cmd, args)
	if err != nil {
		return err
	}
	c, err := o.connect(cmd.Context(), cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	defer c.close()
	if o.dryRun {
		return o.check(cmd, c, req)
	}
	target := o.target(c, req.GetNamespace(), req.GetName())
	cluster, err := c.submit(cmd.Context(), req, target)
	if err != nil {
		return err
	}

	w := o.progressWriter(cmd)
	say(w, "Cluster %s accepted.", key(cluster))
	next := fmt.Sprintf(o.rename("  Follow it:  muster status %s -w\n  Stop it:    muster down %[1]s"), target)
	switch {
	case o.detach:
		say(w, "%s", next)
	case receipt(cluster):
		return fmt.Errorf("the launch goes on, but cannot be followed: you may not get pods in namespace %s; pass --detach", cluster.GetNamespace())
	default:
		cluster, err = c.followLaunch(cmd.Context(), w, cluster)
		if errors.Is(err, context.Canceled) {
			say(c.stderr, "\nDetached. The launch goes on.\n%s", next)
		}
		if err != nil {
			return err
		}
		if cluster.GetState() == musterv1.State_STATE_FAILED && req.GetSpec().GetKeepOnFailure() {
			say(w, o.rename("\nIts pods are kept. Release them with: muster down %s"), target)
		}
	}

	if o.output != formatText {
		if err := o.output.write(cmd.OutOrStdout(), message{cluster}); err != nil {
			return err
		}
	}
	if !o.detach && !launched(cluster) {
		return exitError(exitFailure)
	}
	return nil
}

// submit sends a launch until it has a verdict. The request ID keeps a retry from launching twice.
func (c *client) submit(ctx context.Context, req *musterv1.LaunchClusterRequest, target string) (*musterv1.Cluster, error) {
	req.RequestId = rand.Text()
	check := "The launch may have been accepted; check with: muster status " + target
	var (
		retry        backoff
		failingSince time.Time
		waiting      bool
	)
	for first := true; ; first = false {
		res, err := call(ctx, c.rpc.LaunchCluster, req)
		switch {
		case err == nil:
			return res.GetCluster(), nil
		case ctx.Err() != nil: // Reported below.
		case releasing(err):
			if !waiting {
				say(c.stderr, "Waiting for the pods of the previous %s/%s to be released.", req.GetNamespace(), req.GetName())
			}
			waiting, failingSince = true, time.Time{}
		case !temporary(err), first && unreachable(err):
			return nil, c.failure(err)
		case failingSince.IsZero():
			failingSince = time.Now()
			say(c.stderr, "warning: no answer to the launch yet; retrying (%v)", err)
		case time.Since(failingSince) > submitPatience:
			return nil, fmt.Errorf("%w\n%s", c.failure(err), check)
		}
		if stopped := retry.wait(ctx); stopped != nil {
			if releasing(err) && failingSince.IsZero() {
				check = "Nothing was launched."
			}
			say(c.stderr, "\nInterrupted. %s", check)
			return nil, stopped
		}
	}
}

// releasing reports whether err is about a name that will be free without anyone's action.
func releasing(err error) bool {
	failed, ok := errors.AsType[*connect.Error](err)
	if !ok || failed.Code() != connect.CodeAlreadyExists {
		return false
	}
	for _, detail := range failed.Details() {
		value, _ := detail.Value() // A detail of an unknown type is not the one looked for.
		if inUse, ok := value.(*musterv1.NameInUse); ok {
			return inUse.GetReleasing()
		}
	}
	return false
}
