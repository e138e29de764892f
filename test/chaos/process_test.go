package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/podmuster/muster/test/harness"
)

// process is a program that can be killed, paused and started again at the same address.
type process struct {
	name    string
	command []string
	// address answers HTTP.
	address string
	logFile string
	// disk is a NATS server's.
	disk *harness.Disk
	// turn is held for the length of a fault.
	turn sync.Mutex

	current *incarnation
	exits   journal[string]
}

type incarnation struct {
	*harness.Process
	doomed atomic.Bool
}

func (p *process) start() error {
	log, err := os.OpenFile(p.logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.Command(p.command[0], p.command[1:]...)
	command.Stdout, command.Stderr = log, log
	started := &incarnation{}
	if started.Process, err = harness.Spawn(command); err != nil {
		return err
	}
	p.current = started
	go func() {
		if <-started.Exited; !started.doomed.Load() {
			p.exits.add(fmt.Sprintf("%s ended by itself: %v", p.name, command.ProcessState))
		}
	}()
	return nil
}

func (p *process) kill() {
	p.current.doomed.Store(true)
	p.current.Kill()
}

// replace stops the program as Kubernetes would, and starts another in its place.
func (p *process) replace(program string) error {
	p.current.doomed.Store(true)
	stopped := p.current.Stop()
	p.command[0] = program
	return errors.Join(stopped, p.start())
}

// An HTTP server survives a handler's panic, so only the log tells of it.
var panicked = regexp.MustCompile(`(?m)^.*(panic|fatal error:).*$`)

func (p *process) crashes() ([]string, error) {
	log, err := os.ReadFile(p.logFile)
	crashes := p.exits.all()
	if line := panicked.Find(log); line != nil {
		crashes = append(crashes, fmt.Sprintf("%s: %s", p.name, line))
	}
	return crashes, err
}

func (p *process) get(ctx context.Context, path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.address+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := direct.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.name, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", p.name, response.Status, body)
	}
	return body, err
}

// direct ignores any proxy in the environment.
var direct = harness.WithToken(&http.Transport{MaxIdleConnsPerHost: 64})

var actingMetric = regexp.MustCompile(`(?m)^muster_acting(\{.*\})? 1$`)

func (p *process) acting(ctx context.Context) bool {
	metrics, err := p.get(ctx, "/metrics")
	return err == nil && actingMetric.Match(metrics)
}
