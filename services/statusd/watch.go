package statusd

import (
	"context"
	"errors"

	"connectrpc.com/connect"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

func (a *api) WatchClusters(ctx context.Context, request *musterv1.WatchClustersRequest, stream *connect.ServerStream[musterv1.WatchClustersResponse]) error {
	wanted, err := newFilter(request.GetNamespace(), request.GetName(), request.GetLabelSelector(), nil)
	if err != nil {
		return invalid(err)
	}
	if err := a.reach(ctx, request.GetAfterRevision()); err != nil {
		return err
	}
	position := a.feed.cursor(request.GetAfterRevision())
	// The headers tell the client that the watch has begun, even if there is nothing to send.
	if err := stream.Send(nil); err != nil {
		return err
	}
	for {
		statuses, more := a.feed.next(&position)
		for _, status := range statuses {
			if !wanted.matches(status) {
				continue
			}
			if err := stream.Send(&musterv1.WatchClustersResponse{Cluster: status}); err != nil {
				return err
			}
		}
		select {
		case <-more:
		case <-ctx.Done():
			return ctx.Err()
		case <-a.stopping:
			return connect.NewError(connect.CodeUnavailable, errors.New("the server is stopping; resume from the last revision"))
		}
	}
}
