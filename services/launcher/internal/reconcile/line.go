package reconcile

import (
	"cmp"
	"slices"
	"sync"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/fold"
	"github.com/podmuster/muster/internal/gang/quota"
)

// quotaLines holds, for each namespace, the gangs that lack pods, in the order of their launch. It follows the
// fold, so a new launcher has the same lines. One gang of a line creates at a time, and none blocks a worker.
type quotaLines struct {
	// wake queues a cluster.
	wake func(uid string)

	mu    sync.Mutex
	lines map[string]line
	// turns holds the UID of the gang that is creating in a namespace.
	turns map[string]string
}

type line []*member

type member struct {
	uid      string
	sequence uint64
	// claim is nil until the gang has been reconciled.
	claim *quota.Claim
	// aside is set while something other than quota holds it up, so that it need not hold up others.
	aside bool
	// keepsRoom is set for a gang that is restarting or replacing a pod. Its claim comes before all others, whatever its age.
	keepsRoom bool
	// asking is set while it waits for the turn.
	asking bool
}

func newQuotaLines(wake func(uid string)) *quotaLines {
	return &quotaLines{wake: wake, lines: map[string]line{}, turns: map[string]string{}}
}

func (l line) find(uid string) int {
	return slices.IndexFunc(l, func(m *member) bool { return m.uid == uid })
}

func (q *quotaLines) reset(fleet *fold.Fleet) {
	q.mu.Lock()
	clear(q.lines)
	q.mu.Unlock()
	for record := range fleet.Launches() {
		q.follow(record)
	}
}

// follow puts a cluster in its line, or takes it out.
func (q *quotaLines) follow(record *fold.Record) {
	q.mu.Lock()
	defer q.mu.Unlock()
	namespace, cause := record.Status().GetNamespace(), record.Refusal().GetCause()
	aside := record.Refusal() != nil && cause != musterv1.Cause_CAUSE_QUOTA_EXCEEDED && cause != musterv1.Cause_CAUSE_API_UNAVAILABLE
	l, own := q.lines[namespace], &member{uid: record.UID(), sequence: record.LaunchSequence(), aside: aside, keepsRoom: record.KeepsRoom()}
	at, found := slices.BinarySearchFunc(l, own, func(a, b *member) int { return cmp.Or(cmp.Compare(a.sequence, b.sequence), cmp.Compare(a.uid, b.uid)) })
	switch {
	case !found && record.LacksPods():
		q.lines[namespace] = slices.Insert(l, at, own)
	case found && !record.LacksPods():
		behind := l.behind(at)
		if q.lines[namespace] = slices.Delete(l, at, at+1); len(l) == 1 {
			delete(q.lines, namespace)
		}
		q.changed(namespace, min(behind, at))
	case found && l[at].keepsRoom != own.keepsRoom:
		l[at].aside, l[at].keepsRoom = aside, own.keepsRoom
		q.changed(namespace, 0)
	case found && l[at].aside != aside:
		l[at].aside = aside
		q.changed(namespace, l.behind(at))
	}
}

// behind returns the first position whose gang must leave room for the one at a position.
func (l line) behind(at int) int {
	if l[at].keepsRoom {
		return 0
	}
	return at + 1
}

// changed wakes the gangs from a position on, whose verdict may differ now.
func (q *quotaLines) changed(namespace string, from int) {
	for _, m := range q.lines[namespace][from:] {
		if m.claim != nil && !m.asking {
			q.wake(m.uid)
		}
	}
	q.offerTurn(namespace)
}

func (q *quotaLines) quotaChanged(namespace string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, m := range q.lines[namespace] {
		if !m.asking {
			q.wake(m.uid)
		}
	}
	// The line may no longer be needed.
	if at := slices.IndexFunc(q.lines[namespace], func(m *member) bool { return m.asking }); at >= 0 {
		q.wake(q.lines[namespace][at].uid)
	}
}

// standing is a gang's place in its line.
type standing struct {
	inLine bool
	// unclaimed is set for a gang in the line that has yet to say what it needs.
	unclaimed bool
	// kept holds the claims of the gangs that keep their room, and ahead those of the others before this one.
	kept, ahead []quota.Claim
}

func (q *quotaLines) standingOf(namespace, uid string) (s standing) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lines[namespace]
	at := l.find(uid)
	if at < 0 {
		return s
	}
	for i, m := range l {
		switch {
		case i == at, m.claim == nil:
		case m.keepsRoom:
			s.kept = append(s.kept, *m.claim)
		case i < at && !m.aside:
			s.ahead = append(s.ahead, *m.claim)
		}
	}
	s.inLine, s.unclaimed = true, l[at].claim == nil
	return s
}

func (q *quotaLines) setClaim(namespace, uid string, claim quota.Claim) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if at := q.lines[namespace].find(uid); at >= 0 {
		own := q.lines[namespace][at]
		differs := own.claim == nil || !own.claim.Equal(claim)
		if own.claim = &claim; differs {
			q.changed(namespace, q.lines[namespace].behind(at))
		}
	}
}

// next returns the first gang that wants the turn, unless one before it has yet to say what it needs.
func (q *quotaLines) next(namespace string) *member {
	if slices.ContainsFunc(q.lines[namespace], func(m *member) bool { return m.keepsRoom && m.claim == nil }) {
		return nil
	}
	for _, m := range q.lines[namespace] {
		if q.turns[namespace] != "" || m.claim == nil && !m.aside {
			break
		}
		if m.asking {
			return m
		}
	}
	return nil
}

func (q *quotaLines) offerTurn(namespace string) {
	if m := q.next(namespace); m != nil {
		q.wake(m.uid)
	}
}

// takeTurn reports false if the gang must wait, in which case it is woken.
func (q *quotaLines) takeTurn(namespace, uid string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lines[namespace]
	at := l.find(uid)
	if at < 0 {
		return false
	}
	if l[at].asking = true; q.next(namespace) != l[at] {
		return false
	}
	l[at].asking, q.turns[namespace] = false, uid
	return true
}

// endReconcile passes the turn on, unless the gang still waits for it.
func (q *quotaLines) endReconcile(namespace, uid string, asking bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if at := q.lines[namespace].find(uid); at >= 0 && !asking {
		q.lines[namespace][at].asking = false
	}
	if q.turns[namespace] == uid {
		delete(q.turns, namespace)
	}
	q.offerTurn(namespace)
}
