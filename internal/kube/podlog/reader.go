// Package podlog reads the logs of a set of pods that may change meanwhile.
package podlog

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/podmuster/muster/internal/text/lines"
)

// readAhead is how many logs Read has open at once.
const readAhead = 16

// Reader remembers what it has read, so that no call repeats a line. It is for one goroutine.
type Reader struct {
	Client kubernetes.Interface
	// Container is empty for all of them.
	Container string
	// Tail is negative for all lines.
	Tail int64
	// Previous asks for the instance before the latest restart.
	Previous   bool
	Timestamps bool
	// Output and Warn are called from any goroutine.
	Output func(pod *corev1.Pod, container string) *lines.Source
	Warn   func(format string, args ...any)

	containers map[containerKey]*container
}

type containerKey struct {
	pod  types.UID
	name string
}

// Has reports whether a container's output was read to its end.
func (r *Reader) Has(pod, container string) bool {
	for _, c := range r.containers {
		if c.pod.Name == pod && c.name == container && c.intact {
			return true
		}
	}
	return false
}

// Started reports whether any container had a log to read.
func (r *Reader) Started() bool {
	for _, c := range r.containers {
		if c.intact || c.warned {
			return true
		}
	}
	return false
}

// update returns the chosen containers of the pods, in order.
func (r *Reader) update(pods []*corev1.Pod) (chosen []*container) {
	first := r.containers == nil
	if first {
		r.containers = map[containerKey]*container{}
	}
	for _, pod := range pods {
		for _, name := range Containers(pod) {
			if r.Container != "" && name != r.Container {
				continue
			}
			c := r.containers[containerKey{pod.UID, name}]
			if c == nil {
				c = &container{name: name, blocking: blocks(pod, name)}
				r.containers[containerKey{pod.UID, name}] = c
			}
			if c.pod, c.status = pod, statusOf(pod, name); first {
				c.begin(r.Previous)
			}
			chosen = append(chosen, c)
		}
	}
	return chosen
}

// Read prints what the pods have written so far, one container after another. It warns of each log
// that it cannot read, and counts them. One that has vanished does not count.
func (r *Reader) Read(ctx context.Context, pods []*corev1.Pod) (failures int, err error) {
	var streams []*stream
	for _, c := range r.update(pods) {
		for which, ok := c.next(); ok; which, ok = c.next() {
			c.finish(which)
			which.earlier = which.earlier || r.Previous
			streams = append(streams, r.stream(c, which, false))
		}
	}

	group, reading := errgroup.WithContext(ctx)
	group.SetLimit(readAhead)
	var before chan struct{}
	for _, s := range streams {
		turn, done := before, make(chan struct{})
		before = done
		group.Go(func() error {
			defer close(done)
			s.read(reading, turn)
			return fatal(s.err)
		})
	}
	if err := group.Wait(); err != nil || ctx.Err() != nil {
		return 0, errors.Join(err, ctx.Err())
	}
	for _, s := range streams {
		if r.settle(s) {
			failures++
		}
	}
	return failures, nil
}

// fatal returns an error that every other log would meet too.
func fatal(err error) error {
	if _, output := errors.AsType[outputError](err); output || apierrors.IsUnauthorized(err) {
		return err
	}
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("reading logs needs the right to get pods/log: %w", err)
	}
	return nil
}

// settle records how a stream ended.
func (r *Reader) settle(s *stream) (failed bool) {
	c := s.from
	c.cursor = s.cursor
	switch {
	case s.err == nil:
		c.intact, c.warned = true, false
	case errors.Is(s.err, errGone):
	default:
		if !c.warned {
			r.Warn("cannot read the log of %s/%s: %v", s.pod.Name, c.name, s.err)
		}
		c.intact, c.warned = false, true
		return true
	}
	return false
}
