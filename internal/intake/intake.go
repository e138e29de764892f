// Package intake carries launch and terminate requests from statusd to a launcher, over NATS.
package intake

import (
	"context"
	"errors"
	"fmt"
	"time"

	"connectrpc.com/connect"
	"github.com/nats-io/nats.go"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/storev1"
)

const (
	launchSubject    = "muster.launcher.launch"
	terminateSubject = "muster.launcher.terminate"

	timeout    = 15 * time.Second
	concurrent = 64
)

// Failure is a request that the launcher turned down.
type Failure struct {
	Code      connect.Code
	Err       error
	NameInUse *musterv1.NameInUse
}

func (f *Failure) Error() string { return f.Err.Error() }

// Handler answers requests. Any error but a *Failure means that the outcome is unknown.
type Handler interface {
	Launch(context.Context, *musterv1.LaunchClusterRequest) (*musterv1.Cluster, error)
	Terminate(context.Context, *musterv1.TerminateClusterRequest) (*musterv1.Cluster, error)
}

// Serve answers requests until the context ends, and then finishes those in hand. It calls
// listening once NATS has the subscription.
func Serve(ctx context.Context, conn *nats.Conn, handler Handler, logger *zap.Logger, listening func()) error {
	subscription, err := conn.QueueSubscribeSync("muster.launcher.*", "launchers")
	if err != nil {
		return fmt.Errorf("subscribe to requests: %w", err)
	}
	var inHand errgroup.Group
	inHand.SetLimit(concurrent)
	if err := conn.Flush(); err != nil {
		logger.Warn("NATS has yet to confirm the subscription", zap.Error(err))
	}
	listening()
	for {
		request, err := subscription.NextMsgWithContext(ctx)
		switch {
		case ctx.Err() != nil:
			// The connection may be closed already, which ends the subscription too.
			_ = subscription.Unsubscribe()
			return inHand.Wait()
		case errors.Is(err, nats.ErrSlowConsumer):
			logger.Warn("dropped requests that came too fast")
			continue
		case err != nil:
			return errors.Join(fmt.Errorf("receive requests: %w", err), inHand.Wait())
		}
		inHand.Go(func() error {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
			defer cancel()
			if err := respond(ctx, handler, request); err != nil {
				logger.Warn("cannot answer a request", zap.Error(err))
			}
			return nil
		})
	}
}

func respond(ctx context.Context, handler Handler, request *nats.Msg) error {
	status, err := dispatch(ctx, handler, request)
	reply := &storev1.Reply{Cluster: status}
	if failure, ok := errors.AsType[*Failure](err); ok {
		reply.Code, reply.Error, reply.NameInUse = uint32(failure.Code), failure.Error(), failure.NameInUse
	} else if err != nil {
		reply.Code, reply.Error = uint32(connect.CodeUnavailable), err.Error()
	}
	data, err := proto.Marshal(reply)
	if err != nil {
		return err
	}
	return request.Respond(data)
}

func dispatch(ctx context.Context, handler Handler, request *nats.Msg) (*musterv1.Cluster, error) {
	switch request.Subject {
	case launchSubject:
		return decodeAndCall(ctx, request.Data, &musterv1.LaunchClusterRequest{}, handler.Launch)
	case terminateSubject:
		return decodeAndCall(ctx, request.Data, &musterv1.TerminateClusterRequest{}, handler.Terminate)
	default:
		return nil, &Failure{Code: connect.CodeUnimplemented, Err: fmt.Errorf("this launcher does not serve %q", request.Subject)}
	}
}

func decodeAndCall[R proto.Message](ctx context.Context, data []byte, request R,
	call func(context.Context, R) (*musterv1.Cluster, error),
) (*musterv1.Cluster, error) {
	if err := proto.Unmarshal(data, request); err != nil {
		return nil, &Failure{Code: connect.CodeInvalidArgument, Err: err}
	}
	return call(ctx, request)
}
