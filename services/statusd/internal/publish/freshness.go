package publish

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/util/wait"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/bus/streams"
	"github.com/podmuster/muster/internal/store/freshness"
)

const (
	freshnessSubject = "muster.freshness"
	freshnessEvery   = time.Second
)

// announceFreshness uses plain NATS, which works while JetStream cannot write. The repeats are for
// subscribers who come later, and let them tell when no statusd is left.
func (p *Publisher) announceFreshness(ctx context.Context, fresh *freshness.Judge) {
	wait.UntilWithContext(ctx, func(context.Context) {
		now := timestamppb.Now()
		report := fresh.Report()
		report.Time = now
		report.Staleness = cmp.Or(report.Staleness, p.bucket.unwritten.staleness("statuses"), p.transitions.unwritten.staleness("transitions"))
		if data, err := proto.Marshal(report); err == nil {
			// If it is lost, the silence says the same.
			_ = p.client.Conn().Publish(freshnessSubject, data)
		}
	}, freshnessEvery)
}

// unwritten knows of writes that are to be tried again. Until then subscribers are behind, however current the fleet is.
type unwritten struct {
	mu    sync.Mutex
	keys  map[string]bool
	since time.Time
	last  error
}

// note takes the outcome of a write, and returns it.
func (u *unwritten) note(key string, err error) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if err == nil || streams.LostRace(err) {
		delete(u.keys, key)
		return err
	}
	if len(u.keys) == 0 {
		u.keys, u.since = map[string]bool{}, time.Now()
	}
	u.keys[key], u.last = true, err
	return err
}

func (u *unwritten) staleness(what string) *musterv1.Staleness {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.keys) == 0 {
		return nil
	}
	cause := cmp.Or(errors.Unwrap(u.last), u.last)
	return &musterv1.Staleness{Since: timestamppb.New(u.since), Reason: "this server cannot write " + what + ": " + cause.Error()}
}
