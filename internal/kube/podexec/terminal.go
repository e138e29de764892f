package podexec

import (
	"os"
	"time"

	"golang.org/x/term"
	"k8s.io/client-go/tools/remotecommand"
)

// sizeInterval is how often the size is looked at. Not every system has a signal for a change.
const sizeInterval = 200 * time.Millisecond

// Terminal is the user's terminal in raw mode, in which every key goes to the command.
type Terminal struct {
	input, output int
	before        *term.State
	size          remotecommand.TerminalSize
	restored      chan struct{}
}

// Raw takes over the terminal until Restore.
func Raw(input, output *os.File) (*Terminal, error) {
	t := &Terminal{input: int(input.Fd()), output: int(output.Fd()), restored: make(chan struct{})}
	var err error
	t.before, err = term.MakeRaw(t.input)
	return t, err
}

// Restore gives the terminal back as it was.
func (t *Terminal) Restore() {
	close(t.restored)
	_ = term.Restore(t.input, t.before) // It fails only if the terminal is gone.
}

// Next waits for a size that it has not yet returned, and returns nil after Restore.
func (t *Terminal) Next() *remotecommand.TerminalSize {
	for {
		width, height, err := term.GetSize(t.output)
		if err != nil {
			width, height, err = term.GetSize(t.input)
		}
		if size := (remotecommand.TerminalSize{Width: uint16(width), Height: uint16(height)}); err == nil && size != t.size {
			t.size = size
			return &size
		}
		select {
		case <-t.restored:
			return nil
		case <-time.After(sizeInterval):
		}
	}
}
