// Package projection keeps a fleet in memory in step with the event log. Every service has one.
package projection

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/cluster"
	"github.com/podmuster/muster/internal/eventlog"
)

const (
	retryDelay  = 500 * time.Millisecond
	foldTimeout = 10 * time.Second
)

// ErrCatchingUp means that the projection has yet to reach the end that the log had at the start.
var ErrCatchingUp = errors.New("still reading the event log")

// Projection is the fold of the log so far.
type Projection struct {
	log      *eventlog.Log
	logger   *zap.Logger
	onChange func(cluster.Change)
	caughtUp chan struct{}

	mu    sync.RWMutex
	fleet *cluster.Fleet
	// advanced is closed and replaced whenever the fleet's sequence rises.
	advanced chan struct{}
}

// New returns an empty projection. onChange is called for each event that applies, with the fleet locked,
// so it must be quick and must not call the projection.
func New(log *eventlog.Log, logger *zap.Logger, onChange func(cluster.Change)) *Projection {
	return &Projection{
		log: log, logger: logger, onChange: onChange,
		caughtUp: make(chan struct{}), fleet: cluster.NewFleet(), advanced: make(chan struct{}),
	}
}

// Run follows the log, through outages, until the context ends.
func (p *Projection) Run(ctx context.Context) error {
	markCaughtUp := sync.OnceFunc(func() { close(p.caughtUp) })
	for {
		err := p.follow(ctx, markCaughtUp)
		if errors.Is(err, eventlog.ErrOldServer) {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(retryDelay):
			p.logger.Warn("cannot follow the event log; trying again", zap.Error(err))
		}
	}
}

func (p *Projection) follow(ctx context.Context, markCaughtUp func()) error {
	extent, err := p.log.Extent(ctx)
	if err != nil {
		return err
	}
	if p.Sequence() >= extent.Last {
		markCaughtUp()
	}
	return p.log.Follow(ctx, p.Sequence()+1, func(sequence uint64, event *musterv1.Event) error {
		p.apply(sequence, event)
		if sequence >= extent.Last {
			markCaughtUp()
		}
		return nil
	})
}

func (p *Projection) apply(sequence uint64, event *musterv1.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if change, applied := p.fleet.Apply(sequence, event); applied {
		p.onChange(change)
	}
	close(p.advanced)
	p.advanced = make(chan struct{})
}

// Ready returns ErrCatchingUp until the projection may be read.
func (p *Projection) Ready() error {
	select {
	case <-p.caughtUp:
		return nil
	default:
		return ErrCatchingUp
	}
}

// AwaitReady reports false if the context ended first.
func (p *Projection) AwaitReady(ctx context.Context) bool {
	select {
	case <-p.caughtUp:
		return true
	case <-ctx.Done():
		return false
	}
}

// View lends out the fleet. Neither it nor its records may be used after read returns.
func (p *Projection) View(read func(*cluster.Fleet)) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	read(p.fleet)
}

// Sequence is that of the last event folded.
func (p *Projection) Sequence() uint64 {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.fleet.Sequence()
}

// Until waits for a condition on the fleet, which it checks after each event.
func (p *Projection) Until(ctx context.Context, holds func(*cluster.Fleet) bool) error {
	for {
		p.mu.RLock()
		done, advanced := holds(p.fleet), p.advanced
		p.mu.RUnlock()
		if done {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Await waits until the event at a sequence has been folded.
func (p *Projection) Await(ctx context.Context, sequence uint64) error {
	if err := p.Until(ctx, func(fleet *cluster.Fleet) bool { return fleet.Sequence() >= sequence }); err != nil {
		return fmt.Errorf("the log is folded up to revision %d, not yet %d: %w", p.Sequence(), sequence, err)
	}
	return nil
}

// Sync waits until everything that is in the log now has been folded.
func (p *Projection) Sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, foldTimeout)
	defer cancel()
	extent, err := p.log.Extent(ctx)
	if err != nil {
		return err
	}
	return p.Await(ctx, extent.Last)
}

// Commit appends an event and waits until it has been folded. Only the fleet can tell whether it applied.
func (p *Projection) Commit(ctx context.Context, event *musterv1.Event) error {
	ctx, cancel := context.WithTimeout(ctx, foldTimeout)
	defer cancel()
	sequence, err := p.log.Append(ctx, event)
	if err != nil {
		return err
	}
	return p.Await(ctx, sequence)
}
