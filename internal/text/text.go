// Package text makes arbitrary bytes from pods and users safe to store and to show, and words values for people.
package text

import (
	"strconv"
	"strings"
	"unicode"
)

const ellipsis = "…"

// Head returns s as valid UTF-8, cut at its end to at most limit bytes.
func Head(s string, limit int) string {
	s = strings.ToValidUTF8(s, "\uFFFD")
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit-len(ellipsis)], "") + ellipsis
}

// Tail returns s as valid UTF-8, cut at its start to at most limit bytes.
func Tail(s string, limit int) string {
	s = strings.ToValidUTF8(s, "\uFFFD")
	if len(s) <= limit {
		return s
	}
	return ellipsis + strings.ToValidUTF8(s[len(s)-limit+len(ellipsis):], "")
}

// Printable spells out every character that a terminal would obey or hide, except newline and tab.
func Printable(s string) string {
	var out strings.Builder
	for _, r := range strings.ReplaceAll(s, "\r\n", "\n") {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// Line is Printable on one line, with each run of white space as one space.
func Line(s string) string {
	return Printable(strings.Join(strings.Fields(s), " "))
}
