package audit

import (
	"sort"
	"time"
)

// Part is something without which Muster cannot see or write.
type Part string

// The parts.
const (
	Watcher Part = "a watcher"
	// NATS is out if it is dead, paused, cut off from the other servers, or has stopped for lack of room.
	NATS Part = "a NATS server"
	// API refuses connections, and HangingAPI leaves them open.
	API        Part = "the API server"
	HangingAPI Part = "the API server's answers"
)

const (
	// staleAfter and staleAfterHang are the documented bounds.
	staleAfter     = 4 * time.Second
	staleAfterHang = 12 * time.Second
	// staleGrace allows for news that comes by a lease, which is renewed and read once a second.
	staleGrace = 1500 * time.Millisecond
)

// blindness says how many of a part must be out, and for how long, before every view must say so.
var blindness = []struct {
	part    Part
	members int
	bound   time.Duration
}{{Watcher, 2, staleAfter}, {NATS, 2, staleAfter}, {API, 1, staleAfter}, {HangingAPI, 1, staleAfterHang}}

// Outage is a time for all of which one member of a part was out. Those of one member do not overlap.
type Outage struct {
	Part         Part
	Began, Ended time.Time
}

// Reading is what one response said of its own staleness.
type Reading struct {
	View string
	// The response was made between these two.
	Asked, Answered time.Time
	// Stale is the reason given, or "".
	Stale string
	// Revision is how much of the log the response reflects, if HasRevision is set.
	Revision    uint64
	HasRevision bool
}

func (a *auditor) checkStaleness() {
	for _, reading := range a.Readings {
		for _, rule := range blindness {
			if a.outThroughout(rule.part, reading.Asked.Add(-rule.bound-staleGrace), reading.Answered) >= rule.members {
				a.always(StaleSaid, reading.Stale != "", "%s was not stale at %s, after over %s without %d of %s",
					reading.View, reading.Asked.Format(time.StampMilli), rule.bound, rule.members, rule.part)
			}
		}
		if due := a.loggedBy(reading.Asked.Add(-staleAfter - staleGrace)); reading.HasRevision && reading.Revision < due {
			a.always(StaleSaid, reading.Stale != "", "%s was not stale at %s with revision %d, over %s after the log had %d",
				reading.View, reading.Asked.Format(time.StampMilli), reading.Revision, staleAfter, due)
		}
	}
	for _, reading := range a.Healed {
		a.atLast(StaleEnds, reading.Stale == "", "all is healed, but %s says: %s", reading.View, reading.Stale)
	}
}

func (a *auditor) outThroughout(part Part, from, to time.Time) (members int) {
	for _, outage := range a.Outages {
		if outage.Part == part && outage.Began.Before(from) && outage.Ended.After(to) {
			members++
		}
	}
	return members
}

// loggedBy returns a sequence that the log is known to have had at a time.
func (a *auditor) loggedBy(at time.Time) uint64 {
	return uint64(sort.Search(len(a.Log), func(i int) bool { return a.Log[i].Copied.After(at) }))
}
