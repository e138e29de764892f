package harness

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Process is a running program.
type Process struct {
	Command *exec.Cmd
	// Stdout and Stderr hold what the command did not send elsewhere.
	Stdout, Stderr Output
	// Exited is closed once Command.ProcessState is set.
	Exited chan struct{}
}

// Output can be read while a program writes it.
type Output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *Output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Await waits until the output holds a text.
func (o *Output) Await(t testing.TB, text string) {
	t.Helper()
	Eventually(t, func(c *assert.CollectT) { assert.Contains(c, o.String(), text) })
}

// Spawn starts a program that the caller has to end.
func Spawn(command *exec.Cmd) (*Process, error) {
	p := &Process{Command: command, Exited: make(chan struct{})}
	command.Stdout, command.Stderr = cmp.Or[io.Writer](command.Stdout, &p.Stdout), cmp.Or[io.Writer](command.Stderr, &p.Stderr)
	command.SysProcAttr, command.WaitDelay = diesWithParent(), time.Second
	// A program would otherwise linger for a second after its work.
	command.Env = append(command.Environ(), "GORACE=atexit_sleep_ms=0")
	if err := command.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.Exited)
		_ = command.Wait() // The exit code is in ProcessState.
	}()
	return p, nil
}

// Start runs a program until the test ends, and fails the test if it reports a race or a panic.
func Start(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()
	p, err := Spawn(command)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, p.Stop())
		if t.Failed() {
			t.Logf("%s %q wrote:\n%s", filepath.Base(command.Path), command.Args[1:], p.LastWords())
		}
	})
	return p
}

// AwaitReady waits for /readyz at an address, for as long as the program runs.
func (p *Process) AwaitReady(address string) error {
	var answer string
	// Benchmarks time this.
	for began := time.Now(); p.Running() && time.Since(began) < Patience; time.Sleep(Tick / 10) {
		var status int
		if status, answer = Get("http://" + address + "/readyz"); status == http.StatusOK {
			return nil
		}
	}
	return fmt.Errorf("%s did not become ready: %s\n%s", p.Command.Path, answer, p.Text())
}

// Wait returns the exit code.
func (p *Process) Wait(t testing.TB) int {
	t.Helper()
	select {
	case <-p.Exited:
	case <-time.After(Patience):
		require.FailNow(t, "the program did not exit", "%q", p.Command.Args)
	}
	return p.Command.ProcessState.ExitCode()
}

// Running reports whether the program has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.Exited:
		return false
	default:
		return true
	}
}

// Signal does nothing to a program that has exited.
func (p *Process) Signal(signal os.Signal) { _ = p.Command.Process.Signal(signal) }

// Pause freezes the program until Resume.
func (p *Process) Pause() { p.Signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() { p.Signal(syscall.SIGCONT) }

// Kill gives the program no chance to clean up, and returns once it is gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.Exited
}

// Stop ends the program with SIGTERM, and reports any race or panic in its output.
func (p *Process) Stop() (err error) {
	p.Signal(syscall.SIGTERM)
	p.Resume()
	select {
	case <-p.Exited:
	case <-time.After(Patience):
		p.Kill()
		err = fmt.Errorf("%s ignored SIGTERM", p.Command.Path)
	}
	for _, mark := range []string{"WARNING: DATA RACE", "panic: ", "panic serving", "fatal error: "} {
		if _, report, found := strings.Cut(p.Stderr.String(), mark); found {
			err = errors.Join(err, fmt.Errorf("%s: %s%.8000s", p.Command.Path, mark, report))
		}
	}
	return err
}

// Text is all that the program has written.
func (p *Process) Text() string { return p.Stdout.String() + p.Stderr.String() }

// LastWords is the end of Text.
func (p *Process) LastWords() string {
	lines := strings.Split(p.Text(), "\n")
	return strings.Join(lines[max(len(lines)-40, 0):], "\n")
}
