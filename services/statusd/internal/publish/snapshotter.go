package publish

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/store/projection"
	"github.com/podmuster/muster/internal/store/snapshot"
)

const (
	// eventsPerSnapshot bounds what a restart has to replay, however fast events come.
	eventsPerSnapshot = 50_000
	// Above this fullness, the log keeps nothing that the last snapshot covers.
	crowdedAt = 0.25
)

// snapshotter saves the fleet and trims the log. Every replica runs one; the manifest decides who wins.
type snapshotter struct {
	fleet       *projection.Projection
	store       *snapshot.Store
	transitions *transitions
	logger      *zap.Logger
	interval    time.Duration

	// epoch and saved describe the last snapshot known, which was first seen at `since`.
	epoch string
	saved atomic.Uint64
	since time.Time
}

func (s *snapshotter) run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if s.fleet.Current() != nil {
			return
		}
		if err := s.step(ctx); err != nil && ctx.Err() == nil {
			s.logger.Warn("cannot take a snapshot; trying again", zap.Error(err))
		}
	}, retryDelay)
}

func (s *snapshotter) due() bool {
	extent, saved := s.fleet.Extent(), s.saved.Load()
	unsaved := max(s.fleet.Sequence(), saved) - saved
	// Someone has purged events that only our memory still holds.
	uncovered := extent.First > saved+1
	return extent.Fullness() > crowdedAt || unsaved >= eventsPerSnapshot || unsaved > 0 && (uncovered || time.Since(s.since) >= s.interval)
}

func (s *snapshotter) note(epoch string, sequence uint64) {
	if s.saved.Swap(sequence) != sequence || s.epoch != epoch {
		s.epoch, s.since = epoch, time.Now()
	}
}

func (s *snapshotter) step(ctx context.Context) error {
	epoch := s.fleet.Extent().Epoch
	if epoch == s.epoch && !s.due() {
		return nil
	}
	head, err := s.store.Head(ctx, epoch)
	if err != nil {
		return err
	}
	// Another replica may have taken one.
	if s.note(epoch, head.Sequence()); !s.due() {
		return nil
	}
	if err := s.save(ctx, epoch, head); err != nil {
		return err
	}
	// The events after the snapshot before stay, for slow readers and in case the new one is damaged.
	through := head.Sequence()
	if s.fleet.Extent().Fullness() > crowdedAt {
		through = s.saved.Load()
	} else if s.saved.Load() == through {
		return nil
	}
	return s.fleet.Log().Trim(ctx, epoch, through)
}

func (s *snapshotter) save(ctx context.Context, epoch string, head *snapshot.Head) error {
	var state *fold.Snapshot
	var sequence uint64
	s.fleet.View(func(fleet *fold.Fleet) {
		if fleet.Epoch() == epoch && fleet.Sequence() > head.Sequence() {
			sequence, state = fleet.Sequence(), fleet.Snapshot()
		}
	})
	if sequence == 0 {
		return nil
	}
	if err := wait.PollUntilContextTimeout(ctx, raceDelay, 30*time.Second, true, func(context.Context) (bool, error) {
		return s.transitions.writtenThrough(sequence), nil
	}); err != nil {
		return errors.New("transitions are still to be written")
	}
	won, err := s.store.Save(ctx, head, sequence, state)
	if won {
		s.note(epoch, sequence)
	}
	return err
}
