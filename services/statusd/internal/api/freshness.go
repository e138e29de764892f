package api

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/types/known/timestamppb"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/bus/lease"
	"github.com/podmuster/muster/internal/bus/streams"
	"github.com/podmuster/muster/internal/daemon/work"
	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/store/projection"
	"github.com/podmuster/muster/internal/text"
)

const (
	watcherRole = "watcher"
	// silentAfter is how long the watcher may go without renewing its lease.
	silentAfter = 4 * time.Second
	leaseCheck  = time.Second
)

// freshness knows whether statuses are current: this statusd has the whole log, and a watcher that
// can see the pods is writing to it.
type freshness struct {
	conn   *nats.Conn
	reader *lease.Reader
	fleet  *projection.Projection
	born   time.Time

	mu sync.RWMutex
	// renewed is when a watcher last held the lease, and sighted when one could last see the pods.
	renewed, sighted time.Time
	trouble          string
	// blind holds the namespaces whose pods the watcher may not watch.
	blind map[string]blindness
	// written tells one renewal from the next.
	written time.Time
	// announced is the reason that watchers have been told, and notice is closed when it changes.
	announced string
	notice    chan struct{}
}

type blindness struct {
	reason string
	since  time.Time
}

func newFreshness(client *streams.Client, fleet *projection.Projection) *freshness {
	return &freshness{
		conn: client.Conn(), reader: lease.NewReader(client, watcherRole), fleet: fleet, born: time.Now(), notice: make(chan struct{}),
	}
}

func (f *freshness) run(ctx context.Context) error {
	// A write to the lease is only a cue to read it: it may have lost its race.
	written := work.NewSignal()
	cues, err := f.conn.Subscribe(f.reader.Subject, func(*nats.Msg) { written.Raise() })
	if err != nil {
		return fmt.Errorf("follow the watcher's lease: %w", err)
	}
	defer func() { _ = cues.Unsubscribe() }()
	for first := true; ; {
		// If it cannot be read, it soon counts as not renewed.
		if seen, err := f.reader.Read(ctx); err == nil {
			f.note(seen, first)
			first = false
		}
		f.announce()
		select {
		case <-ctx.Done():
			return nil
		case <-written:
		case <-time.After(leaseCheck):
		}
	}
}

func (f *freshness) note(seen lease.Sighting, first bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if first && seen.Written.Before(seen.Noticed) {
		// It may have been there for days, which only the server's clock can tell.
		seen.Noticed = seen.Written
	}
	if seen.Written.Equal(f.written) && !first {
		return
	}
	f.written, f.renewed, f.trouble = seen.Written, seen.Noticed, seen.Lease.GetTrouble()
	if seen.Lease.GetHolder() == "" {
		f.renewed = time.Time{}
	}
	blind := map[string]blindness{}
	for namespace, reason := range seen.Lease.GetBlind() {
		blind[namespace] = blindness{reason, cmp.Or(f.blind[namespace].since, f.sighted, seen.Noticed)}
	}
	f.blind = blind
	if f.trouble == "" && seen.Lease.GetHolder() != "" {
		f.sighted = seen.Noticed
	}
}

// blindnessIn takes "" for all namespaces, and then names none, since the caller may not know of each.
func (f *freshness) blindnessIn(namespace string) (b blindness) {
	if namespace != "" {
		return f.blind[namespace]
	}
	for _, each := range f.blind {
		b = blindness{"it has no rights in " + text.Count(len(f.blind), "namespace"), work.Sooner(b.since, each.since)}
	}
	return b
}

// staleness is nil if the statuses of a namespace, or with "" of all, are current.
func (f *freshness) staleness(namespace string) *musterv1.Staleness {
	confirmed, cutOff := f.fleet.Confirmed()
	f.mu.RLock()
	since, renewed, trouble := f.sighted, f.renewed, f.trouble
	if blind := f.blindnessIn(namespace); trouble == "" && blind.reason != "" {
		since, trouble = blind.since, blind.reason
	}
	f.mu.RUnlock()
	var reason string
	switch {
	case cutOff != nil:
		reason = "this server cannot follow the event log: " + cutOff.Error()
	case time.Since(renewed) > silentAfter:
		reason = "no watcher is running"
	case trouble != "":
		reason = "the watcher cannot follow the pods: " + trouble
	default:
		return nil
	}
	if since.IsZero() {
		// No watcher has been seen since this statusd started, so only the log can say how far it got.
		f.fleet.View(func(fleet *fold.Fleet) { since = cmp.Or(fleet.LastTime(), f.born) })
	}
	if !confirmed.IsZero() && confirmed.Before(since) {
		since = confirmed
	}
	return &musterv1.Staleness{Since: timestamppb.New(since), Reason: reason}
}

func (f *freshness) gauge() prometheus.Collector {
	options := prometheus.GaugeOpts{Name: "muster_staleness_seconds", Help: "For how long statuses may have been out of date; 0 if they are current."}
	return prometheus.NewGaugeFunc(options, func() float64 {
		if stale := f.staleness(""); stale != nil {
			return time.Since(stale.GetSince().AsTime()).Seconds()
		}
		return 0
	})
}

func (f *freshness) announce() {
	reason := f.staleness("").GetReason()
	f.mu.Lock()
	defer f.mu.Unlock()
	if reason != f.announced {
		close(f.notice)
		f.announced, f.notice = reason, make(chan struct{})
	}
}

// changed returns a channel that is closed when the staleness next changes.
func (f *freshness) changed() <-chan struct{} {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.notice
}
