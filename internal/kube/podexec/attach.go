package podexec

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
)

var errOutput = errors.New("the container has printed")

// AwaitOutput returns nil at the next byte that a container prints, and an error if the connection ends first.
// It detaches at once, because the runtime makes a container wait for a slow reader.
func AwaitOutput(ctx context.Context, config *rest.Config, client kubernetes.Interface, pod *corev1.Pod, container string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	listener := onOutput(func() { cancel(errOutput) })
	streams := remotecommand.StreamOptions{Stdout: listener, Stderr: listener}
	// A terminal has only one stream, and the runtime refuses a request for both.
	if slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == container && c.TTY }) {
		streams.Tty, streams.Stderr = true, nil
	}
	options := &corev1.PodAttachOptions{Container: container, Stdout: true, Stderr: !streams.Tty, TTY: streams.Tty}
	address := client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("attach").
		VersionedParams(options, scheme.ParameterCodec)
	err := stream(ctx, config, address, streams)
	if errors.Is(context.Cause(ctx), errOutput) {
		return nil
	}
	return cmp.Or(err, io.EOF)
}

// onOutput is a writer that calls itself for any output, and keeps none.
type onOutput func()

func (heard onOutput) Write(data []byte) (int, error) {
	if len(data) > 0 {
		heard()
	}
	return len(data), nil
}
