package api

import (
	"cmp"
	"fmt"
	"maps"
	"sync"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/time/rate"
)

// What one caller may ask of one statusd. Stopping and reading are never limited.
const (
	launchesPerSecond = 100
	launchBurst       = 10_000
	watchesPerCaller  = 5000
)

// allowances keeps one caller from using up the server. Without authentication, all are one caller.
type allowances struct {
	mu       sync.Mutex
	launches map[string]*rate.Limiter
	watches  map[string]int
	swept    time.Time
}

func newAllowances() *allowances {
	return &allowances{launches: map[string]*rate.Limiter{}, watches: map[string]int{}}
}

func (a *allowances) launch(caller string, now time.Time) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now.Sub(a.swept) > time.Minute {
		a.swept = now
		maps.DeleteFunc(a.launches, func(_ string, limiter *rate.Limiter) bool { return limiter.TokensAt(now) >= launchBurst })
	}
	a.launches[caller] = cmp.Or(a.launches[caller], rate.NewLimiter(launchesPerSecond, launchBurst))
	if !a.launches[caller].AllowN(now, 1) {
		return connect.NewError(connect.CodeResourceExhausted,
			fmt.Errorf("a caller may launch %d times at once, and then %d times a second; slow down", launchBurst, launchesPerSecond))
	}
	return nil
}

func (a *allowances) openWatch(caller string) (closeWatch func(), err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.watches[caller] >= watchesPerCaller {
		return nil, connect.NewError(connect.CodeResourceExhausted,
			fmt.Errorf("a caller may have %d watches open; follow many clusters with one watch, by namespace or label", watchesPerCaller))
	}
	a.watches[caller]++
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.watches[caller]--; a.watches[caller] == 0 {
			delete(a.watches, caller)
		}
	}, nil
}
