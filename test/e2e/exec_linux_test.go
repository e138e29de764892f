package e2e

import (
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/muster"
)

// console is a pseudo-terminal.
type console struct {
	keyboard, device *os.File
	shown            harness.Output
}

func newConsole(t *testing.T) *console {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	require.NoError(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	device, err := os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	c := &console{keyboard: keyboard, device: device}
	go func() { _, _ = io.Copy(&c.shown, keyboard) }() // It ends when the device is closed.
	t.Cleanup(func() { _, _ = device.Close(), keyboard.Close() })
	return c
}

func TestExecAndLogsOnATerminal(t *testing.T) {
	u := muster.NewUser(t)
	u.Launch("box", "", muster.Group{Run: `printf 'log \033[2J\n'; sleep 1d`}).Await(muster.Up)
	u.AwaitLog("box-worker-0", "main", "log")
	c := newConsole(t)
	begin := func(args ...string) (wait func() int) {
		command := u.Command(harness.Program(t, "cmd/muster"), append([]string{"-n", u.Namespace}, args...)...)
		command.Stdin, command.Stdout, command.Stderr = c.device, c.device, c.device
		p := harness.Start(t, command)
		return func() int { return p.Wait(t) }
	}
	resize := func(rows, columns uint16) {
		require.NoError(t, unix.IoctlSetWinsize(int(c.device.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: columns}))
	}
	mode := func() unix.Termios {
		settings, err := unix.IoctlGetTermios(int(c.device.Fd()), unix.TCGETS)
		require.NoError(t, err)
		return *settings
	}

	assert.Zero(t, begin("logs", "box")())
	c.shown.Await(t, `[box-worker-0] log \x1b[2J`)
	assert.Zero(t, begin("exec", "box", "--", "printf", `exec \033[2J`)())
	c.shown.Await(t, `exec \x1b[2J`)

	before := mode()
	resize(24, 80)
	wait := begin("exec", "box", "-it", "--", "sh", "-c", `trap 'exit 9' INT; while :; do stty size; sleep 0.2; done`)
	c.shown.Await(t, "24 80")
	resize(50, 132)
	c.shown.Await(t, "50 132")
	_, err := c.keyboard.WriteString("\x03")
	require.NoError(t, err)
	assert.Equal(t, 9, wait(), "Ctrl-C goes to the command")
	assert.Equal(t, before, mode())
}
