package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/structpb"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/manifest"
	"github.com/podmuster/muster/internal/gang/spec"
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
	if o.file == "" {
		return o.fromFlags(namespace, args[0], args[1:])
	}
	return readFile(cmd, o.file, func(r io.Reader) (*musterv1.LaunchClusterRequest, error) {
		req, err := manifest.ReadLaunch(r, namespace)
		if err == nil && o.namespace != "" && req.GetNamespace() != o.namespace {
			return nil, fmt.Errorf("metadata.namespace is %q, but -n is %q; remove one of them", req.GetNamespace(), o.namespace)
		}
		if err != nil || o.queue == "" {
			return req, err
		}
		return o.queued(req)
	})
}

// queued applies --queue, and validates the result.
func (o *launchOptions) queued(req *musterv1.LaunchClusterRequest) (*musterv1.LaunchClusterRequest, error) {
	if o.queue != "" {
		req.Spec.Queue = &musterv1.Queue{Name: o.queue, PriorityClass: req.GetSpec().GetQueue().GetPriorityClass()}
	}
	return req, spec.ValidateLaunch(req)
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
	switch {
	case o.file != "" && (len(args) > 0 || changed("image") || changed("replicas") || changed("setup")):
		return errors.New("-f cannot be combined with NAME, a command, --image, --replicas or --setup; put them in the file")
	case o.file != "":
		return nil
	case names == 0 || o.image == "":
		return errors.New("launch takes -f FILE, or NAME and --image IMAGE")
	case names > 1:
		return errors.New("launch takes one NAME; put the command after --")
	case o.replicas < 1 || o.replicas > spec.MaxPods:
		return fmt.Errorf("--replicas must be from 1 to %d", spec.MaxPods)
	}
	return nil
}

func (o *launchOptions) fromFlags(namespace, name string, command []string) (*musterv1.LaunchClusterRequest, error) {
	container := map[string]any{"name": "main", "image": o.image}
	if len(command) > 0 {
		words := make([]any, len(command))
		for i, word := range command {
			words[i] = strings.ReplaceAll(word, "$", "$$") // The kubelet would expand $(X) and $$.
		}
		container["command"] = words
	}
	template, err := structpb.NewStruct(map[string]any{"spec": map[string]any{"containers": []any{container}}})
	if err != nil {
		return nil, errors.New("the image and the command must be UTF-8 text")
	}
	req := &musterv1.LaunchClusterRequest{
		Namespace: namespace,
		Name:      name,
		Spec: &musterv1.ClusterSpec{Groups: []*musterv1.Group{
			{Name: "worker", Replicas: &o.replicas, Setup: o.setup, Template: template},
		}},
	}
	return o.queued(req)
}
