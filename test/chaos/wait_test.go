package chaos

import (
	"context"
	"slices"
	"sync"
	"time"
)

const pollInterval = 50 * time.Millisecond

// sleep reports false if the context ended first.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

// until tries until there is no error. It returns the last one if the context ends first.
func until(ctx context.Context, try func() error) error {
	// It slows down, so that waiting out an outage leaves the cores to Muster.
	for delay := pollInterval; ; delay = min(2*delay, 6*pollInterval) {
		if err := try(); err == nil || !sleep(ctx, delay) {
			return err
		}
	}
}

// await reports false if the context ends before the channel is closed.
func await(ctx context.Context, closed <-chan struct{}) bool {
	select {
	case <-closed:
		return true
	case <-ctx.Done():
		return false
	}
}

// journal is a list that many goroutines add to.
type journal[T any] struct {
	mu    sync.Mutex
	items []T
}

func (j *journal[T]) add(items ...T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.items = append(j.items, items...)
}

func (j *journal[T]) all() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.items)
}
