// Package streams opens Muster's JetStream streams, and holds the few calls that all of them need.
package streams

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/util/version"
)

// callTimeout bounds a call to JetStream, which a server that is paused or has lost its quorum never answers.
const callTimeout = 3 * time.Second

// ErrOldServer means that the NATS server would silently ignore settings that Muster relies on.
var ErrOldServer = errors.New("NATS 2.12 or later is required")

// Client opens streams.
type Client struct {
	jetstream.JetStream
	replicas int
}

// New does no I/O. Streams get at least the given number of replicas.
func New(conn *nats.Conn, replicas int) (*Client, error) {
	if conn == nil {
		return nil, errors.New("no NATS connection was given")
	}
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(callTimeout))
	return &Client{js, max(replicas, 1)}, err
}

// Bounded gives a context the deadline of one call.
func Bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, callTimeout)
}

// Open returns a stream with fresh information from its leader, and creates it if it is missing.
func (c *Client) Open(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	if err := c.checkServer(); err != nil {
		return nil, err
	}
	ctx, cancel := Bounded(ctx)
	defer cancel()
	stream, err := c.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		config.Replicas = c.replicas
		if _, err = c.CreateStream(ctx, config); err == nil || errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			stream, err = c.Stream(ctx, config.Name)
		}
	}
	if err == nil && stream.CachedInfo().Config.Replicas < c.replicas {
		raised := stream.CachedInfo().Config
		raised.Replicas = c.replicas
		stream, err = c.UpdateStream(ctx, raised)
	}
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", config.Name, err)
	}
	if err := CheckLeader(stream.CachedInfo()); err != nil {
		return nil, err
	}
	return stream, nil
}

// heardWithin lies between the 2 s that may pass between heartbeats and the 4 s after which replicas elect another leader.
const heardWithin = 3 * time.Second

// CheckLeader says why a stream's information may be out of date. With no leader, any replica may answer,
// however far behind it is. And a leader that is cut off goes on answering for up to 20 s, beside its successor.
func CheckLeader(info *jetstream.StreamInfo) error {
	if info.Config.Replicas <= 1 {
		return nil
	}
	if info.Cluster == nil || info.Cluster.Leader == "" {
		return fmt.Errorf("stream %s has no leader", info.Config.Name)
	}
	inTouch := 1
	for _, replica := range info.Cluster.Replicas {
		// Zero means never.
		if replica.Active > 0 && replica.Active < heardWithin {
			inTouch++
		}
	}
	if inTouch <= info.Config.Replicas/2 {
		return fmt.Errorf("the leader of stream %s has lost touch with its replicas", info.Config.Name)
	}
	return nil
}

func (c *Client) checkServer() error {
	found, err := version.ParseGeneric(c.Conn().ConnectedServerVersion())
	if err != nil {
		return fmt.Errorf("NATS is unreachable: %w", errors.Join(nats.ErrDisconnected, c.Conn().LastError()))
	}
	if found.LessThan(version.MajorMinor(2, 12)) {
		return fmt.Errorf("%w, and the server is %s", ErrOldServer, found)
	}
	return nil
}

// Put stores a message, and returns its sequence.
func (c *Client) Put(ctx context.Context, message *nats.Msg, options ...jetstream.PublishOpt) (uint64, error) {
	ctx, cancel := Bounded(ctx)
	defer cancel()
	ack, err := c.PublishMsg(ctx, message, options...)
	if err != nil {
		return 0, fmt.Errorf("write to %s: %w", message.Subject, err)
	}
	return ack.Sequence, nil
}

// Last returns the last message on a subject, or one with sequence 0 if there is none.
func Last(ctx context.Context, stream jetstream.Stream, subject string) (*jetstream.RawStreamMsg, error) {
	ctx, cancel := Bounded(ctx)
	defer cancel()
	message, err := stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return &jetstream.RawStreamMsg{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", subject, err)
	}
	return message, nil
}

// Trim removes the messages before a sequence, on one subject or, with "", on all.
func Trim(ctx context.Context, stream jetstream.Stream, subject string, before uint64) error {
	// NATS takes 0, and in places 1, to mean everything.
	if before <= 1 {
		return nil
	}
	ctx, cancel := Bounded(ctx)
	defer cancel()
	if err := stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(before)); err != nil {
		return fmt.Errorf("trim %s: %w", stream.CachedInfo().Config.Name, err)
	}
	return nil
}

// writeInFlight is how a replicated stream refuses a compare-and-set while another write is under way.
const writeInFlight jetstream.ErrorCode = 10164

// LostRace reports whether a compare-and-set failed because someone else wrote first.
func LostRace(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refusal.ErrorCode == writeInFlight)
}
