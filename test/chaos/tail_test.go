package chaos

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// tail copies a stream as it grows. A consumer lives on one server and takes many seconds to move, in
// which the log could be trimmed. So it asks the stream's leader for each message, through any server that answers.
type tail struct {
	js     jetstream.JetStream
	stream string
	// handles has one for each server.
	handles  []jetstream.Stream
	messages journal[copied]
	last     atomic.Uint64
}

type copied struct {
	*jetstream.RawStreamMsg
	at time.Time
}

func newTail(ctx context.Context, servers []jetstream.JetStream, stream string) (*tail, error) {
	t := &tail{js: servers[0], stream: stream}
	for _, js := range servers {
		handle, err := openStream(ctx, js, stream)
		if err != nil {
			return nil, err
		}
		t.handles = append(t.handles, handle)
	}
	return t, nil
}

func openStream(ctx context.Context, js jetstream.JetStream, name string) (stream jetstream.Stream, err error) {
	err = until(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		stream, err = js.Stream(ctx, name)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", name, err)
	}
	return stream, nil
}

func (t *tail) run(ctx context.Context) {
	for server := 0; ctx.Err() == nil; {
		call, cancel := context.WithTimeout(ctx, readTimeout)
		message, err := t.handles[server%natsServers].GetMsg(call, t.last.Load()+1, jetstream.WithGetMsgSubject(">"))
		cancel()
		if err == nil {
			t.messages.add(copied{message, time.Now()})
			t.last.Store(message.Sequence)
			continue
		}
		// Even "not found" may come from a server that is cut off, and believes that it still leads.
		server++
		sleep(ctx, pollInterval)
	}
}

// catchUp waits until the copy has all that the stream has now, and returns the stream's state.
func (t *tail) catchUp(ctx context.Context) (jetstream.StreamState, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	// Info writes to its handle, so this one is not shared with run.
	stream, err := t.js.Stream(ctx, t.stream)
	if err != nil {
		return jetstream.StreamState{}, fmt.Errorf("open %s: %w", t.stream, err)
	}
	state := stream.CachedInfo().State
	return state, until(ctx, func() error {
		if last := t.last.Load(); last < state.LastSeq {
			return fmt.Errorf("%s is copied up to %d of %d", t.stream, last, state.LastSeq)
		}
		return nil
	})
}

// snapshotInterval is also how far a tail may fall behind before the log is trimmed past it. It outlasts
// the election that follows a fault of a NATS server.
const snapshotInterval = 12 * time.Second
