// Package lines merges the output of many containers into one stream, a whole line at a time.
package lines

import (
	"bytes"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/podmuster/muster/internal/text"
)

// Limit is the length at which a line is broken, so that one without an end cannot use up the memory.
const Limit = 1 << 20

// Output is where lines go.
type Output struct {
	mu       *sync.Mutex
	w        io.Writer
	terminal bool
}

// NewOutput passes bytes on unchanged, unless w is a terminal.
func NewOutput(w io.Writer, terminal bool) *Output {
	return &Output{mu: &sync.Mutex{}, w: w, terminal: terminal}
}

// Beside returns an Output that takes turns with this one, as standard error must when it shares a file with standard output.
func (o *Output) Beside(w io.Writer, terminal bool) *Output {
	return &Output{mu: o.mu, w: w, terminal: terminal}
}

// Write passes on the program's own text, between two lines.
func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.w.Write(p)
}

// Source returns a writer whose lines begin with a prefix.
func (o *Output) Source(prefix string) *Source { return &Source{out: o, prefix: prefix} }

// Source holds a line back until it is whole.
type Source struct {
	out     *Output
	prefix  string
	pending []byte
}

func (s *Source) Write(p []byte) (int, error) {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	var ready []byte
	for piece := range bytes.Lines(p) {
		s.pending = append(s.pending, piece...)
		whole := piece[len(piece)-1] == '\n'
		if whole {
			s.pending = s.pending[:len(s.pending)-1]
		}
		for len(s.pending) > Limit {
			cut := wholeRunes(s.pending[:Limit])
			ready, s.pending = s.render(ready, s.pending[:cut]), s.pending[cut:]
		}
		if whole {
			ready, s.pending = s.render(ready, s.pending), s.pending[:0]
		}
	}
	if len(ready) > 0 {
		if _, err := s.out.w.Write(ready); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// Flush ends a last line that has no newline.
func (s *Source) Flush() error {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	if len(s.pending) == 0 {
		return nil
	}
	_, err := s.out.w.Write(s.render(nil, s.pending))
	s.pending = nil
	return err
}

func (s *Source) render(to, line []byte) []byte {
	if !s.out.terminal {
		return append(append(append(to, s.prefix...), line...), '\n')
	}
	// A carriage return would write over the prefix, so each state of a progress bar gets a line.
	for state := range strings.SplitSeq(strings.Trim(string(line), "\r"), "\r") {
		to = append(append(to, text.Printable(s.prefix+state)...), '\n')
	}
	return to
}

// wholeRunes returns the length of p without a character that is cut short at its end.
func wholeRunes(p []byte) int {
	for i := len(p) - 1; i >= 0 && i > len(p)-utf8.UTFMax; i-- {
		if utf8.RuneStart(p[i]) && !utf8.FullRune(p[i:]) {
			return i
		}
	}
	return len(p)
}
