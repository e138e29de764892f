package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/kube/podexec"
	"github.com/podmuster/muster/internal/text/lines"
)

type execOptions struct {
	options
	podChoice

	all, stdin, tty bool
	parallel        int
}

func execCommand(shared options) *cobra.Command {
	o := execOptions{options: shared}
	cmd := &cobra.Command{
		Use:   "exec NAME [flags] -- COMMAND [ARG...]",
		Short: "Run a command on the head of a cluster that is up, or on every pod",
		Long: `Run a command on the head of a cluster that is UP, with your own Kubernetes credentials. No shell is involved.

The exit code is the command's. On several pods, each line begins with its pod, and the exit code is
that of the lowest rank that failed.`,
		Example: `  muster exec train -- nvidia-smi
  muster exec train --all -- sh -c 'echo $MUSTER_RANK'
  muster exec train --rank 3 -it -- bash`,
		RunE: o.run,
	}
	o.register(cmd)
	o.registerRoute(cmd)
	o.addFlags(cmd, "the template's first")
	flags := cmd.Flags()
	flags.Lookup("output").Hidden = true
	flags.BoolVar(&o.all, "all", false, "run on every pod")
	flags.BoolVarP(&o.stdin, "stdin", "i", false, "pass standard input on")
	flags.BoolVarP(&o.tty, "tty", "t", false, "give the command a terminal; implies -i")
	flags.IntVar(&o.parallel, "parallel", 32, "most pods to run on at once")
	return cmd
}

// several depends on the flags alone, so that the form of the output does not change with a cluster's size.
func (o *execOptions) several() bool {
	if len(o.ranks) == 0 {
		return o.all || o.group != ""
	}
	return len(o.ranks) > 1 || o.ranks[0][0] != o.ranks[0][1]
}

func (o *execOptions) run(cmd *cobra.Command, args []string) error {
	switch {
	case cmd.ArgsLenAtDash() != 1 || len(args) < 2:
		return usageError(cmd, errors.New("exec takes the NAME of a cluster, then -- and a command"))
	case o.all && (len(o.ranks) > 0 || o.group != ""):
		return usageError(cmd, errors.New("--all cannot be combined with --rank or --group"))
	case o.several() && (o.stdin || o.tty):
		return usageError(cmd, errors.New("-i and -t need a single pod"))
	case o.parallel < 1:
		return usageError(cmd, errors.New("--parallel must be at least 1"))
	}
	if err := o.refuseOutput(cmd); err != nil {
		return err
	}
	ctx := klog.NewContext(cmd.Context(), klog.Logger{}) // client-go would log what it also returns.
	c, cluster, err := o.open(ctx, cmd.ErrOrStderr(), args[0])
	if err != nil {
		return err
	}
	defer c.close()
	if cluster.GetState() != musterv1.State_STATE_UP {
		say(c.stderr, "error: cluster %s is %s, not UP, so nothing was run\n", key(cluster), word(cluster.GetState()))
		(&table{w: c.stderr}).print(time.Now(), cluster)
		printDiagnosis(c.stderr, cluster)
		return exitError(exitFailure)
	}
	if err := o.checkRanks(cluster); err != nil {
		return err
	}
	recorded, err := c.allPods(ctx, cluster)
	if err != nil {
		return err
	}
	c.close()

	var r execRun
	if r.config, r.client, err = o.kubernetes(); err != nil {
		return err
	}
	commands, err := o.commands(ctx, r, cluster, recorded, args[1:])
	if err != nil {
		return err
	}
	var code int
	if o.several() {
		code, err = r.onEach(ctx, cmd, commands, o.parallel)
	} else {
		code, err = r.onOne(ctx, cmd, commands[0], o.stdin || o.tty, o.tty)
	}
	switch {
	case ctx.Err() != nil:
		say(c.stderr, "Disconnected. Kubernetes does not stop a command that has begun.")
		return ctx.Err()
	case apierrors.IsForbidden(err):
		return fmt.Errorf("exec needs the right to create pods/exec in namespace %s: %w", cluster.GetNamespace(), err)
	case err == nil && code != 0:
		return exitError(code)
	}
	return err
}

// execRun is the user's way to Kubernetes.
type execRun struct {
	config *rest.Config
	client kubernetes.Interface
}

func (r execRun) onOne(ctx context.Context, cmd *cobra.Command, command podexec.Command, input, tty bool) (int, error) {
	command.Stdout, command.Stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
	if input {
		command.Stdin = cmd.InOrStdin()
	}
	keyboard := asTerminal(cmd.InOrStdin())
	if tty && keyboard == nil {
		say(cmd.ErrOrStderr(), "warning: standard input is not a terminal, so the command gets none")
	}
	if tty && keyboard != nil {
		var err error
		if command.Terminal, err = podexec.Raw(keyboard, cmp.Or(asTerminal(command.Stdout), keyboard)); err != nil {
			return 0, fmt.Errorf("set up the terminal: %w", err)
		}
		defer command.Terminal.Restore()
	} else {
		for _, w := range []*io.Writer{&command.Stdout, &command.Stderr} {
			if asTerminal(*w) != nil {
				escaper := lines.NewEscaper(*w)
				defer func() { _ = escaper.Flush() }() // There is nowhere to report a broken terminal.
				*w = escaper
			}
		}
	}
	code, err := command.Run(ctx, r.config, r.client)
	if err != nil {
		return 0, fmt.Errorf("pod %s: %w", command.Pod.Name, err)
	}
	return code, nil
}

// onEach returns the exit code of the first command that failed.
func (r execRun) onEach(ctx context.Context, cmd *cobra.Command, commands []podexec.Command, parallel int) (code int, _ error) {
	out, diagnostics := lineOutputs(cmd.OutOrStdout(), cmd.ErrOrStderr())
	codes, errs := make([]int, len(commands)), make([]error, len(commands))
	var running errgroup.Group
	running.SetLimit(parallel)
	for i, command := range commands {
		running.Go(func() error {
			if ctx.Err() != nil {
				return nil
			}
			prefix := "[" + command.Pod.Name + "] "
			stdout, stderr := out.Source(prefix), diagnostics.Source(prefix)
			command.Stdout, command.Stderr = stdout, stderr
			codes[i], errs[i] = command.Run(ctx, r.config, r.client)
			errs[i] = cmp.Or(errs[i], stdout.Flush(), stderr.Flush())
			return nil
		})
	}
	_ = running.Wait() // One pod's failure does not stop the others.
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}

	refused := 0
	for _, err := range errs {
		if apierrors.IsForbidden(err) {
			refused++
		}
	}
	if refused == len(commands) {
		return 0, errs[0]
	}
	for i, command := range commands {
		if errs[i] != nil {
			codes[i] = exitFailure
			say(diagnostics, "error: pod %s: %v", command.Pod.Name, errs[i])
		} else if codes[i] != 0 {
			say(diagnostics, "error: pod %s: exit code %d", command.Pod.Name, codes[i])
		}
	}
	return cmp.Or(codes...), nil
}
