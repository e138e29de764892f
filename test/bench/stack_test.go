package bench

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/test/harness/node"
)

var scratch string

// musterd is the image's program. It has the race detector only if this one has, which saves CI a second compile.
var musterd = sync.OnceValues(func() (string, error) {
	path := filepath.Join(scratch, "musterd")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", path)
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		build.Args = append(build.Args, "-race")
	} else {
		build.Env = append(build.Environ(), "CGO_ENABLED=0")
	}
	build.Args = append(build.Args, "github.com/podmuster/muster/cmd/musterd")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
})

// stack is NATS and the services, each a process, as the chart runs them.
type stack struct {
	*bench
	data, natsAddress string
	nats              *process
	js                jetstream.JetStream
}

func (b *bench) newStack() *stack {
	node.Kubeconfig(b) // They all belong to "make test", whether or not they need the node.
	s := &stack{bench: b, data: b.TempDir(), natsAddress: freeAddress()}
	s.startNATS("always")
	return s
}

func (s *stack) startNATS(syncInterval string) {
	if s.nats != nil {
		s.js.Conn().Close()
		s.nats.stop()
	}
	config := filepath.Join(s.data, "nats.conf")
	require.NoError(s, os.WriteFile(config, fmt.Appendf(nil, "listen: %q\njetstream {store_dir: %q, sync_interval: %q}\n", s.natsAddress, s.data, syncInterval), 0o600))
	s.nats = s.spawn(exec.Command(must(musterd()), "nats", config))
	var conn *nats.Conn
	s.await("NATS", func() bool {
		conn, _ = nats.Connect(s.natsAddress)
		return conn != nil
	})
	s.Cleanup(conn.Close)
	s.js = must(jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(2000)))
}

// start returns once a service is ready.
func (s *stack) start(service string, flags ...string) *process {
	address, profileAddress := freeAddress(), freeAddress()
	if *profiles != "" {
		flags = append(flags, "--profile-listen", profileAddress)
	}
	p := s.spawn(exec.Command(must(musterd()), append([]string{service, "--nats", s.natsAddress, "--listen", address, "--log-level", "warn"}, flags...)...))
	p.url = "http://" + address
	if *profiles != "" {
		s.profile(p, service, "http://"+profileAddress)
	}
	s.await(service, func() bool {
		require.True(s, p.running(), "%s ended", service)
		return get(p.url+"/readyz") != nil
	})
	p.startUp = time.Since(p.began)
	return p
}

// profile saves a profile every few seconds. `go tool pprof` adds up as many as it is given.
func (s *stack) profile(p *process, service, url string) {
	require.NoError(s, os.MkdirAll(*profiles, 0o700))
	go func() {
		for p.running() {
			for kind, path := range map[string]string{"cpu": "profile?seconds=2", "heap": "heap"} {
				if data := get(url + "/debug/pprof/" + path); data != nil {
					// One that is lost leaves a gap, and spoils no figure.
					_ = os.WriteFile(filepath.Join(*profiles, fmt.Sprintf("%s-%s-%s-%d", s.name, service, kind, time.Now().Unix())), data, 0o600)
				} else {
					time.Sleep(10 * time.Millisecond)
				}
			}
		}
	}()
}

// get returns nil for anything but a 200.
func get(url string) []byte {
	response, err := http.Get(url)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return nil
	}
	return data
}

// fsync is the median time to append to a file beside the streams, and sync it.
func (s *stack) fsync() time.Duration {
	file := must(os.Create(filepath.Join(s.data, "probe")))
	defer file.Close()
	var times []time.Duration
	for range s.size(500) {
		began := time.Now()
		must(file.Write(make([]byte, 256)))
		require.NoError(s, file.Sync())
		times = append(times, time.Since(began))
		time.Sleep(time.Millisecond)
	}
	return median(times)
}

type process struct {
	command *exec.Cmd
	url     string
	began   time.Time
	startUp time.Duration
	exited  chan struct{}
}

func (b *bench) spawn(command *exec.Cmd) *process {
	var output bytes.Buffer
	command.Stdout, command.Stderr = &output, &output
	command.Env = append(command.Environ(), "GORACE=atexit_sleep_ms=0")
	p := &process{command: command, began: time.Now(), exited: make(chan struct{})}
	require.NoError(b, command.Start())
	go func() {
		defer close(p.exited)
		_ = command.Wait() // A benchmark whose process has ended cannot finish.
	}()
	b.Cleanup(func() {
		if p.stop(); b.Failed() {
			b.Logf("%q wrote:\n%.4000s", command.Args, &output)
		}
	})
	return p
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) stop() {
	_ = p.command.Process.Signal(syscall.SIGTERM) // It may have ended.
	<-p.exited
}

func (p *process) client() musterv1connect.ClusterServiceClient {
	return musterv1connect.NewClusterServiceClient(&http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callsAtOnce, DisableCompression: true}}, p.url)
}

func number(text []byte, pattern string) float64 {
	return must(strconv.ParseFloat(string(regexp.MustCompile(pattern).FindSubmatch(text)[1]), 64))
}

// peakMemory is the most that has been resident since the process began, in MiB.
func (p *process) peakMemory() int {
	return int(number(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.command.Process.Pid))), `VmHWM:\s+(\d+) kB`)) >> 10
}

func (p *process) metric(name string) float64 {
	return number(get(p.url+"/metrics"), `(?m)^`+name+`\S* (\S+)$`)
}

// Ports come from below the range of outgoing connections, so one stays free until its server has it.
var (
	firstPort = 10000 + rand.Int32N(9000)
	portsUsed atomic.Int32
)

func freeAddress() string {
	for {
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+portsUsed.Add(1))
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
}
