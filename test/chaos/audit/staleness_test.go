package audit

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// second is by the clock of the sound history, whose entry N is copied at second N.
func second(n int64) time.Time { return time.Unix(1e9+n, 0) }

func TestAViewMustSayThatItIsStale(t *testing.T) {
	out := func(part Part, began, ended int64) Outage { return Outage{part, second(began), second(ended)} }
	for name, test := range map[string]struct {
		outages []Outage
		due     bool
	}{
		"no watcher":                 {[]Outage{out(Watcher, 80, 110), out(Watcher, 94, 102)}, true},
		"no watcher, for a moment":   {[]Outage{out(Watcher, 80, 110), out(Watcher, 96, 102)}, false},
		"one watcher":                {[]Outage{out(Watcher, 80, 110)}, false},
		"the watchers in turn":       {[]Outage{out(Watcher, 80, 97), out(Watcher, 97, 110)}, false},
		"no quorum":                  {[]Outage{out(NATS, 94, 110), out(NATS, 94, 110)}, true},
		"a server and a watcher":     {[]Outage{out(NATS, 80, 110), out(Watcher, 80, 110)}, false},
		"API server cut":             {[]Outage{out(API, 94, 110)}, true},
		"mended before the response": {[]Outage{out(API, 80, 101)}, false},
		"API server hangs":           {[]Outage{out(HangingAPI, 86, 110)}, true},
		"it has not hung for long":   {[]Outage{out(HangingAPI, 88, 110)}, false},
	} {
		t.Run(name, func(t *testing.T) {
			history := sound()
			history.Outages, history.Readings = test.outages, []Reading{{Asked: second(100), Answered: second(101)}}
			assert.Equal(t, test.due, len(Check(history).Violations) > 0)
			assert.Subset(t, []Invariant{StaleSaid}, Check(history).Broken())

			history.Readings[0].Stale = "some reason"
			assert.Empty(t, Check(history).Violations)
		})
	}
}
