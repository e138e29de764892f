package kube

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// slowCall is how long a list or the start of a watch may take before the cache counts as out of touch.
	slowCall    = 2 * time.Second
	reconnectIn = time.Second
	// A gap of frozenFor between two ticks means that the process was frozen.
	tickEvery = time.Second / 2
	frozenFor = 2 * time.Second
)

var errNoAnswer = errors.New("the API server does not answer")

// contact tracks an informer's calls, since the informer itself retries many failures in silence.
type contact struct {
	mu      sync.Mutex
	failure error
	// calling is when the last watch ended or the call in flight began, or zero if a watch is open.
	calling time.Time
	back    time.Time
}

// persist repeats a call until the API server answers it. The informer's own back-off grows to a minute,
// for all of which the watcher would stay blind after an outage.
func persist[T any](ctx context.Context, c *contact, call func() (T, error)) (T, error) {
	for {
		c.begin()
		result, err := call()
		if err == nil && isEmptyWatch(result) {
			err = errNoAnswer
		}
		c.end(err)
		if isAnswer(err) {
			return result, err
		}
		select {
		case <-ctx.Done():
			return result, err
		case <-time.After(wait.Jitter(reconnectIn, 0.5)):
		}
	}
}

func isAnswer(err error) bool {
	_, refusal := errors.AsType[*apierrors.StatusError](err)
	return err == nil || refusal
}

// askAfterFreezes makes a call whenever the process wakes. The pings that find a dead connection were frozen
// with it, so its watches would look sound for that much longer.
func (c *contact) askAfterFreezes(ctx context.Context, ticks <-chan time.Time, ask func(context.Context) error) {
	for {
		before := time.Now()
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if time.Since(before) > frozenFor {
			// It fails only once the context has ended.
			_, _ = persist(ctx, c, func() (none struct{}, err error) {
				if err = ask(ctx); isAnswer(err) {
					return none, nil
				}
				return none, err
			})
		}
	}
}

// isEmptyWatch recognises the empty watch that client-go returns, with no error, when the connection
// times out or is cut.
func isEmptyWatch(result any) bool {
	return reflect.TypeOf(result) == reflect.TypeOf(watch.NewEmptyWatch())
}

func (c *contact) begin() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calling = cmp.Or(c.calling, time.Now())
}

// tracked counts the next call from the end of a watch, since the informer may wait a minute before it makes one.
func (c *contact) tracked(changes watch.Interface) watch.Interface {
	return trackedWatch{changes, sync.OnceFunc(c.begin)}
}

type trackedWatch struct {
	watch.Interface
	ended func()
}

func (w trackedWatch) Stop() {
	w.ended()
	w.Interface.Stop()
}

func (c *contact) end(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A server without streaming lists rejects the informer's first watch, and it lists instead.
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		err = c.failure
	}
	if err == nil && c.lostLocked() != nil {
		c.back = time.Now()
	}
	c.failure, c.calling = err, time.Time{}
}

func (c *contact) lost() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lostLocked()
}

func (c *contact) lostLocked() error {
	if c.failure == nil && !c.calling.IsZero() && time.Since(c.calling) > slowCall {
		return errNoAnswer
	}
	return c.failure
}

func (c *contact) recovered() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.back
}
