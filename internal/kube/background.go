package kube

import (
	"context"
	"sync"

	"k8s.io/klog/v2"
)

// Background runs caches for a command, and keeps client-go from logging each retry on standard error.
type Background struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// InBackground starts the caches that are known already.
func InBackground(ctx context.Context, caches ...func(context.Context) error) *Background {
	b := &Background{}
	b.ctx, b.cancel = context.WithCancel(klog.NewContext(ctx, klog.Logger{}))
	for _, run := range caches {
		b.Start(run)
	}
	return b
}

// Start drops the cache's error, since a cache reports its trouble through Current.
func (b *Background) Start(run func(context.Context) error) {
	b.running.Go(func() { _ = run(b.ctx) })
}

// Stop returns when every cache has ended.
func (b *Background) Stop() {
	b.cancel()
	b.running.Wait()
}
