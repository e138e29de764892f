package e2e

import (
	"errors"
	"fmt"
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

// process is a running program.
type process struct {
	command        *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// output can be read while a program writes it.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (o *output) await(t *testing.T, text string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) { assert.Contains(c, o.String(), text) })
}

func spawn(command *exec.Cmd) (*process, error) {
	p := &process{command: command, exited: make(chan struct{})}
	command.Stdout, command.Stderr, command.SysProcAttr = &p.stdout, &p.stderr, noOrphans()
	command.WaitDelay = time.Second
	// A program would otherwise linger for a second after its work.
	command.Env = append(command.Environ(), "GORACE=atexit_sleep_ms=0")
	if err := command.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.exited)
		_ = command.Wait() // The exit code is in ProcessState.
	}()
	return p, nil
}

// start runs a program until the test ends, and fails the test if it reports a race.
func start(t *testing.T, command *exec.Cmd) *process {
	t.Helper()
	p, err := spawn(command)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, p.stop())
		if t.Failed() {
			t.Logf("%s %q wrote:\n%s", filepath.Base(command.Path), command.Args[1:], lastLines(p.text(), 40))
		}
	})
	return p
}

// wait returns the exit code.
func (p *process) wait(t *testing.T) int {
	t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		require.FailNow(t, "the program did not exit", "%q", p.command.Args)
	}
	return p.command.ProcessState.ExitCode()
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) signal(signal os.Signal) {
	_ = p.command.Process.Signal(signal) // It may have exited already.
}

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

func (p *process) stop() error {
	var err error
	p.signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.kill()
		err = fmt.Errorf("%s ignored SIGTERM", p.command.Path)
	}
	for _, mark := range []string{"WARNING: DATA RACE", "panic: ", "panic serving", "fatal error: "} {
		if _, report, found := strings.Cut(p.stderr.String(), mark); found {
			err = errors.Join(err, fmt.Errorf("%s: %s%.8000s", p.command.Path, mark, report))
		}
	}
	return err
}

func (p *process) text() string { return p.stdout.String() + p.stderr.String() }

func lastLines(text string, count int) string {
	lines := strings.Split(text, "\n")
	return strings.Join(lines[max(len(lines)-count, 0):], "\n")
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, tick)
}
