package requests

import (
	"context"
	"fmt"
	"time"

	"connectrpc.com/connect"
	"go.uber.org/zap"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/bus/intake"
	"github.com/podmuster/muster/internal/fold"
)

// keptAtLeast lets whoever waits for a cluster, or retries its launch, still learn how it ended.
const keptAtLeast = 10 * time.Minute

// checkRoom refuses a new cluster before it can run a service out of memory, unless a released one can make way.
// Nobody could otherwise free what those hold until the retention had passed.
func (h *Handler) checkRoom(fleet *fold.Fleet, key fold.Key, launch *musterv1.Launch) (spare *musterv1.Cluster, _ error) {
	var full, flag, within string
	switch own, all := fleet.Weight(key.Namespace); {
	case own >= h.MaxNamespaceBytes:
		full, flag, within = "namespace "+key.Namespace, "--max-namespace-bytes", key.Namespace
	case all >= h.MaxFleetBytes:
		full, flag = "this Muster", "--max-fleet-bytes"
	}
	if verdict, _ := fleet.Admit(key, launch); full == "" || verdict != fold.Free {
		return nil, nil
	}
	if record := fleet.Spare(within, time.Now().Add(-keptAtLeast)); record != nil {
		return record.Status(), nil
	}
	return nil, &intake.Failure{Code: connect.CodeResourceExhausted, Err: fmt.Errorf(
		"%s holds as many clusters as it may, by their size; stop some, also any that have ended and keep their pods, or ask its operator to raise %s. "+
			"A cluster's record counts for %.0f minutes after its pods are gone", full, flag, keptAtLeast.Minutes())}
}

func (h *Handler) expireEarly(ctx context.Context, cluster *musterv1.Cluster, sequence uint64) error {
	h.Logger.Info("expiring early, to make room", zap.Stringer("cluster", fold.KeyOf(cluster)))
	event := fold.NewEvent(cluster, 0, sequence)
	event.Kind = &musterv1.Event_Expired{Expired: &musterv1.Expired{}}
	return h.Fleet.Commit(ctx, event)
}
