package api

import (
	"context"
	"errors"
	"time"

	"connectrpc.com/connect"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/services/statusd/internal/auth"
)

const heartbeatEvery = 5 * time.Second

func (s *service) WatchClusters(ctx context.Context, request *musterv1.WatchClustersRequest, stream *connect.ServerStream[musterv1.WatchClustersResponse]) error {
	wanted, err := newFilter(request.GetNamespace(), request.GetName(), request.GetLabelSelector(), nil)
	if err != nil {
		return invalid(err)
	}
	within := scope(wanted.namespace)
	if err := within.enter(ctx, auth.WatchPods); err != nil {
		return err
	}
	name, err := callerOf(ctx).name(ctx)
	if err != nil {
		return err
	}
	closeWatch, err := s.allowances.openWatch(name)
	if err != nil {
		return err
	}
	defer closeWatch()
	epoch, err := s.reach(ctx, request.GetEpoch(), request.GetAfterRevision())
	if err != nil {
		return err
	}
	position := s.feed.Cursor(epoch, request.GetAfterRevision())
	// The headers tell the client that the watch has begun, even if there is nothing to send.
	if err := stream.Send(nil); err != nil {
		return err
	}
	send := func(status *musterv1.Cluster) error {
		return stream.Send(&musterv1.WatchClustersResponse{
			Cluster: status, Epoch: epoch, Staleness: s.freshness.Staleness(wanted.namespace), Heartbeats: request.GetHeartbeats(),
		})
	}
	// notice stays nil, and so is never ready, unless the client wants notices.
	var notice <-chan struct{}
	if request.GetNotices() {
		first := make(chan struct{})
		close(first)
		notice = first
	}
	var heartbeat <-chan time.Time
	if request.GetHeartbeats() {
		heartbeat = time.Tick(heartbeatEvery)
	}
	recheck := time.NewTicker(s.authTTL)
	defer recheck.Stop()
	for err == nil {
		statuses, more := s.feed.Next(&position)
		if more == nil {
			return errNewEpoch()
		}
		for _, status := range statuses {
			shown, err := watched(ctx, wanted, status)
			if shown != nil {
				err = send(shown)
			}
			if err != nil {
				return err
			}
		}
		select {
		case <-more:
		case <-recheck.C:
			err = within.enter(ctx, auth.WatchPods)
		case <-notice:
			notice = s.freshness.Changed()
			err = send(nil)
		case <-heartbeat:
			err = send(nil)
		case <-ctx.Done():
			err = ctx.Err()
		case <-s.stopping:
			err = connect.NewError(connect.CodeUnavailable, errors.New("the server is stopping; resume from the last revision"))
		}
	}
	return err
}

// watched returns what the caller may now see of a status, or nil. A watch of one namespace ends when
// the right is gone, since silence would pass for no change.
func watched(ctx context.Context, wanted filter, status *musterv1.Cluster) (*musterv1.Cluster, error) {
	if !wanted.matches(status) {
		return nil, nil
	}
	within := scope(wanted.namespace)
	if within != "" {
		if err := within.enter(ctx, auth.WatchPods); err != nil {
			return nil, err
		}
	} else if allowed, err := within.allows(ctx, auth.WatchPods, status.GetNamespace()); !allowed || err != nil {
		return nil, err
	}
	return within.redact(ctx, status)
}
