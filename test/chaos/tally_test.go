package chaos

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/podmuster/muster/test/chaos/audit"
)

// tally is what one or more runs did.
type tally struct {
	// mu guards count and add.
	mu                       sync.Mutex
	began                    time.Time
	seeds, failed            int
	faults, outcomes, checks map[string]int
	// onActing counts the faults that hit the acting launcher or watcher.
	onActing int
	// overlapping counts the faults that began during another, and refusing the full disks that stopped their server.
	overlapping, refusing int
	events, pods          int
	outlasted, excused    int
}

func newTally() *tally {
	return &tally{began: time.Now(), faults: map[string]int{}, outcomes: map[string]int{}, checks: map[string]int{}}
}

// count makes a change while faults are under way.
func (t *tally) count(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

// countOutcomes takes the audit that follows the faults. In a later one every cluster is TERMINATED.
func (t *tally) countOutcomes(result audit.Result) {
	t.outcomes, t.outlasted, t.excused = result.Outcomes, result.Outlasted, result.Excused
}

// countChecks replaces the counts of an earlier audit, since each covers the whole run.
func (t *tally) countChecks(result audit.Result) {
	for invariant, count := range result.Checks {
		t.checks[string(invariant)] = count
	}
}

func (t *tally) finish(failed bool) {
	t.seeds = 1
	if failed {
		t.failed = 1
	}
}

func (t *tally) add(other *tally) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.overlapping += other.overlapping
	t.refusing += other.refusing
	t.seeds += other.seeds
	t.failed += other.failed
	t.onActing += other.onActing
	t.events += other.events
	t.pods += other.pods
	t.outlasted += other.outlasted
	t.excused += other.excused
	for _, pair := range [][2]map[string]int{{t.faults, other.faults}, {t.outcomes, other.outcomes}, {t.checks, other.checks}} {
		for name, count := range pair[1] {
			pair[0][name] += count
		}
	}
}

func (t *tally) print(w io.Writer, title string) {
	fmt.Fprintf(w, "%s: %d of %d passed in %s, with %d pods and %d events\n", title, t.seeds-t.failed, t.seeds, time.Since(t.began).Round(time.Second), t.pods, t.events)
	section := func(what string, counts map[string]int) {
		var sum int
		for _, count := range counts {
			sum += count
		}
		fmt.Fprintf(w, "%8d %s\n", sum, what)
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(w, "%16d %s\n", counts[name], name)
		}
	}
	section(fmt.Sprintf("faults; %d began during another, %d hit the acting launcher or watcher, and %d full disks stopped their server",
		t.overlapping, t.onActing, t.refusing), t.faults)
	section(fmt.Sprintf("clusters; %d came up after an outage had outlasted their timeout, and %d timed out over a late test kubelet",
		t.outlasted, t.excused), t.outcomes)
	section("checks", t.checks)
}
