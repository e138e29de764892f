package chaos

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/test/chaos/audit"
)

const bucketInterval = 5 * time.Second

// broker is what clients of NATS saw.
type broker struct {
	// servers has a client for each server, which stays with it.
	servers          []jetstream.JetStream
	log, transitions *tail
	bucket           jetstream.KeyValue

	subscriber, bucketReads journal[audit.Sighting]
	// freshness is the last that the subscriber heard.
	freshness atomic.Pointer[audit.Reading]
}

func (r *run) connect(urls string, options ...nats.Option) *nats.Conn {
	conn, err := nats.Connect(urls, append(options,
		nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond), nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { r.note("a client of NATS: %v", err) }))...)
	require.NoError(r.t, err)
	r.t.Cleanup(conn.Close)
	return conn
}

func (r *run) watchNATS() {
	b := &r.broker
	for _, url := range r.stack.natsURLs {
		js, err := jetstream.New(r.connect(url, nats.IgnoreDiscoveredServers()))
		require.NoError(r.t, err)
		b.servers = append(b.servers, js)
	}
	var err error
	b.log, err = newTail(r.ctx, b.servers, "MUSTER_EVENTS")
	require.NoError(r.t, err)
	b.transitions, err = newTail(r.ctx, b.servers, "MUSTER_TRANSITIONS")
	require.NoError(r.t, err)
	r.background.Go(func() { b.log.run(r.ctx) })
	r.background.Go(func() { b.transitions.run(r.ctx) })

	roaming := r.connect(strings.Join(r.stack.natsURLs, ","))
	_, err = roaming.Subscribe("muster.status.>", func(message *nats.Msg) {
		seen := r.sighting(strings.TrimPrefix(message.Subject, "muster.status."), message.Data)
		seen.Heard = time.Now()
		b.subscriber.add(seen)
	})
	require.NoError(r.t, err)
	_, err = roaming.Subscribe("muster.freshness", func(message *nats.Msg) {
		report := &musterv1.Freshness{}
		assert.NoError(r.t, proto.Unmarshal(message.Data, report))
		heard := reading("muster.freshness", report.GetTime().AsTime(), report.GetStaleness())
		r.api.readings.add(heard)
		b.freshness.Store(&heard)
	})
	require.NoError(r.t, err)
	require.NoError(r.t, roaming.Flush())

	js, err := jetstream.New(roaming)
	require.NoError(r.t, err)
	_, err = openStream(r.ctx, js, "KV_MUSTER_STATUS")
	require.NoError(r.t, err)
	b.bucket, err = js.KeyValue(r.ctx, "MUSTER_STATUS")
	require.NoError(r.t, err)
	r.background.Go(func() {
		for sleep(r.ctx, bucketInterval) {
			// NATS may well be down.
			_ = r.readBucket()
		}
	})
}

// takeLeader takes the turn of the server that leads the event log, once there is one that has no fault.
func (r *run) takeLeader() (leader *process, err error) {
	asked := 0
	err = until(r.ctx, func() error {
		ctx, cancel := context.WithTimeout(r.ctx, readTimeout)
		defer cancel()
		asked++
		stream, err := r.broker.servers[asked%natsServers].Stream(ctx, r.broker.log.stream)
		if err != nil {
			return err
		}
		for _, leader = range r.stack.processes[natsd] {
			if cluster := stream.CachedInfo().Cluster; cluster != nil && cluster.Leader == leader.name && leader.turn.TryLock() {
				return nil
			}
		}
		return errors.New("the log has no leader")
	})
	return leader, err
}

// sighting decodes a status that NATS holds under "<namespace>.<name>".
func (r *run) sighting(key string, data []byte) audit.Sighting {
	namespace, name, _ := strings.Cut(key, ".")
	status := &musterv1.Cluster{}
	assert.NoError(r.t, proto.Unmarshal(data, status), "decode the status of %s", key)
	return audit.Sighting{Key: fold.Key{Namespace: namespace, Name: name}, Status: status}
}

// readBucket reads the key of every cluster that the watch has seen.
func (r *run) readBucket() error {
	for value := range r.api.latest.Range {
		key := value.(fold.Key)
		ctx, cancel := context.WithTimeout(r.ctx, readTimeout)
		entry, err := r.broker.bucket.Get(ctx, key.Namespace+"."+key.Name)
		cancel()
		switch {
		case err == nil:
			r.broker.bucketReads.add(r.sighting(entry.Key(), entry.Value()))
		case errors.Is(err, jetstream.ErrKeyNotFound):
			r.broker.bucketReads.add(audit.Sighting{Key: key})
		default:
			return fmt.Errorf("read %s from the bucket: %w", key, err)
		}
	}
	return nil
}

// lastFreshness takes silence for staleness, as subscribers must.
func (b *broker) lastFreshness() audit.Reading {
	if heard := b.freshness.Load(); heard != nil && time.Since(heard.Asked) < 5*time.Second {
		return *heard
	}
	return audit.Reading{View: "muster.freshness", Stale: "nothing"}
}

// views takes the sequence from which there were no more faults.
func (b *broker) views(calm uint64) []audit.View {
	return []audit.View{
		// A follower may answer a read, so it may be older than the one before.
		{Name: "the bucket", NoLogTail: true, Converges: true, Sightings: b.bucketReads.all()},
		// A subscriber gets each status at most once, so it may miss one during a fault.
		{Name: "the subscriber", NoLogTail: true, Order: audit.PerName, Converges: true, Since: calm, Sightings: b.subscriber.all()},
	}
}

func (b *broker) entries() (entries []audit.Entry, err error) {
	for _, message := range b.log.messages.all() {
		event := &musterv1.Event{}
		err = errors.Join(err, proto.Unmarshal(message.Data, event))
		entries = append(entries, audit.Entry{Sequence: message.Sequence, Event: event, Copied: message.at})
	}
	return entries, err
}

func (b *broker) changesOfState() (transitions []audit.Transition, err error) {
	for _, message := range b.transitions.messages.all() {
		status := &musterv1.Cluster{}
		err = errors.Join(err, proto.Unmarshal(message.Data, status))
		transitions = append(transitions, audit.Transition{Subject: message.Subject, Status: status})
	}
	return transitions, err
}
