package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/test/harness"
)

const emptyHandlerEnv = "MUSTER_BENCH_EMPTY_HANDLER"

type emptyHandler struct {
	musterv1connect.UnimplementedClusterServiceHandler
}

func (emptyHandler) GetCluster(context.Context, *v1.GetClusterRequest) (*v1.GetClusterResponse, error) {
	return &v1.GetClusterResponse{}, nil
}

func serveEmptyHandler(address string) error {
	mux := http.NewServeMux()
	mux.Handle(musterv1connect.NewClusterServiceHandler(emptyHandler{}, connect.WithCompressMinBytes(1)))
	return http.ListenAndServe(address, mux)
}

// fleet starts a statusd on a log of clusters with ten pods each, and waits until it has published them.
func (b *bench) fleet(clusters int, flags ...string) (*stack, *script, *process) {
	s, story := b.newStack(), &script{clusters: clusters, pods: 10}
	s.fill(story, 0)
	statusd := s.start("statusd", flags...)
	b.await("the outputs", func() bool {
		time.Sleep(100 * time.Millisecond)
		bucket, err := s.js.Stream(b.Context(), "KV_MUSTER_STATUS")
		return err == nil && int(bucket.CachedInfo().State.Msgs) == clusters && statusd.metric("muster_transitions_pending") == 0
	})
	return s, story, statusd
}

// write appends changes at a steady rate until it is stopped. `sending` gets each one's revision beforehand.
func (s *stack) write(story *script, perSecond int, sending func(revision uint64)) (stop func()) {
	done, log := make(chan struct{}), s.log()
	var writing sync.WaitGroup
	writing.Go(func() {
		for ticker := time.Tick(time.Second / time.Duration(perSecond)); ; <-ticker {
			select {
			case <-done:
				return
			default:
			}
			event := story.change()
			sending(story.sequence)
			if _, err := log.Append(context.Background(), event); !assert.NoError(s, err) {
				return
			}
		}
	})
	stop = sync.OnceFunc(func() { close(done); writing.Wait() })
	s.Cleanup(stop)
	return stop
}

// getCluster keeps the writes going for the floor too, since both share the machine with them.
func getCluster(b *bench) {
	clusters := b.size(10_000)
	s, story, statusd := b.fleet(clusters)
	command, address := exec.Command(os.Args[0]), harness.FreeAddress(b)
	command.Env = append(command.Environ(), emptyHandlerEnv+"="+address)
	empty := &process{Process: harness.Start(b, command), url: "http://" + address}
	b.await("the empty handler", func() bool {
		_, err := empty.client().GetCluster(b.Context(), &v1.GetClusterRequest{})
		return err == nil
	})
	s.write(story, 100, func(uint64) {})

	rate := func(server *process, pods int32) float64 {
		var calls atomic.Int64
		client, began := server.client(), time.Now()
		b.inParallel(callsAtOnce, func(int) error {
			for ; time.Since(began) < b.lasting(2*time.Second); calls.Add(1) {
				i := rand.IntN(clusters)
				response, err := client.GetCluster(b.Context(), &v1.GetClusterRequest{Namespace: namespaceOf(i), Name: nameOf(i)})
				if err != nil || response.GetCluster().GetDesired() != pods {
					return fmt.Errorf("got %v: %w", response, err)
				}
			}
			return nil
		})
		return float64(calls.Load()) / time.Since(began).Seconds()
	}
	var ours, floors []float64
	for range b.rounds {
		ours, floors = append(ours, rate(statusd, 10)), append(floors, rate(empty, 0))
	}
	b.compareRates(fmt.Sprintf("`GetCluster` with %d clusters, under 100 writes a second", clusters), median(ours), median(floors), 0.7)
}

// statusdAtScale takes the peak over a replay, snapshots, writes and a list of everything, and then over a restart.
func statusdAtScale(b *bench) {
	clusters := b.size(10_000)
	s, story, statusd := b.fleet(clusters, "--snapshot-interval", "2s")
	work := func() {
		stop, began := s.write(story, 500, func(uint64) {}), time.Now()
		for request := (&v1.ListClustersRequest{}); time.Since(began) < b.lasting(10*time.Second); time.Sleep(50 * time.Millisecond) {
			request.PageToken = must(statusd.client().ListClusters(b.Context(), request)).GetNextPageToken()
		}
		stop()
	}
	work()
	b.await("a snapshot", func() bool { return statusd.metric("muster_snapshot_revision") > 0 })
	peak := statusd.peakMemory()
	require.NoError(b, statusd.Stop())

	// A restart also replays the events since the last snapshot.
	last := story.sequence
	stop := s.write(story, 100_000, func(uint64) {})
	b.await("a tail to replay", func() bool { return must(s.log().Extent(b.Context())).Last > last+uint64(b.size(10_000)) })
	stop()
	statusd = s.start("statusd", "--snapshot-interval", "2s")
	require.Equal(b, story.sequence, must(statusd.client().ListClusters(b.Context(), &v1.ListClustersRequest{PageSize: 1})).GetRevision())
	work()

	what := fmt.Sprintf("statusd with %d clusters and %d pods", clusters, 10*clusters)
	b.reportMemory(what+": peak resident", max(peak, statusd.peakMemory()), 300)
	b.report(what+fmt.Sprintf(": ready after a restart, with %d events to replay", b.size(10_000)), brief(statusd.startUp), "", "", verdict("≤ 3 s", statusd.startUp <= 3*time.Second))
}

// fanOut times each change from just before it is appended until each client, on a connection of its own, has it.
func fanOut(b *bench) {
	s, story, statusd := b.fleet(b.size(100))
	delay := func(clients int) time.Duration {
		ctx, cancel := context.WithCancel(b.Context())
		var sent sync.Map
		var received atomic.Int64
		var watching sync.WaitGroup
		delays, first := make([][]time.Duration, clients), story.sequence
		for i := range clients {
			stream := must(statusd.client().WatchClusters(ctx, &v1.WatchClustersRequest{AfterRevision: first}))
			watching.Go(func() {
				defer stream.Close()
				for stream.Receive() {
					began, _ := sent.Load(stream.Msg().GetCluster().GetRevision())
					delays[i] = append(delays[i], time.Since(began.(time.Time)))
					received.Add(1)
				}
			})
		}
		stop := s.write(story, 5, func(revision uint64) { sent.Store(revision, time.Now()) })
		time.Sleep(b.lasting(20 * time.Second))
		stop()
		b.await("every client to have every change", func() bool { return received.Load() == int64(clients)*int64(story.sequence-first) })
		cancel()
		watching.Wait()
		return percentile(slices.Concat(delays...), 0.99)
	}
	one, many := delay(1), delay(b.size(1000))
	b.report(fmt.Sprintf("%d watch clients, five changes a second: p99 delay", b.size(1000)), brief(many), brief(one), "+"+brief(max(many-one, 0)),
		verdict("≤ 40 ms more", many-one <= 40*time.Millisecond))
}
