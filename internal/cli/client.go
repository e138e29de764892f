package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"connectrpc.com/connect"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/internal/gang/spec"
	"github.com/podmuster/muster/internal/kube/tunnel"
)

const (
	callTimeout = 30 * time.Second
	firstPause  = 100 * time.Millisecond
	lastPause   = 2 * time.Second
)

// client talks to the Muster server.
type client struct {
	rpc musterv1connect.ClusterServiceClient
	route
	// advice follows a refusal of the credentials.
	advice string
	stderr io.Writer
	// epoch and stale are from the latest response.
	epoch string
	stale bool
}

func (o *options) connect(ctx context.Context, stderr io.Writer) (*client, error) {
	way, err := o.route(ctx, stderr)
	if err != nil {
		return nil, err
	}
	c := &client{route: way, stderr: stderr}
	if o.token == "" && way.url != tunnel.URL {
		c.advice = "\nPass a Kubernetes token with --token. The kubeconfig's credentials go only to an installed Muster, and never to --server"
	}
	c.rpc = musterv1connect.NewClusterServiceClient(way.client(), way.url, connect.WithInterceptors(c.noteEach()))
	return c, nil
}

func (c *client) close() { c.transport.CloseIdleConnections() }

// open connects, and gets the latest cluster of a name. The caller closes the client.
func (o *options) open(ctx context.Context, stderr io.Writer, name string) (*client, *musterv1.Cluster, error) {
	if err := spec.ValidateName(name); err != nil {
		return nil, nil, err
	}
	namespace, err := o.resolveNamespace()
	if err != nil {
		return nil, nil, err
	}
	c, err := o.connect(ctx, stderr)
	if err != nil {
		return nil, nil, err
	}
	res, err := call(ctx, c.rpc.GetCluster, &musterv1.GetClusterRequest{Namespace: namespace, Name: name})
	if err != nil {
		c.close()
		return nil, nil, c.failure(err)
	}
	return c, res.GetCluster(), nil
}

// refresh returns the present status of the same launch.
func (c *client) refresh(ctx context.Context, last *musterv1.Cluster) (*musterv1.Cluster, error) {
	res, err := call(ctx, c.rpc.GetCluster, &musterv1.GetClusterRequest{
		Namespace: last.GetNamespace(), Name: last.GetName(), MinRevision: last.GetRevision(), Epoch: c.epoch,
	})
	switch {
	case err != nil:
		return last, c.failure(err)
	case res.GetCluster().GetUid() != last.GetUid():
		return last, fmt.Errorf("cluster %s: %w", key(last), errReplaced)
	}
	return res.GetCluster(), nil
}

// call makes one unary call, which never hangs.
func call[Req, Res any](ctx context.Context, method func(context.Context, *Req) (*Res, error), req *Req) (*Res, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return method(ctx, req)
}

// failure words the error of a call for a person.
func (c *client) failure(err error) error {
	failed, ok := errors.AsType[*connect.Error](err)
	switch {
	case !ok || errors.Is(err, context.Canceled):
		return err
	case failed.Code() == connect.CodeUnauthenticated:
		return errors.New(cmp.Or(failed.Message(), failed.Code().String()) + c.advice)
	case connect.IsWireError(err):
		return errors.New(cmp.Or(failed.Message(), failed.Code().String()))
	case untrusted(err):
		return fmt.Errorf("%s is not trusted (%s); name its CA with --certificate-authority", c.address, failed.Message())
	case unreachable(err) && c.url == tunnel.URL:
		return fmt.Errorf("lost the server in %s: %s", c.address, failed.Message())
	case unreachable(err):
		return fmt.Errorf("no Muster server answers at %s (%s)\n"+
			"Start one with `muster serve`, or name yours with --server or %s", c.address, failed.Message(), serverVariable)
	case failed.Code() == connect.CodeUnimplemented || failed.Code() == connect.CodeUnknown:
		return fmt.Errorf("%s does not answer as a Muster server does (%s); check --server and %s",
			c.address, failed.Message(), serverVariable)
	default:
		return fmt.Errorf("call the server at %s: %w", c.address, err)
	}
}

