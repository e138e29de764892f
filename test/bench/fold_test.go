package bench

import (
	"fmt"
	"runtime"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	v1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/store/eventlog"
)

// costOfAnEvent times what every process does with each event: decode it and fold it.
func costOfAnEvent(b *bench) {
	events := b.size(100_000)
	cost := func(clusters, pods int) time.Duration {
		story, fleet := &script{clusters: clusters, pods: pods}, fold.NewFleet()
		for event := range story.launches() {
			fleet.Apply(fleet.Sequence()+1, event)
		}
		log := make([][]byte, events)
		for i := range log {
			log[i] = must(proto.Marshal(story.change()))
		}
		runtime.GC()
		began, revisions := time.Now(), 0
		for _, data := range log {
			if change, applied := fleet.Apply(fleet.Sequence()+1, eventlog.Decode(data)); applied && change.Record.Status() != change.Before {
				revisions++
			}
		}
		defer require.Equal(b, events, revisions)
		return time.Since(began) / time.Duration(events)
	}
	var alone, large, many []time.Duration
	for range b.rounds {
		alone, large, many = append(alone, cost(1, 10)), append(large, cost(1, b.size(2000))), append(many, cost(b.size(10_000), 10))
	}
	b.compareTimes(fmt.Sprintf("One event, in a cluster of %d pods", b.size(2000)), median(large), median(alone), 1.5)
	b.compareTimes(fmt.Sprintf("One event, in a fleet of %d", b.size(10_000)), median(many), median(alone), 1.4)
}

// replay times statusd from its start until it is ready, on a log with no snapshot.
func replay(b *bench) {
	s, events := b.newStack(), b.size(1_000_000)
	s.fill(&script{clusters: b.size(10_000), pods: 10}, events)
	var floors []float64
	// statusd gets one round, since it then takes a snapshot. The first of these warms the disk cache for all.
	for range min(b.rounds, 3) {
		began := time.Now()
		consumer := must(s.js.OrderedConsumer(b.Context(), eventlog.StreamName, jetstream.OrderedConsumerConfig{}))
		messages := must(consumer.Messages(jetstream.PullMaxMessages(2000)))
		for range events {
			must(messages.Next())
		}
		floors = append(floors, float64(events)/time.Since(began).Seconds())
		messages.Stop()
	}
	statusd := s.start("statusd")
	require.EqualValues(b, events, must(statusd.client().ListClusters(b.Context(), &v1.ListClustersRequest{PageSize: 1})).GetRevision())
	b.compareRates(fmt.Sprintf("Replay of %d events", events), float64(events)/statusd.startUp.Seconds(), median(floors), 0.6)
}
