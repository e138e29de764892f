package chaos

import (
	"errors"
	"fmt"
	"time"

	"github.com/stretchr/testify/assert"
)

type action string

const (
	kill  action = "kill"
	pause action = "pause"
	cut   action = "cut"
	stall action = "stall"
)

type fault struct {
	action action
	role   role
	// server chooses the NATS server, and replica the service if neither of the two is acting.
	server, replica int
	// long faults outlast a lease.
	long bool
	// gap is the time since the fault before it began.
	gap, length time.Duration
	// cue is a story that the fault follows at once: the deletion of its pod, or else its acknowledgement.
	cue story
}

func (f fault) kind() string {
	kind := fmt.Sprintf("%s %s", f.action, f.role)
	switch {
	case f.cue.plot == staysUp:
		return kind + " just after a launch"
	case f.cue.plot != "":
		return kind + " just after a pod's deletion"
	case f.long:
		return kind + " for longer than a lease"
	default:
		return kind
	}
}

// cue ties a story's step to a fault.
type cue struct {
	due, done chan struct{}
}

// inject returns once the fault has begun. The channel is closed when it is over.
func (r *run) inject(f fault, cue *cue) <-chan struct{} {
	over := make(chan struct{})
	target, heal, err := r.strike(f, cue)
	if !assert.NoError(r.t, err, "cannot %s", f.kind()) {
		close(over)
		return over
	}
	r.counts.faults[f.kind()]++
	r.note("%s: %s, for %s", f.kind(), target, f.length.Round(time.Millisecond))
	r.faults.Go(func() {
		defer close(over)
		sleep(r.ctx, f.length)
		assert.NoError(r.t, heal())
		r.note("over: %s %s", f.action, target)
	})
	return over
}

func (r *run) strike(f fault, cue *cue) (target string, heal func() error, err error) {
	if f.role == apiServer {
		return string(apiServer), r.stack.strikeProxy(f.action), nil
	}
	victim, err := r.victim(f)
	if err != nil {
		return "", nil, err
	}
	if cue != nil {
		close(cue.due)
		if !await(r.ctx, cue.done) {
			victim.turn.Unlock()
			return "", nil, errors.New("its cue never came")
		}
	}
	if f.action == kill {
		victim.kill()
		return victim.name, func() error { defer victim.turn.Unlock(); return victim.start() }, nil
	}
	victim.current.Pause()
	return victim.name, func() error { defer victim.turn.Unlock(); victim.current.Resume(); return nil }, nil
}

func (s *stack) strikeProxy(action action) (heal func() error) {
	s.proxyTurn.Lock()
	begin, end := s.proxy.Stall, s.proxy.Resume
	if action == cut {
		begin, end = s.proxy.Cut, s.proxy.Mend
	}
	begin()
	return func() error { defer s.proxyTurn.Unlock(); end(); return nil }
}

// victim takes the turn of a process that has no fault now, and of the acting one if there is one.
// A fault with a cue waits until there is.
func (r *run) victim(f fault) (victim *process, err error) {
	all := r.stack.processes[f.role]
	if f.role == natsd {
		all[f.server].turn.Lock()
		return all[f.server], nil
	}
	take := func(wanted func(*process) bool) bool {
		for i := range all {
			if victim = all[(f.replica+i)%len(all)]; victim.turn.TryLock() {
				if wanted(victim) {
					return true
				}
				victim.turn.Unlock()
			}
		}
		return false
	}
	err = until(r.ctx, func() error {
		switch {
		case f.role != statusd && take(func(p *process) bool { return p.acting(r.ctx) }):
			r.counts.onActing++
		case f.cue.plot != "" || !take(func(*process) bool { return true }):
			return fmt.Errorf("no %s is acting", f.role)
		}
		return nil
	})
	return victim, err
}
