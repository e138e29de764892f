package cli

import (
	"context"
	"time"

	"connectrpc.com/connect"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// response is what a response about clusters has beside them.
type response interface {
	GetEpoch() string
	GetStaleness() *musterv1.Staleness
}

func (c *client) noteEach() connect.UnaryInterceptorFunc {
	return func(next connect.UnaryFunc) connect.UnaryFunc {
		return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
			answer, err := next(ctx, request)
			if err != nil {
				return answer, err
			}
			if about, ok := answer.Any().(response); ok {
				c.note(about)
			}
			return answer, nil
		}
	}
}

// note says when the status becomes stale, and when it is current again.
func (c *client) note(r response) {
	switch stale := r.GetStaleness(); {
	case stale != nil && !c.stale:
		say(c.stderr, "warning: the status may be stale since %s: %s", moment(stale.GetSince(), time.Now()), stale.GetReason())
	case stale == nil && c.stale:
		say(c.stderr, "The status is current again.")
	}
	c.epoch, c.stale = r.GetEpoch(), r.GetStaleness() != nil
}
