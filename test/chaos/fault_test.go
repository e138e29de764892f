package chaos

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/podmuster/muster/test/chaos/audit"
	"github.com/podmuster/muster/test/harness"
)

type action string

const (
	kill  action = "kill"
	pause action = "pause"
	// These two act on the way to the API server, or on the routes between NATS servers.
	cut   action = "cut"
	stall action = "stall"

	lose     action = "lose"
	loseDisk action = "lose the disk of"
	fillDisk action = "fill the disk of"
	upgrade  action = "upgrade"
)

// An aim picks a fault's victims among a role's processes. The default is one of them.
type aim string

const (
	logLeader aim = "the log's leader"
	quorum    aim = "two of three"
	everyOne  aim = "all"
)

// A span is how long a fault may last.
type span struct {
	outlasts    string
	least, most time.Duration
}

var (
	brief     = span{"", 500 * time.Millisecond, 3 * time.Second}
	pastLease = span{"a lease", 6500 * time.Millisecond, 8 * time.Second}
	// A leader that is cut off still believes that it leads when the others have elected the next.
	pastElection = span{"an election", 10 * time.Second, 12 * time.Second}
	pastPing     = span{"a ping", 15 * time.Second, 16 * time.Second}
)

type fault struct {
	action action
	role   role
	aim    aim
	// server chooses the NATS server, and replica the service if neither of the two is acting.
	server, replica int
	span            span
	// gap is the time since the fault before it began.
	gap, length time.Duration
	// cue is a story that the fault follows at once: a blow to its pod, or else its acknowledgement.
	cue story
	// chaser is a story that begins once the fault has.
	chaser story
}

func (f fault) kind() string {
	words := []string{string(f.action), string(f.role)}
	if f.role == natsd && (f.action == cut || f.action == stall) {
		words[0] = fmt.Sprintf("partition: %s the routes of", f.action)
	}
	if f.aim != "" {
		words = append(words, "("+string(f.aim)+")")
	}
	switch {
	case f.cue.plot == staysUp:
		words = append(words, "just after a launch")
	case f.cue.plot == peersCrashFirst:
		words = append(words, "whose peers crash first")
	case f.cue.plot != "" && f.role != kubeNode:
		words = append(words, "just after a pod's deletion")
	case f.span.outlasts != "":
		words = append(words, "for longer than", f.span.outlasts)
	}
	return strings.Join(words, " ")
}

// cue ties a story's step to a fault.
type cue struct {
	due, done chan struct{}
}

// inject returns once the fault has begun. The channel is closed when it is over.
func (r *run) inject(f fault, cue *cue) <-chan struct{} {
	over := make(chan struct{})
	switch f.action {
	case upgrade:
		r.faults.Go(func() { defer close(over); r.upgrade(f.length) })
		return over
	case lose:
		// The story loses the node, as soon as its cluster is up.
		close(cue.due)
		close(over)
		return over
	}
	target, heal, err := r.strike(f, cue)
	if !assert.NoError(r.t, err, "cannot %s", f.kind()) {
		close(over)
		return over
	}
	ended := r.begin(f, target)
	if f.action == loseDisk {
		r.diskLost = over
	}
	if f.chaser.plot != "" {
		r.stories.Go(func() { r.tell(f.chaser, func() {}, nil) })
	}
	r.faults.Go(func() {
		defer close(over)
		defer ended()
		sleep(r.ctx, f.length)
		assert.NoError(r.t, heal(), "end of: %s", f.kind())
	})
	return over
}

// begin counts a fault that has been dealt.
func (r *run) begin(f fault, target string) (ended func()) {
	r.counts.count(func() {
		r.counts.faults[f.kind()]++
		if r.underWay.Add(1) > 1 {
			r.counts.overlapping++
		}
	})
	r.note("%s: %s", f.kind(), target)
	return func() {
		r.underWay.Add(-1)
		r.note("over: %s: %s", f.kind(), target)
	}
}

// outage records that some members of a part are out, from now until its result is called.
func (r *run) outage(part audit.Part, members int) (ends func()) {
	began := time.Now()
	return func() {
		for range members {
			r.outages.add(audit.Outage{Part: part, Began: began, Ended: time.Now()})
		}
	}
}

func (r *run) strike(f fault, cue *cue) (target string, heal func() error, err error) {
	if f.role == apiServer {
		return string(apiServer), r.strikeProxy(f.action), nil
	}
	victims, err := r.victims(f)
	if err != nil {
		return "", nil, err
	}
	var names []string
	for _, victim := range victims {
		names = append(names, victim.name)
	}
	release := func() {
		for _, victim := range victims {
			victim.turn.Unlock()
		}
	}
	if cue != nil {
		close(cue.due)
		if !await(r.ctx, cue.done) {
			release()
			return "", nil, errors.New("its cue never came")
		}
	}
	var undo func() error
	switch f.action {
	case cut, stall:
		undo = r.partition(f.action, victims)
	case loseDisk:
		undo = r.loseDisk(victims[0])
	case fillDisk:
		undo = r.fillDisks(victims)
	default:
		undo = r.halt(f, victims)
	}
	return strings.Join(names, ", "), func() error { defer release(); return undo() }, nil
}

// halt kills or pauses.
func (r *run) halt(f fault, victims []*process) (heal func() error) {
	for _, victim := range victims {
		if f.action == kill {
			victim.kill()
		} else {
			victim.current.Pause()
		}
	}
	ends := func() {}
	if part, needed := map[role]audit.Part{watcher: audit.Watcher, natsd: audit.NATS}[f.role]; needed {
		ends = r.outage(part, len(victims))
	}
	return func() (err error) {
		ends()
		for _, victim := range victims {
			if f.action == kill {
				err = errors.Join(err, victim.start())
			} else {
				victim.current.Resume()
			}
		}
		return err
	}
}

func (r *run) strikeProxy(action action) (heal func() error) {
	r.stack.proxyTurn.Lock()
	part, mend := audit.HangingAPI, sever(action, r.stack.proxy)
	if action == cut {
		part = audit.API
	}
	ends := r.outage(part, 1)
	return func() error { defer r.stack.proxyTurn.Unlock(); ends(); mend(); return nil }
}

func sever(action action, proxy *harness.Proxy) (mend func()) {
	if action == cut {
		proxy.Cut()
		return proxy.Mend
	}
	proxy.Stall()
	return proxy.Resume
}

// victims takes the turns of the processes that a fault aims at.
func (r *run) victims(f fault) (victims []*process, err error) {
	// No fault of NATS begins during the loss of a disk, nor that during another.
	if f.role == natsd && r.diskLost != nil {
		<-r.diskLost
	}
	if f.action == loseDisk {
		if err := r.awaitThreeCopies(); err != nil {
			return nil, err
		}
	}
	all := r.stack.processes[f.role]
	switch {
	case f.aim == everyOne:
		victims = all
	case f.aim == quorum:
		victims = []*process{all[f.server], all[(f.server+1)%natsServers]}
	case f.role != natsd:
		victim, err := r.victim(f)
		return []*process{victim}, err
	case f.aim == logLeader:
		leader, err := r.takeLeader()
		return []*process{leader}, err
	default:
		victims = []*process{all[f.server]}
	}
	for _, victim := range victims {
		victim.turn.Lock()
	}
	return victims, nil
}

// victim takes the turn of a process that has no fault now, and of the acting one if there is one.
// A fault with a cue waits until there is.
func (r *run) victim(f fault) (victim *process, err error) {
	all := r.stack.processes[f.role]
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
