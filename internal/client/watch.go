package client

import (
	"cmp"
	"context"
	"math"
	"time"

	"connectrpc.com/connect"
	"k8s.io/apimachinery/pkg/util/wait"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/text"
)

// retries spaces out the tries of a call.
func retries() wait.Backoff {
	return wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Steps: math.MaxInt, Cap: 2 * time.Second}
}

func pause(ctx context.Context, retry *wait.Backoff) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(retry.Step()):
		return nil
	}
}

// Watch passes each status to see until that is done, resuming whenever the stream breaks.
// It advances req.AfterRevision.
func (c *Client) Watch(ctx context.Context, req *musterv1.WatchClustersRequest, see func(*musterv1.Cluster) (done bool)) error {
	req.Epoch, req.Notices = c.epoch, true
	for retry, lost := retries(), false; ; {
		var admitted, done bool
		err := c.stream(ctx, req, func(message *musterv1.WatchClustersResponse) bool {
			if c.note(message); lost {
				text.Say(c.Stderr, "Reconnected.")
			}
			retry, lost, admitted = retries(), false, true
			// A notice has no cluster.
			if cluster := message.GetCluster(); cluster != nil {
				req.AfterRevision, done = cluster.GetRevision(), see(cluster)
			}
			return done
		})
		switch {
		case done:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case admitted && connect.CodeOf(err) == connect.CodeUnauthenticated:
			// The credentials expired on the way, and the kubeconfig may have new ones.
			c.Disconnect()
		case err != nil && !temporary(err):
			return c.explain(err)
		case err != nil && !lost:
			lost = true
			text.Say(c.Stderr, "warning: lost the server at %s, so this view may be out of date; reconnecting (%v)", c.address, err)
		}
		if err := pause(ctx, &retry); err != nil {
			return err
		}
	}
}

func (c *Client) stream(ctx context.Context, req *musterv1.WatchClustersRequest, see func(*musterv1.WatchClustersResponse) (done bool)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.WatchClusters(ctx, req)
	if err != nil {
		return err
	}
	for stream.Receive() && !see(stream.Msg()) {
	}
	cancel() // First, or Close would wait for the end of a stream that has none.
	_ = stream.Close()
	return stream.Err()
}

// Follow passes a cluster and its later statuses to see until that is done, and returns the last.
func (c *Client) Follow(ctx context.Context, last *musterv1.Cluster, see func(*musterv1.Cluster) (done bool)) (*musterv1.Cluster, error) {
	if see(last) {
		return last, nil
	}
	var taken error
	req := &musterv1.WatchClustersRequest{Namespace: last.GetNamespace(), Name: last.GetName(), AfterRevision: last.GetRevision()}
	err := c.Watch(ctx, req, func(next *musterv1.Cluster) bool {
		if next.GetUid() != last.GetUid() {
			taken = replaced(last)
			return true
		}
		last = next
		return see(next)
	})
	return last, cmp.Or(taken, err)
}
