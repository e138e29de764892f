package intake

import (
	"context"
	"errors"
	"fmt"

	"connectrpc.com/connect"
	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/storev1"
)

// Client is a Handler that asks a launcher.
type Client struct {
	Conn *nats.Conn
}

// Launch implements Handler.
func (c Client) Launch(ctx context.Context, request *musterv1.LaunchClusterRequest) (*musterv1.Cluster, error) {
	return c.ask(ctx, launchSubject, request)
}

// Terminate implements Handler.
func (c Client) Terminate(ctx context.Context, request *musterv1.TerminateClusterRequest) (*musterv1.Cluster, error) {
	return c.ask(ctx, terminateSubject, request)
}

func (c Client) ask(ctx context.Context, subject string, request proto.Message) (*musterv1.Cluster, error) {
	data, err := proto.Marshal(request)
	if err != nil {
		return nil, &Failure{Code: connect.CodeInvalidArgument, Err: err}
	}
	if !c.Conn.IsConnected() {
		return nil, errors.New("NATS is unreachable; nothing was changed")
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answer, err := c.Conn.RequestWithContext(ctx, subject, data)
	if errors.Is(err, nats.ErrNoResponders) {
		return nil, errors.New("no launcher is running; nothing was changed")
	}
	if err != nil {
		return nil, fmt.Errorf("the launcher did not answer, and may yet carry out the request: %w", err)
	}
	var reply storev1.Reply
	if err := proto.Unmarshal(answer.Data, &reply); err != nil {
		return nil, fmt.Errorf("read the launcher's answer: %w", err)
	}
	if reply.GetCode() != 0 {
		return nil, &Failure{Code: connect.Code(reply.GetCode()), Err: errors.New(reply.GetError()), NameInUse: reply.GetNameInUse()}
	}
	return reply.GetCluster(), nil
}
