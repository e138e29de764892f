package auth

import (
	"context"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/cache"
)

// reviewTimeout bounds one question to Kubernetes.
const reviewTimeout = 10 * time.Second

// memo remembers a bounded number of answers for a time, and asks each question once at a time.
// It never remembers an error.
type memo[V any] struct {
	ttl     time.Duration
	answers *cache.LRUExpireCache
	asking  singleflight.Group
}

func newMemo[V any](size int, ttl time.Duration) *memo[V] {
	return &memo[V]{ttl: ttl, answers: cache.NewLRUExpireCache(size)}
}

func (m *memo[V]) get(ctx context.Context, key string, ask func(context.Context) (V, error)) (none V, _ error) {
	if answer, ok := m.answers.Get(key); ok {
		return answer.(V), nil
	}
	asked := m.asking.DoChan(key, func() (any, error) {
		// Another caller's question may have been answered since the look above.
		if answer, ok := m.answers.Get(key); ok {
			return answer, nil
		}
		// Others may be waiting for the answer, so it outlives the caller who asked first.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
		defer cancel()
		answer, err := ask(ctx)
		if err == nil {
			m.answers.Add(key, answer, m.ttl)
		}
		return answer, err
	})
	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case result := <-asked:
		if result.Err != nil {
			return none, result.Err
		}
		return result.Val.(V), nil
	}
}
