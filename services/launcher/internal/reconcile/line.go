package reconcile

import (
	"cmp"
	"slices"
	"sync"

	"github.com/podmuster/muster/internal/daemon/work"
)

// quotaLine holds the gangs that want quota, by namespace, and lets one of them create at a time.
type quotaLine struct {
	mu         sync.Mutex
	namespaces map[string]*namespaceLine
}

type namespaceLine struct {
	turn sync.Mutex
	// users counts those who hold or await the turn.
	users int
	// waiting holds cluster UIDs in order of arrival.
	waiting []string
}

func (l *quotaLine) edit(namespace string, change func(*namespaceLine)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.namespaces == nil {
		l.namespaces = map[string]*namespaceLine{}
	}
	line := cmp.Or(l.namespaces[namespace], &namespaceLine{})
	change(line)
	l.namespaces[namespace] = line
	if line.users == 0 && len(line.waiting) == 0 {
		delete(l.namespaces, namespace)
	}
}

func (l *quotaLine) takeTurn(namespace string) (done func()) {
	var turn *sync.Mutex
	l.edit(namespace, func(line *namespaceLine) { line.users++; turn = &line.turn })
	turn.Lock()
	return func() {
		turn.Unlock()
		l.edit(namespace, func(line *namespaceLine) { line.users-- })
	}
}

func (l *quotaLine) join(namespace, uid string) {
	l.edit(namespace, func(line *namespaceLine) {
		if !slices.Contains(line.waiting, uid) {
			line.waiting = append(line.waiting, uid)
		}
	})
}

func (l *quotaLine) leave(namespace, uid string) {
	l.edit(namespace, func(line *namespaceLine) {
		line.waiting = slices.DeleteFunc(line.waiting, func(other string) bool { return other == uid })
	})
}

func (l *quotaLine) wake(namespace string, queue work.Queue) {
	l.edit(namespace, func(line *namespaceLine) {
		for _, uid := range line.waiting {
			queue.Add(uid)
		}
	})
}
