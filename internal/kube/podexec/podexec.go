// Package podexec runs a command in a container, or listens to the container itself.
package podexec

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream"
)

// Command is what to run, and where.
type Command struct {
	Pod       *corev1.Pod
	Container string
	Args      []string
	// Stdin is nil for no input.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal, if set, gives the command a terminal of its size. All output then goes to Stdout.
	Terminal *Terminal
}

// Run returns the command's exit code, or an error if it has none.
func (c Command) Run(ctx context.Context, config *rest.Config, client kubernetes.Interface) (int, error) {
	streams := remotecommand.StreamOptions{Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr}
	if c.Terminal != nil {
		streams.Tty, streams.TerminalSizeQueue, streams.Stderr = true, c.Terminal, nil
	}
	err := stream(ctx, config, c.address(client, streams), streams)
	if exit, ok := errors.AsType[exec.ExitError](err); ok {
		return exit.ExitStatus(), nil
	}
	// Of a refusal, client-go's SPDY transport keeps only the words.
	if err != nil && strings.Contains(err.Error(), `cannot create resource "pods/exec"`) {
		return 0, &apierrors.StatusError{ErrStatus: metav1.Status{
			Reason: metav1.StatusReasonForbidden, Message: strings.TrimPrefix(err.Error(), "unable to upgrade connection: "),
		}}
	}
	return 0, err
}

// stream tries WebSocket and then SPDY, as kubectl does. It falls back only before anything has started.
func stream(ctx context.Context, config *rest.Config, address *rest.Request, streams remotecommand.StreamOptions) error {
	websocket, err := remotecommand.NewWebSocketExecutor(config, http.MethodGet, address.URL().String())
	if err != nil {
		return err
	}
	spdy, err := remotecommand.NewSPDYExecutor(config, http.MethodPost, address.URL())
	if err != nil {
		return err
	}
	executor, err := remotecommand.NewFallbackExecutor(websocket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
	if err != nil {
		return err
	}
	return executor.StreamWithContext(ctx, streams)
}

func (c Command) address(client kubernetes.Interface, streams remotecommand.StreamOptions) *rest.Request {
	return client.CoreV1().RESTClient().Post().Namespace(c.Pod.Namespace).Resource("pods").Name(c.Pod.Name).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{
			Container: c.Container, Command: c.Args,
			Stdin: streams.Stdin != nil, Stdout: true, Stderr: streams.Stderr != nil, TTY: streams.Tty,
		}, scheme.ParameterCodec)
}
