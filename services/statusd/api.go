package statusd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"connectrpc.com/connect"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/cluster"
	"github.com/podmuster/muster/internal/intake"
	"github.com/podmuster/muster/internal/projection"
	"github.com/podmuster/muster/internal/spec"
)

// catchUpWait bounds the wait for a revision that this statusd has yet to fold.
const catchUpWait = 5 * time.Second

// api implements ClusterService.
type api struct {
	fleet    *projection.Projection
	feed     *feed
	launcher intake.Handler
	stopping <-chan struct{}
}

func (a *api) LaunchCluster(ctx context.Context, request *musterv1.LaunchClusterRequest) (*musterv1.LaunchClusterResponse, error) {
	// The launcher checks again. Here an oversized request stops before it meets NATS' limit.
	if err := spec.ValidateLaunch(request); err != nil {
		return nil, invalid(err)
	}
	status, err := a.launcher.Launch(ctx, request)
	if err != nil {
		return nil, launcherError(err)
	}
	a.follow(ctx, status)
	return &musterv1.LaunchClusterResponse{Cluster: status}, nil
}

func (a *api) TerminateCluster(ctx context.Context, request *musterv1.TerminateClusterRequest) (*musterv1.TerminateClusterResponse, error) {
	if err := spec.ValidateKey(request.GetNamespace(), request.GetName()); err != nil {
		return nil, invalid(err)
	}
	status, err := a.launcher.Terminate(ctx, request)
	if err != nil {
		return nil, launcherError(err)
	}
	a.follow(ctx, status)
	return &musterv1.TerminateClusterResponse{Cluster: status}, nil
}

// follow lets the caller's next read here see its write. The write stands even if this times out.
func (a *api) follow(ctx context.Context, status *musterv1.Cluster) {
	_ = a.reach(ctx, status.GetRevision())
}

func (a *api) GetCluster(ctx context.Context, request *musterv1.GetClusterRequest) (*musterv1.GetClusterResponse, error) {
	if err := spec.ValidateKey(request.GetNamespace(), request.GetName()); err != nil {
		return nil, invalid(err)
	}
	if err := a.reach(ctx, request.GetMinRevision()); err != nil {
		return nil, err
	}
	key := cluster.Key{Namespace: request.GetNamespace(), Name: request.GetName()}
	response := &musterv1.GetClusterResponse{}
	a.fleet.View(func(fleet *cluster.Fleet) {
		if record := fleet.Latest(key); record != nil {
			response.Cluster = record.Status()
		}
	})
	if response.Cluster == nil {
		return nil, connect.NewError(connect.CodeNotFound, fmt.Errorf("cluster %s not found", key))
	}
	return response, nil
}

// reach waits until the projection may be read and has folded a revision.
func (a *api) reach(ctx context.Context, revision uint64) error {
	if a.fleet.Ready() == nil && a.fleet.Sequence() >= revision {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	if !a.fleet.AwaitReady(ctx) {
		return connect.NewError(connect.CodeUnavailable, projection.ErrCatchingUp)
	}
	if err := a.fleet.Await(ctx, revision); err != nil {
		return connect.NewError(connect.CodeUnavailable, err)
	}
	return nil
}

func invalid(err error) error { return connect.NewError(connect.CodeInvalidArgument, err) }

func launcherError(err error) error {
	failure, ok := errors.AsType[*intake.Failure](err)
	if !ok {
		return connect.NewError(connect.CodeUnavailable, err)
	}
	answer := connect.NewError(failure.Code, failure.Err)
	if failure.NameInUse != nil {
		detail, err := connect.NewErrorDetail(failure.NameInUse)
		if err != nil {
			return connect.NewError(connect.CodeInternal, err)
		}
		answer.AddDetail(detail)
	}
	return answer
}
