package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/text"
)

// table prints clusters in columns. Unlike a tabwriter, it keeps its widths from one batch of rows
// to the next, so that the rows of a watch line up.
type table struct {
	w             io.Writer
	withNamespace bool
	widths        [len(tableHeader)]int
	started       bool
}

var tableHeader = [...]string{"NAMESPACE", "NAME", "STATE", "READY", "STAGE/CAUSE", "AGE"}

// reserve makes room for the states and most of the causes that later rows can have.
func (t *table) reserve() {
	t.fit([...]string{"", "", "TERMINATING", "100/100", "CONTAINER_START_FAILED", ""})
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
		})
	}
	for _, row := range rows {
		t.fit(row)
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			if i > 0 || t.withNamespace {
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
