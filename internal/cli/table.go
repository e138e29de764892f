package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/text"
)

// table prints clusters in columns. Unlike a tabwriter, it keeps its widths from one batch of rows
// to the next, so that the rows of a watch line up.
type table struct {
	w io.Writer
	// everyones adds the namespace, the owner and the resources.
	everyones bool
	widths    [len(tableHeader)]int
	started   bool
}

var tableHeader = [...]string{"NAMESPACE", "NAME", "STATE", "READY", "STAGE/CAUSE", "AGE", "OWNER", "RESOURCES"}

// reserve makes room for the states and most of the causes that later rows can have.
func (t *table) reserve() {
	t.fit([...]string{"", "", "TERMINATING", "100/100", "CONTAINER_START_FAILED", "", "", ""})
}

func (t *table) fit(row [len(tableHeader)]string) {
	for i, cell := range row {
		t.widths[i] = max(t.widths[i], len(cell))
	}
}

func (t *table) print(now time.Time, clusters ...*musterv1.Cluster) {
	var rows [][len(tableHeader)]string
	if !t.started && len(clusters) > 0 {
		t.started = true
		rows = append(rows, tableHeader)
	}
	for _, c := range clusters {
		rows = append(rows, [...]string{
			text.Line(c.GetNamespace()), text.Line(c.GetName()),
			word(c.GetState()), readiness(c), stageOrCause(c), age(c.GetCreateTime(), now),
			cmp.Or(text.Line(c.GetOwner()), "-"), cmp.Or(held(c), "-"),
		})
	}
	for _, row := range rows {
		t.fit(row)
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			if t.everyones || i > 0 && i < len(row)-2 {
				fmt.Fprintf(&line, "%-*s   ", t.widths[i], cell)
			}
		}
		say(t.w, "%s", strings.TrimRight(line.String(), " "))
	}
}

func stageOrCause(c *musterv1.Cluster) string {
	switch {
	case c.GetDiagnosis() != nil:
		return word(c.GetDiagnosis().GetCause())
	case c.GetStage() != musterv1.Stage_STAGE_UNSPECIFIED:
		return word(c.GetStage())
	default:
		return "-"
	}
}

// held is empty once a cluster has given its resources back, so that a list shows who has the GPUs.
func held(c *musterv1.Cluster) string {
	if c.GetState() == musterv1.State_STATE_SUCCEEDED || c.GetEndTime() != nil && c.GetCurrent() == 0 {
		return ""
	}
	return resources(c)
}

func resources(c *musterv1.Cluster) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(c.GetResources())) {
		parts = append(parts, name+"="+c.GetResources()[name])
	}
	return text.Line(strings.Join(parts, ","))
}
