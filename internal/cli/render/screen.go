package render

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/podmuster/muster/internal/text"
)

// colour is the parameter of a terminal's escape sequence.
type colour string

const (
	plain  colour = ""
	bold   colour = "1"
	faint  colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	cyan   colour = "36"
)

// minColumns is the least width that text is wrapped to.
const minColumns = 10

// row is one line of a screen.
type row struct {
	colour colour
	text   string
}

// screen keeps a few lines up to date at the bottom of a terminal. What is written to it scrolls past above them.
type screen struct {
	w        io.Writer
	size     func() (columns, lines int)
	coloured bool

	mu    sync.Mutex
	drawn int
}

// screenOn returns nil unless w is a terminal that can move its cursor.
func screenOn(w io.Writer) *screen {
	file := AsTerminal(w)
	if file == nil || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &screen{w: w, coloured: os.Getenv("NO_COLOR") == "", size: func() (int, int) {
		if columns, lines, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 && lines > 0 {
			return columns, lines
		}
		return 80, 24
	}}
}

// draw replaces the rows drawn before. None may wrap or scroll off the top, or the next draw would miss it.
func (s *screen) draw(rows []row) {
	s.mu.Lock()
	defer s.mu.Unlock()
	columns, lines := s.size()
	rows = rows[:min(len(rows), lines-1)]
	var out strings.Builder
	if s.drawn > 0 {
		fmt.Fprintf(&out, "\r\x1b[%dA", s.drawn)
	}
	for _, r := range rows {
		line := runewidth.Truncate(text.Printable(r.text), columns-1, "…")
		if s.coloured && r.colour != plain {
			line = "\x1b[" + string(r.colour) + "m" + line + "\x1b[0m"
		}
		out.WriteString(line + "\x1b[K\n")
	}
	if s.drawn > len(rows) {
		out.WriteString("\x1b[J")
	}
	s.drawn = len(rows)
	// There is nowhere to report a broken terminal.
	_, _ = io.WriteString(s.w, out.String())
}

// above returns a writer that first clears the rows, which the next draw puts back below its text.
func (s *screen) above(w io.Writer) io.Writer { return scrolling{s, w} }

type scrolling struct {
	screen *screen
	w      io.Writer
}

func (s scrolling) Write(data []byte) (int, error) {
	s.screen.mu.Lock()
	defer s.screen.mu.Unlock()
	if s.screen.drawn > 0 {
		_, _ = fmt.Fprintf(s.screen.w, "\r\x1b[%dA\x1b[J", s.screen.drawn)
		s.screen.drawn = 0
	}
	return s.w.Write(data)
}

// wrap breaks a text at spaces into at most `limit` lines. What does not fit goes from the middle,
// because a chain of errors ends with its cause.
func wrap(words string, columns, limit int) (lines []string) {
	words = text.Line(words)
	for len(lines) < limit-1 && runewidth.StringWidth(words) > columns {
		head := runewidth.Truncate(words, columns, "")
		if space := strings.LastIndex(words[:len(head)+1], " "); space > 0 {
			head = words[:space]
		}
		lines, words = append(lines, head), strings.TrimPrefix(words[len(head):], " ")
	}
	if excess := runewidth.StringWidth(words) - columns; excess > 0 {
		words = runewidth.TruncateLeft(words, excess+2, "…")
	}
	return append(lines, words)
}

// AsTerminal returns nil for a stream that is not one.
func AsTerminal(stream any) *os.File {
	if file, ok := stream.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return file
	}
	return nil
}
