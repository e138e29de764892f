// Package statusd folds the event log, publishes every status, and serves the Connect API.
package statusd

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"
	"golang.org/x/sync/errgroup"

	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/internal/cluster"
	"github.com/podmuster/muster/internal/httpserver"
	"github.com/podmuster/muster/internal/intake"
	"github.com/podmuster/muster/internal/projection"
	"github.com/podmuster/muster/internal/snapshot"
	"github.com/podmuster/muster/internal/streams"
	"github.com/podmuster/muster/services"
)

// Name is the service's name in logs, metrics and readiness.
const Name = "statusd"

// maxRequestBytes leaves room for the largest spec as indented JSON.
const maxRequestBytes = 4 << 20

// Config configures a statusd.
type Config struct {
	services.Env
	// Listener must be on loopback. It serves the API and the Monitor's endpoints, and Run closes it.
	Listener net.Listener
	// SnapshotInterval is the time between snapshots while events come. 0 means DefaultSnapshotInterval.
	SnapshotInterval time.Duration
}

// DefaultSnapshotInterval is a minute.
const DefaultSnapshotInterval = time.Minute

// Run runs a statusd until the context ends.
func Run(ctx context.Context, config Config) error {
	defer func() { _ = config.Listener.Close() }()
	if err := httpserver.RequireLoopback(config.Listener.Addr()); err != nil {
		return err
	}
	env := config.For(Name)
	js, err := streams.New(env.NATS, env.Replicas)
	if err != nil {
		return err
	}
	all := &views{feed: newFeed(), bucket: newBucket(js, env.Logger), transitions: newTransitions(js), metrics: newMetrics()}
	defer all.bucket.queue.ShutDown()
	fleet := projection.New(js, env.MaxLogBytes, env.Logger, all)
	fresh := newFreshness(js, fleet)
	snapshots := &snapshotter{
		fleet: fleet, store: snapshot.New(js), transitions: all.transitions, logger: env.Logger,
		interval: cmp.Or(config.SnapshotInterval, DefaultSnapshotInterval),
	}
	env.Monitor.SetReadiness(Name, fleet.Ready)
	all.metrics.register(env.Monitor.Metrics(Name), fleet, fresh, all.transitions, snapshots)

	group, ctx := errgroup.WithContext(ctx)
	mux := http.NewServeMux()
	env.Monitor.Mount(mux)
	mount(mux, &api{fleet: fleet, feed: all.feed, freshness: fresh, launcher: intake.Client{Conn: env.NATS}, stopping: ctx.Done()})
	// The projection outlives the server, so that the calls in hand can finish.
	folding, stopFolding := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error { return fleet.Run(folding) })
	group.Go(func() error {
		defer stopFolding()
		return httpserver.Serve(ctx, config.Listener, refuseWebPages(mux), env.Logger)
	})
	group.Go(func() error { return fresh.run(ctx) })
	group.Go(func() error { return snapshots.run(ctx) })
	group.Go(func() error { return all.bucket.run(ctx, fleet) })
	group.Go(func() error { return all.transitions.run(ctx, fleet, env.Logger) })
	return group.Wait()
}

// views passes the fold's results to everything that shows them.
type views struct {
	feed        *feed
	bucket      *bucket
	transitions *transitions
	metrics     *metrics
}

func (v *views) Reset(fleet *cluster.Fleet) {
	v.feed.reset(fleet)
	v.bucket.reset()
	v.transitions.reset(fleet)
	v.metrics.reset()
}

func (v *views) Changed(change cluster.Change) {
	status := change.Record.Status()
	switch {
	case change.Expired:
		v.feed.remove(status)
		v.bucket.touch(cluster.KeyOf(status))
	case status != change.Before:
		v.feed.add(status)
		v.bucket.touch(cluster.KeyOf(status))
		v.metrics.observe(change)
		if status.GetState() != change.Before.GetState() {
			v.transitions.add(status)
		}
	}
}

func mount(mux *http.ServeMux, service *api) {
	limit := connect.WithReadMaxBytes(maxRequestBytes)
	mux.Handle(musterv1connect.NewClusterServiceHandler(service, limit,
		connect.WithCodec(strictJSON{"json"}), connect.WithCodec(strictJSON{"json; charset=utf-8"})))
	mux.Handle(grpchealth.NewHandler(health{service.fleet}, limit))
	reflector := grpcreflect.NewStaticReflector(musterv1connect.ClusterServiceName)
	mux.Handle(grpcreflect.NewHandlerV1(reflector, limit))
	mux.Handle(grpcreflect.NewHandlerV1Alpha(reflector, limit))
}
