package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/cli/render"
	"github.com/podmuster/muster/internal/gang/manifest"
	"github.com/podmuster/muster/internal/gang/spec"
	"github.com/podmuster/muster/internal/workdir"
)

// request makes a valid launch request from a file or from flags.
func (o *launchOptions) request(cmd *cobra.Command, args []string) (*musterv1.LaunchClusterRequest, error) {
	if err := o.checkUsage(cmd, args); err != nil {
		return nil, usageError(cmd, err)
	}
	namespace, err := o.resolveNamespace()
	if err != nil {
		return nil, err
	}
	var name string
	if len(args) > 0 {
		name = args[0]
		if err := spec.ValidateName(name); err != nil {
			return nil, err
		}
	}
	var archive []byte
	if cmd.Flags().Changed("workdir") {
		if archive, err = workdir.Pack(cmd.Context(), o.workdir); err != nil {
			return nil, about("--workdir "+o.workdir, err)
		}
	}
	override := func(req *musterv1.LaunchClusterRequest) {
		req.Name = cmp.Or(name, req.GetName())
		if o.queue != "" {
			req.Spec.Queue = &musterv1.Queue{Name: o.queue, PriorityClass: req.GetSpec().GetQueue().GetPriorityClass()}
		}
		if archive != nil {
			req.Spec.Workdir = archive
		}
		o.env.applyTo(req.GetSpec())
	}

	if o.file == "" {
		req := &musterv1.LaunchClusterRequest{Namespace: namespace}
		if req.Spec, err = o.spec(args[1:]); err != nil {
			return nil, err
		}
		override(req)
		return req, spec.ValidateLaunch(req)
	}
	return readFile(cmd, o.file, func(r io.Reader) (*musterv1.LaunchClusterRequest, error) {
		req, err := manifest.ReadLaunch(r, namespace, override)
		if err == nil && o.namespace != "" && req.GetNamespace() != o.namespace {
			return nil, fmt.Errorf("metadata.namespace is %q, but -n is %q; remove one of them", req.GetNamespace(), o.namespace)
		}
		return req, err
	})
}

func (o *launchOptions) checkUsage(cmd *cobra.Command, args []string) error {
	names := len(args)
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		names = dash
	}
	changed := cmd.Flags().Changed
	if changed("queue") {
		if err := spec.ValidateQueueName("--queue", o.queue); err != nil {
			return err
		}
	}
	switch short := slices.IndexFunc(shortFormFlags, changed); {
	case o.logs && (o.detach || o.output != render.Text):
		return errors.New("--logs cannot be combined with --detach or -o")
	case changed("workdir") && o.workdir == "":
		return errors.New("--workdir takes a folder, such as ./src")
	case names > 1:
		return errors.New("launch takes one NAME; put the command after --")
	case o.file != "" && short >= 0:
		return fmt.Errorf("-f cannot be combined with --%s; put that in the file", shortFormFlags[short])
	case o.file != "" && len(args) > names:
		return errors.New("-f cannot be combined with a command; put that in the file")
	case o.file != "":
		return nil
	case names == 0 || o.image == "":
		return errors.New("launch takes -f FILE, or NAME and --image IMAGE")
	case o.replicas < 1 || o.replicas > spec.MaxPods:
		return fmt.Errorf("--replicas must be from 1 to %d", spec.MaxPods)
	}
	return nil
}
