package podlog

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// reopenPause spaces out the streams of a container that still seems to run when its stream has ended.
	reopenPause = time.Second
	// drainTime is how long open streams may go on after the end. The last words of a pod that is
	// being deleted cannot be asked for again.
	drainTime = 2 * time.Second
)

// Source gives Follow its pods.
type Source struct {
	// Pods returns them in order.
	Pods    func() []*corev1.Pod
	Changed <-chan struct{}
	// Ended is closed when Follow should return.
	Ended <-chan struct{}
}

// Follow prints lines as they are written, from at most limit containers at once. What is left
// when it returns, Read can fetch. The first pods are those that Tail applies to.
func (r *Reader) Follow(ctx context.Context, first []*corev1.Pod, source Source, limit int) error {
	r.update(first)
	streaming, cancel := context.WithCancel(ctx)
	f := &follower{Reader: r, limit: limit, closed: make(chan *stream), rested: make(chan *container)}
	defer func() {
		for cancel(); f.open > 0; f.open-- {
			s := <-f.closed
			s.from.cursor, s.from.intact = s.cursor, s.err == nil
		}
	}()

	var drained <-chan time.Time
	for ended := source.Ended; ended != nil || f.open > 0; {
		if ended != nil {
			f.start(streaming, source.Pods())
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-source.Changed:
		case <-ended:
			ended, drained = nil, time.After(drainTime)
		case <-drained:
			return nil
		case c := <-f.rested:
			c.busy = false
		case s := <-f.closed:
			f.open--
			if err := errors.Join(ctx.Err(), fatal(s.err)); err != nil {
				return err
			}
			f.close(streaming, s)
		}
	}
	return nil
}

type follower struct {
	*Reader
	limit, open int
	full        bool
	closed      chan *stream
	rested      chan *container
}

func (f *follower) start(ctx context.Context, pods []*corev1.Pod) {
	var held types.UID
	for _, c := range f.update(pods) {
		which, unread := c.next()
		if c.pod.UID == held || !unread {
			continue
		}
		if c.blocking && !c.warned {
			held = c.pod.UID // An init container's lines come before those of the next.
		}
		switch {
		case c.busy:
		case f.open < f.limit:
			s := f.stream(c, which, true)
			c.busy = true
			f.open++
			go func() {
				s.read(ctx, nil)
				f.closed <- s
			}()
		case !f.full:
			f.full = true
			f.Warn("following only %d containers at once; the others wait for their turn", f.limit)
		}
	}
}

func (f *follower) close(ctx context.Context, s *stream) {
	c := s.from
	// The end of a stream does not prove the end of its container: a proxy may have cut it.
	if failed := f.settle(s); !failed && s.instance.exited {
		c.finish(s.instance)
		c.busy = false
		return
	}
	time.AfterFunc(reopenPause, func() {
		select {
		case f.rested <- c:
		case <-ctx.Done():
		}
	})
}
