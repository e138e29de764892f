package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/podmuster/muster/diagnose"
	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// progress narrates a launch in plain lines, which read the same on a terminal and in a CI log.
type progress struct {
	w   io.Writer
	now func() time.Time

	start, stageStart time.Time
	state             musterv1.State
	stage             musterv1.Stage
	problem           *musterv1.Diagnosis
	// attempt is the index of the last attempt that was told of.
	attempt int
	givenUp bool
	// spent holds the stages in the order that they were first seen. A launch can return to one.
	spent []stageTime
}

type stageTime struct {
	stage musterv1.Stage
	time  time.Duration
}

// launched reports whether a launch has reached its goal.
func launched(c *musterv1.Cluster) bool {
	return c.GetState() == musterv1.State_STATE_UP || c.GetState() == musterv1.State_STATE_SUCCEEDED
}

// abandoned reports whether a launch will never reach its goal.
func abandoned(c *musterv1.Cluster) bool {
	return slices.Contains([]musterv1.State{
		musterv1.State_STATE_FAILED, musterv1.State_STATE_TERMINATING, musterv1.State_STATE_TERMINATED,
	}, c.GetState())
}

// update prints what has changed, and reports whether the launch is over.
func (p *progress) update(c *musterv1.Cluster) (over bool) {
	now := p.now()
	if p.start.IsZero() {
		p.start = now
	}
	p.countStageTime(now)
	if abandoned(c) {
		return true
	}

	d := c.GetDiagnosis()
	if p.failOver(c, now) {
		return false
	}
	if p.problem != nil && d == nil {
		p.line(now, "Cleared: %s", word(p.problem.GetCause()))
	}
	if launched(c) {
		return true
	}
	if c.GetState() == musterv1.State_STATE_DEGRADED && p.state != c.GetState() {
		p.line(now, "DEGRADED, %s ready; waiting for it to recover", readiness(c))
	}
	if c.GetStage() != p.stage && c.GetStage() != musterv1.Stage_STAGE_UNSPECIFIED {
		p.line(now, "%-12s  %s ready", word(c.GetStage()), readiness(c))
	}
	if d != nil && !diagnose.Same(d, p.problem) {
		p.line(now, "Problem: %s", cause(d))
		details := fields{w: p.w, indent: strings.Repeat(" ", clockWidth+2)}
		details.add("Where", where(d))
		details.add("Message", d.GetMessage())
		details.add("Gives up", giveUp(d, now))
		details.add("Hint", d.GetHint())
	}
	p.state, p.stage, p.problem = c.GetState(), c.GetStage(), d
	return false
}

// failOver tells of attempts that were given up or begun, and reports whether the launch is between two.
func (p *progress) failOver(c *musterv1.Cluster, now time.Time) (between bool) {
	for i, attempt := range c.GetAttempts() {
		if i > p.attempt {
			p.line(now, "Trying fallback %s", attempt.GetName())
			p.attempt, p.givenUp = i, false
		}
		if d := attempt.GetDiagnosis(); i == p.attempt && d != nil && !p.givenUp {
			p.line(now, "Gave up on %s: %s", attempt.GetName(), cause(d))
			fields{w: p.w, indent: strings.Repeat(" ", clockWidth+2)}.add("Message", d.GetMessage())
			p.givenUp, p.problem, p.stage = true, nil, musterv1.Stage_STAGE_UNSPECIFIED
		}
	}
	return p.givenUp
}

func (p *progress) countStageTime(now time.Time) {
	if p.stage != musterv1.Stage_STAGE_UNSPECIFIED {
		i := slices.IndexFunc(p.spent, func(s stageTime) bool { return s.stage == p.stage })
		if i < 0 {
			i, p.spent = len(p.spent), append(p.spent, stageTime{stage: p.stage})
		}
		p.spent[i].time += now.Sub(p.stageStart)
	}
	p.stageStart = now
}

const clockWidth = 7

func (p *progress) line(now time.Time, format string, args ...any) {
	say(p.w, "%*s  %s", clockWidth, elapsed(now.Sub(p.start)), fmt.Sprintf(format, args...))
}

// conclude prints the outcome, given the last status that update saw.
func (p *progress) conclude(c *musterv1.Cluster) {
	outcome := word(c.GetState())
	switch c.GetState() {
	case musterv1.State_STATE_UP:
		outcome = "is UP, " + readiness(c) + " ready,"
	case musterv1.State_STATE_TERMINATING, musterv1.State_STATE_TERMINATED:
		outcome = "was stopped by someone"
	default:
	}
	if len(p.spent) == 0 { // It was over before this command looked.
		say(p.w, "Cluster %s %s.", key(c), strings.TrimSuffix(outcome, ","))
	} else {
		stages := make([]string, len(p.spent))
		for i, s := range p.spent {
			stages[i] = strings.ToLower(word(s.stage)) + " " + elapsed(s.time)
		}
		say(p.w, "Cluster %s %s after %s (%s).", key(c), outcome, elapsed(p.stageStart.Sub(p.start)), strings.Join(stages, ", "))
	}
	printDiagnosis(p.w, c)
}

func elapsed(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}
