// Package launcher takes launch and terminate requests, logs them as intents, and makes the pods
// match the projection.
package launcher

import (
	"context"
	"errors"
	"sync/atomic"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/cluster"
	"github.com/podmuster/muster/internal/eventlog"
	"github.com/podmuster/muster/internal/intake"
	"github.com/podmuster/muster/internal/kube"
	"github.com/podmuster/muster/internal/projection"
	"github.com/podmuster/muster/internal/spec"
	"github.com/podmuster/muster/internal/work"
	"github.com/podmuster/muster/services"
)

// Name is the service's name in logs, metrics and readiness.
const Name = "launcher"

// clustersAtOnce bounds the clusters that are worked on at the same time.
const clustersAtOnce = 16

// Config configures a launcher.
type Config struct {
	services.Env
	// Kubernetes needs the rights to write pods and Services, and to read ResourceQuotas.
	Kubernetes *rest.Config
	// Timeouts are the operator's defaults for specs that leave them unset. It may be nil.
	Timeouts *musterv1.Timeouts
}

// Run runs a launcher until the context ends.
func Run(ctx context.Context, config Config) error {
	env := config.For(Name)
	client, err := kube.NewClient(config.Kubernetes, Name)
	if err != nil {
		return err
	}
	log, err := eventlog.New(env.NATS)
	if err != nil {
		return err
	}
	queue := work.NewQueue()
	defer queue.ShutDown()
	fleet := projection.New(log, env.Logger, func(change cluster.Change) {
		if change.Work {
			queue.Add(change.Record.UID())
		}
	})
	r, err := newReconciler(client, fleet, queue, env.Logger)
	if err != nil {
		return err
	}
	desk := &desk{fleet: fleet, timeouts: spec.Timeouts(config.Timeouts, spec.DefaultTimeouts()), logger: env.Logger}

	var listening atomic.Bool
	env.Monitor.SetReadiness(Name, func() error {
		if !listening.Load() {
			return projection.ErrCatchingUp
		}
		return errors.Join(fleet.Ready(), r.pods.Current(), r.services.Current())
	})

	group, ctx := errgroup.WithContext(ctx)
	for _, run := range []func(context.Context) error{r.pods.Run, r.services.Run, r.quotas.Run} {
		group.Go(func() error { return run(ctx) })
	}
	// The projection outlives the desk, so that the requests in hand still get their verdicts.
	folding, stopFolding := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error { return fleet.Run(folding) })
	group.Go(func() error {
		defer stopFolding()
		if !fleet.AwaitReady(ctx) {
			return nil
		}
		// The caches need not be ready: a launch during an outage is accepted, and its status says why it waits.
		group.Go(func() error {
			queue.Run(ctx, clustersAtOnce, env.Logger, r.reconcile)
			return nil
		})
		return intake.Serve(ctx, env.NATS, desk, env.Logger, func() { listening.Store(true) })
	})
	return group.Wait()
}

func named(status *musterv1.Cluster) zap.Field { return zap.Stringer("cluster", cluster.KeyOf(status)) }
