// Package eventlog is the JetStream stream that holds every intent and observation.
package eventlog

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/util/version"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

const (
	// StreamName names the log.
	StreamName    = "MUSTER_EVENTS"
	subjectPrefix = "muster.events."
	// epochKey is the stream's metadata entry that tells it from a recreated one, which reuses sequences.
	epochKey = "muster.epoch"

	callTimeout = 5 * time.Second
)

// ErrOldServer means that the NATS server would silently ignore settings that Muster relies on.
var ErrOldServer = errors.New("NATS 2.12 or later is required")

// Log appends to and reads the stream.
type Log struct {
	js jetstream.JetStream
}

// New does no I/O.
func New(conn *nats.Conn) (*Log, error) {
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(callTimeout))
	return &Log{js: js}, err
}

// JetStream is the client that the log uses.
func (l *Log) JetStream() jetstream.JetStream { return l.js }

// Extent says which part of which log the stream holds.
type Extent struct {
	Epoch       string
	First, Last uint64
}

// Extent creates the stream if it is missing.
func (l *Log) Extent(ctx context.Context) (Extent, error) {
	if err := l.checkServer(); err != nil {
		return Extent{}, err
	}
	stream, err := l.js.Stream(ctx, StreamName)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = l.js.CreateStream(ctx, jetstream.StreamConfig{
			Name:        StreamName,
			Description: "Muster's intents and observations",
			Subjects:    []string{subjectPrefix + ">"},
			Storage:     jetstream.FileStorage,
			Discard:     jetstream.DiscardNew,
			Metadata:    map[string]string{epochKey: rand.Text()},
		})
		if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			stream, err = l.js.Stream(ctx, StreamName)
		}
	}
	if err != nil {
		return Extent{}, fmt.Errorf("open stream %s: %w", StreamName, err)
	}
	info := stream.CachedInfo()
	return Extent{Epoch: info.Config.Metadata[epochKey], First: info.State.FirstSeq, Last: info.State.LastSeq}, nil
}

func (l *Log) checkServer() error {
	found, err := version.ParseGeneric(l.js.Conn().ConnectedServerVersion())
	if err != nil {
		return nats.ErrDisconnected
	}
	if found.LessThan(version.MajorMinor(2, 12)) {
		return fmt.Errorf("%w, and the server is %s", ErrOldServer, found)
	}
	return nil
}

// Append stamps an event with the time and stores it. After an error the event may yet be stored,
// which is harmless: the fold drops what no longer applies.
func (l *Log) Append(ctx context.Context, event *musterv1.Event) (uint64, error) {
	event.Time = timestamppb.Now()
	data, err := proto.Marshal(event)
	if err != nil {
		return 0, fmt.Errorf("encode event: %w", err)
	}
	subject := subjectPrefix + strings.Join([]string{event.GetNamespace(), event.GetName(), Kind(event)}, ".")
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	ack, err := l.js.Publish(ctx, subject, data)
	if err != nil {
		return 0, fmt.Errorf("append to %s: %w", subject, err)
	}
	return ack.Sequence, nil
}

// Kind is the last token of an event's subject.
func Kind(event *musterv1.Event) string {
	message := event.ProtoReflect()
	return string(message.WhichOneof(message.Descriptor().Oneofs().ByName("kind")).Name())
}

// Follow passes on each event from a sequence onwards, until the context ends or something fails.
// An entry that is not an event arrives as nil.
func (l *Log) Follow(ctx context.Context, from uint64, handle func(sequence uint64, event *musterv1.Event) error) error {
	consumer, err := l.js.OrderedConsumer(ctx, StreamName, jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from, InactiveThreshold: time.Minute,
	})
	if err != nil {
		return fmt.Errorf("follow %s: %w", StreamName, err)
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(8 << 20))
	if err != nil {
		return fmt.Errorf("follow %s: %w", StreamName, err)
	}
	defer messages.Stop()
	for {
		message, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return fmt.Errorf("read %s: %w", StreamName, err)
		}
		metadata, err := message.Metadata()
		if err != nil {
			return fmt.Errorf("read %s: %w", StreamName, err)
		}
		event := &musterv1.Event{}
		if proto.Unmarshal(message.Data(), event) != nil {
			event = nil
		}
		if err := handle(metadata.Sequence.Stream, event); err != nil {
			return err
		}
	}
}
