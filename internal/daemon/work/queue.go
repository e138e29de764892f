// Package work runs level-triggered jobs, one at a time for each cluster.
package work

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/util/workqueue"
)

// Queue holds the keys to reconcile. A key that is added again while it waits is reconciled once.
type Queue struct {
	workqueue.TypedRateLimitingInterface[string]
}

// Job reconciles what a key names.
type Job func(ctx context.Context, key string) error

// NewQueue returns a queue that retries failed jobs with back-off.
func NewQueue() Queue {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](250*time.Millisecond, 10*time.Second)
	return Queue{workqueue.NewTypedRateLimitingQueue(backoff)}
}

// AddAt adds a key at a time, unless that is zero.
func (q Queue) AddAt(key string, at time.Time) {
	if !at.IsZero() {
		q.AddAfter(key, time.Until(at))
	}
}

// Run does the job for each key until the context ends, and then shuts the queue down.
func (q Queue) Run(ctx context.Context, workers int, logger *zap.Logger, job Job) {
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for key, closed := q.Get(); !closed && ctx.Err() == nil; key, closed = q.Get() {
				if err := job(ctx, key); err == nil {
					q.Forget(key)
				} else if ctx.Err() == nil {
					logger.Warn("trying again", zap.String("cluster", key), zap.Error(err))
					q.AddRateLimited(key)
				}
				q.Done(key)
			}
		})
	}
	<-ctx.Done()
	q.ShutDown()
	running.Wait()
}

// Sooner returns the earlier of two times, where zero means never.
func Sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
