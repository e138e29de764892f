package lines

import (
	"bytes"
	"io"
	"sync"

	"github.com/podmuster/muster/internal/text"
)

// Escaper makes one stream safe for a terminal. It does not wait for the end of a line, so a prompt shows.
type Escaper struct {
	mu   sync.Mutex
	w    io.Writer
	held []byte
}

// NewEscaper returns an Escaper, which must be flushed.
func NewEscaper(w io.Writer) *Escaper { return &Escaper{w: w} }

func (e *Escaper) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.held = append(e.held, p...)
	// The next write may complete a character, or a CRLF.
	if err := e.release(wholeRunes(bytes.TrimSuffix(e.held, []byte("\r")))); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Flush writes what was held back.
func (e *Escaper) Flush() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.release(len(e.held))
}

func (e *Escaper) release(n int) error {
	_, err := io.WriteString(e.w, text.Printable(string(e.held[:n])))
	e.held = append(e.held[:0], e.held[n:]...)
	return err
}