// unreachable reports whether a request cannot have been sent.
func unreachable(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

func untrusted(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}

// temporary reports whether the same call may succeed later.
func temporary(err error) bool {
	if untrusted(err) {
		return false
	}
	switch connect.CodeOf(err) {
	case connect.CodeUnavailable, connect.CodeDeadlineExceeded, connect.CodeAborted, connect.CodeCanceled:
		return true
	case connect.CodeInternal, connect.CodeInvalidArgument:
		return !connect.IsWireError(err) // Connect gives these codes to a response that was cut short.
	default:
		_, network := errors.AsType[*net.OpError](err)
		return network || errors.Is(err, io.ErrUnexpectedEOF)
	}
}

// backoff spaces out retries. The zero value is ready for use.
type backoff struct{ pause time.Duration }

func (b *backoff) wait(ctx context.Context) error {
	b.pause = min(max(2*b.pause, firstPause), lastPause)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(b.pause):
		return nil
	}
}

// watch passes each status to visit until that is done, resuming whenever the stream breaks.
// It advances req.AfterRevision.
func (c *client) watch(ctx context.Context, req *musterv1.WatchClustersRequest, visit func(*musterv1.Cluster) (done bool)) error {
	var (
		retry backoff
		lost  bool
	)
	req.Epoch, req.Notices = c.epoch, true
	for {
		admitted := false
		done, err := c.stream(ctx, req, func(cluster *musterv1.Cluster) bool {
			if lost {
				say(c.stderr, "Reconnected.")
			}
			retry, lost, admitted = backoff{}, false, true
			if cluster == nil {
				return false
			}
			req.AfterRevision = cluster.GetRevision()
			return visit(cluster)
		})
		switch {
		case done:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case admitted && connect.CodeOf(err) == connect.CodeUnauthenticated:
			// The credentials expired on the way, and the kubeconfig may have new ones.
			c.transport.CloseIdleConnections()
		case err != nil && !temporary(err):
			return c.failure(err)
		case err != nil && !lost:
			lost = true
			say(c.stderr, "warning: lost the server at %s, so this view may be out of date; reconnecting (%v)", c.address, err)
		}
		if err := retry.wait(ctx); err != nil {
			return err
		}
	}
}

// stream visits nil for a notice.
func (c *client) stream(ctx context.Context, req *musterv1.WatchClustersRequest, visit func(*musterv1.Cluster) bool) (bool, error) {
	ctx, cancel := context.WithCancel(ctx)
	stream, err := c.rpc.WatchClusters(ctx, req)
	if err != nil {
		cancel()
		return false, err
	}
	defer func() {
		cancel() // First, or Close would wait for the end of a stream that has none.
		_ = stream.Close()
	}()
	for stream.Receive() {
		if c.note(stream.Msg()); visit(stream.Msg().GetCluster()) {
			return true, nil
		}
	}
	return false, stream.Err()
}

// errReplaced means that a later launch has taken the name of the cluster being followed.
var errReplaced = errors.New("it has ended, and another launch has taken its name")

// receipt reports whether the server left out the status, as it does for a caller who may not read it.
func receipt(cluster *musterv1.Cluster) bool { return cluster.GetRevision() == 0 }

// follow passes a cluster and its later statuses to visit until that is done, and returns the last.
func (c *client) follow(ctx context.Context, last *musterv1.Cluster, visit func(*musterv1.Cluster) (done bool)) (*musterv1.Cluster, error) {
	if visit(last) {
		return last, nil
	}
	var replaced bool
	req := &musterv1.WatchClustersRequest{Namespace: last.GetNamespace(), Name: last.GetName(), AfterRevision: last.GetRevision()}
	err := c.watch(ctx, req, func(next *musterv1.Cluster) bool {
		if replaced = next.GetUid() != last.GetUid(); replaced {
			return true
		}
		last = next
		return visit(next)
	})
	if replaced {
		err = fmt.Errorf("cluster %s: %w", key(last), errReplaced)
	}
	return last, err
}
