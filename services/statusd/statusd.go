// Package statusd folds the event log, publishes every status, and serves the Connect API.
package statusd

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/podmuster/muster/internal/bus/intake"
	"github.com/podmuster/muster/internal/bus/samples"
	"github.com/podmuster/muster/internal/bus/streams"
	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/store/projection"
	"github.com/podmuster/muster/internal/store/snapshot"
	"github.com/podmuster/muster/services"
	"github.com/podmuster/muster/services/statusd/internal/auth"
)

// Name is the service's name in logs, metrics and readiness.
const Name = "statusd"

// Config configures a statusd.
type Config struct {
	services.Env
	// Listener serves the API and the Monitor's endpoints, and Run closes it. Without Auth, it must be on loopback.
	Listener net.Listener
	// Auth is the Kubernetes that authenticates and authorizes callers. If it is nil, anyone may do anything.
	Auth *rest.Config
	// AuthTTL is how long Kubernetes' answers are reused. 0 means 10 seconds.
	AuthTTL time.Duration
	// TLSCert and TLSKey name PEM files that make Listener serve TLS. They are read again when they change.
	TLSCert, TLSKey string
	// Tunnel is an optional second listener, for port-forwards, and Run closes it. It needs Auth and must be
	// on loopback. It always serves TLS, and takes Kubernetes' client certificates as well as tokens.
	Tunnel net.Listener
	// SnapshotInterval is the time between snapshots while events come. 0 means DefaultSnapshotInterval.
	SnapshotInterval time.Duration
}

// DefaultSnapshotInterval is a minute.
const DefaultSnapshotInterval = time.Minute

// Run runs a statusd until the context ends.
func Run(ctx context.Context, config Config) error {
	defer func() { _ = config.Listener.Close() }()
	if config.Tunnel != nil {
		defer func() { _ = config.Tunnel.Close() }()
	}
	config.AuthTTL = cmp.Or(config.AuthTTL, auth.DefaultTTL)
	env := config.For(Name)
	front, err := newServer(config, env)
	if err != nil {
		return err
	}
	js, err := streams.New(env.NATS, env.Replicas)
	if err != nil {
		return err
	}
	sampled, err := samples.Subscribe(env.NATS)
	if err != nil {
		return fmt.Errorf("subscribe to samples: %w", err)
	}
	defer sampled.Close()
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
	service := &api{
		fleet: fleet, feed: all.feed, freshness: fresh, samples: sampled, launcher: intake.Client{Conn: env.NATS},
		recheck: config.AuthTTL, stopping: ctx.Done(),
	}
	// The projection outlives the server, so that the calls in hand can finish.
	folding, stopFolding := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error { return fleet.Run(folding) })
	group.Go(func() error {
		defer stopFolding()
		return front.serve(ctx, service)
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

func (v *views) Reset(fleet *fold.Fleet) {
	v.transitions.reset(fleet)
	v.CaughtUp(fleet)
}

// Skimmed keeps only the transitions, of which none may be missed.
func (v *views) Skimmed(change fold.Change) {
	if status := change.Record.Status(); status.GetState() != change.Before.GetState() {
		v.transitions.add(status)
	}
}

func (v *views) CaughtUp(fleet *fold.Fleet) {
	v.feed.reset(fleet)
	v.bucket.reset()
	v.metrics.reset()
}

func (v *views) Changed(change fold.Change) {
	status := change.Record.Status()
	switch {
	case change.Expired:
		v.feed.remove(status)
		v.bucket.touch(fold.KeyOf(status))
	case status != change.Before:
		v.feed.add(status)
		v.bucket.touch(fold.KeyOf(status))
		v.metrics.observe(change)
		v.Skimmed(change)
	}
}
