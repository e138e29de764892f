package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// page is Markdown in the making.
type page struct{ bytes.Buffer }

func newPage(title, source string) *page {
	p := &page{}
	fmt.Fprintf(p, "# %s\n", title)
	p.block("Generated; do not edit. `make generate` writes this page from %s.", source)
	return p
}

func (p *page) block(format string, args ...any) { fmt.Fprintf(p, "\n"+format+"\n", args...) }

func (p *page) fenced(language, text string) { p.block("```%s\n%s\n```", language, text) }

// table writes nothing if there are no rows.
func (p *page) table(header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	p.block("%s\n|%s", row(header), strings.Repeat("---|", len(header)))
	for _, cells := range rows {
		fmt.Fprintln(p, row(cells))
	}
}

func row(cells []string) string {
	cells = slices.Clone(cells)
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(oneLine(cell), "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |"
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func link(heading string) string {
	return fmt.Sprintf("[%s](#%s)", heading, strings.ToLower(strings.ReplaceAll(heading, " ", "-")))
}

var markup = strings.NewReplacer("<", `\<`, "*", `\*`, "$", `\$`)

// prose keeps plain text from being read as HTML, emphasis or a formula. What is in backticks stays as it is.
func prose(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = markup.Replace(parts[i])
	}
	return strings.Join(parts, "`")
}
