// Package statusd folds the event log, publishes every status, and serves the Connect API.
package statusd

import (
	"context"
	"net"
	"net/http"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"
	"golang.org/x/sync/errgroup"

	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/internal/cluster"
	"github.com/podmuster/muster/internal/eventlog"
	"github.com/podmuster/muster/internal/httpserver"
	"github.com/podmuster/muster/internal/intake"
	"github.com/podmuster/muster/internal/projection"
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
}

// Run runs a statusd until the context ends.
func Run(ctx context.Context, config Config) error {
	defer func() { _ = config.Listener.Close() }()
	if err := httpserver.RequireLoopback(config.Listener.Addr()); err != nil {
		return err
	}
	env := config.For(Name)
	log, err := eventlog.New(env.NATS)
	if err != nil {
		return err
	}
	changes, bucket := newFeed(), newBucket(log.JetStream(), env.Logger)
	defer bucket.queue.ShutDown()
	fleet := projection.New(log, env.Logger, func(change cluster.Change) {
		if status := change.Record.Status(); status != change.Before {
			changes.add(status)
			bucket.add(status)
		}
	})
	env.Monitor.SetReadiness(Name, fleet.Ready)

	group, ctx := errgroup.WithContext(ctx)
	mux := http.NewServeMux()
	env.Monitor.Mount(mux)
	mount(mux, &api{fleet: fleet, feed: changes, launcher: intake.Client{Conn: env.NATS}, stopping: ctx.Done()})
	// The projection outlives the server, so that the calls in hand can finish.
	folding, stopFolding := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error { return fleet.Run(folding) })
	group.Go(func() error {
		defer stopFolding()
		return httpserver.Serve(ctx, config.Listener, refuseWebPages(mux), env.Logger)
	})
	group.Go(func() error {
		if fleet.AwaitReady(ctx) {
			bucket.run(ctx)
		}
		return nil
	})
	return group.Wait()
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
