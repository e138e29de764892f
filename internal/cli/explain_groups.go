package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/podmuster/muster/diagnose"
	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/text"
)

const (
	podsListed     = 8
	variantsListed = 3
)

// causeGroup is the pods that share a cause. The first is its example.
type causeGroup []finding

// groupByCause leaves out the pods that have no problem, and puts the largest group first.
func groupByCause(findings []finding) (groups []causeGroup) {
	index := map[musterv1.Cause]int{}
	for _, f := range findings {
		if f.report.Diagnosis == nil {
			continue
		}
		i, seen := index[f.report.Diagnosis.GetCause()]
		if !seen {
			i, groups = len(groups), append(groups, nil)
			index[f.report.Diagnosis.GetCause()] = i
		}
		groups[i] = append(groups[i], f)
	}
	slices.SortStableFunc(groups, func(a, b causeGroup) int { return cmp.Compare(len(b), len(a)) })
	return groups
}

func (g causeGroup) names(qualified bool) []string {
	names := make([]string, len(g))
	for i, f := range g {
		names[i] = f.name(qualified)
	}
	return names
}

// variants returns a few pods whose problem is not the example's, such as another image that is missing.
func (g causeGroup) variants() (variants []finding, more bool) {
	var seen []*musterv1.Diagnosis
	for _, f := range g {
		d := proto.CloneOf(f.report.Diagnosis)
		if d.Node = ""; slices.ContainsFunc(seen, func(other *musterv1.Diagnosis) bool { return diagnose.Same(d, other) }) {
			continue
		}
		if len(variants) > variantsListed {
			return variants[1:], true
		}
		seen, variants = append(seen, d), append(variants, f)
	}
	return variants[1:], false
}

func (g causeGroup) print(w io.Writer, lead string, qualified bool, now time.Time) {
	example := proto.CloneOf(g[0].report.Diagnosis)
	example.Pod = g[0].name(qualified)
	say(w, "%s%s: %s", lead, cause(example), countPods(len(g)))
	details := fields{w: w, indent: "  "}
	if len(g) > 1 {
		details.add("Pods", someOf(g.names(qualified)))
		details.add("Example", where(example))
	} else {
		details.add("Where", where(example))
	}
	details.add("Message", example.GetMessage())
	details.add("Log tail", example.GetLogTail())
	variants, more := g.variants()
	var others []string
	for _, f := range variants {
		others = append(others, text.Line(f.name(qualified)+": "+f.report.Diagnosis.GetMessage()))
	}
	if more {
		others = append(others, "and more; -o json has every pod's message")
	}
	details.add("Others", strings.Join(others, "\n"))
	details.add("Gives up", giveUp(example, now))
	details.add("Hint", example.GetHint())
}

func printOverview(w io.Writer, findings []finding, qualified bool, now time.Time) {
	if len(findings) == 0 {
		return
	}
	for _, group := range groupByCause(findings) {
		group.print(w, "", qualified, now)
		say(w, "")
	}
	counts := map[podState]int{}
	for _, f := range findings {
		counts[f.state()]++
	}
	parts := []string{"none with a problem"}
	if troubled := counts[podFailed] + counts[podProblem]; troubled > 0 {
		parts[0] = fmt.Sprintf("%d with a problem", troubled)
	}
	for _, state := range []podState{podUp, podStarting, podCompleted} {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	say(w, "%s: %s.", countPods(len(findings)), strings.Join(parts, ", "))
}

func countPods(n int) string {
	if n == 1 {
		return "1 pod"
	}
	return fmt.Sprintf("%d pods", n)
}

func someOf(names []string) string {
	listed := text.Line(strings.Join(names[:min(len(names), podsListed)], ", "))
	if len(names) > podsListed {
		return fmt.Sprintf("%s and %d more", listed, len(names)-podsListed)
	}
	return listed
}
