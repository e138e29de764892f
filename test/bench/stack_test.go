package bench

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/node"
)

// stack is NATS and the services, each a process, as the chart runs them.
type stack struct {
	*bench
	data, natsAddress string
	nats              *harness.Process
	js                jetstream.JetStream
}

func (b *bench) newStack() *stack {
	node.Kubeconfig(b) // They all belong to "make test", whether or not they need the node.
	s := &stack{bench: b, data: b.TempDir(), natsAddress: harness.FreeAddress(b)}
	s.startNATS("always")
	return s
}

func (s *stack) startNATS(syncInterval string) {
	if s.nats != nil {
		s.js.Conn().Close()
		require.NoError(s, s.nats.Stop())
	}
	config := filepath.Join(s.data, "nats.conf")
	require.NoError(s, os.WriteFile(config, fmt.Appendf(nil, "listen: %q\njetstream {store_dir: %q, sync_interval: %q}\n", s.natsAddress, s.data, syncInterval), 0o600))
	s.nats = harness.Start(s, exec.Command(harness.Program(s, "cmd/musterd"), "nats", config))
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
	address, profileAddress := harness.FreeAddress(s), harness.FreeAddress(s)
	if *profiles != "" {
		flags = append(flags, "--profile-listen", profileAddress)
	}
	command, began := exec.Command(harness.Program(s, "cmd/musterd"), append([]string{service, "--nats", s.natsAddress, "--listen", address, "--log-level", "warn"}, flags...)...), time.Now()
	p := &process{Process: harness.Start(s, command), url: "http://" + address}
	if *profiles != "" {
		s.profile(p, service, "http://"+profileAddress)
	}
	require.NoError(s, p.AwaitReady(address))
	p.startUp = time.Since(began)
	return p
}

// profile saves a profile every few seconds. `go tool pprof` adds up as many as it is given.
func (s *stack) profile(p *process, service, url string) {
	require.NoError(s, os.MkdirAll(*profiles, 0o700))
	go func() {
		for p.Running() {
			for kind, path := range map[string]string{"cpu": "profile?seconds=2", "heap": "heap"} {
				if status, data := harness.Get(url + "/debug/pprof/" + path); status == http.StatusOK {
					// One that is lost leaves a gap, and spoils no figure.
					_ = os.WriteFile(filepath.Join(*profiles, fmt.Sprintf("%s-%s-%s-%d", s.name, service, kind, time.Now().Unix())), []byte(data), 0o600)
				} else {
					time.Sleep(10 * time.Millisecond)
				}
			}
		}
	}()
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
	*harness.Process
	url     string
	startUp time.Duration
}

func (p *process) client() musterv1connect.ClusterServiceClient {
	return musterv1connect.NewClusterServiceClient(harness.WithToken(&http.Transport{MaxIdleConnsPerHost: callsAtOnce, DisableCompression: true}), p.url)
}

func number(text []byte, pattern string) float64 {
	return must(strconv.ParseFloat(string(regexp.MustCompile(pattern).FindSubmatch(text)[1]), 64))
}

// peakMemory is the most that has been resident since the process began, in MiB.
func (p *process) peakMemory() int {
	return int(number(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Command.Process.Pid))), `VmHWM:\s+(\d+) kB`)) >> 10
}

func (p *process) metric(name string) float64 {
	_, metrics := harness.Get(p.url + "/metrics")
	return number([]byte(metrics), `(?m)^`+name+`\S* (\S+)$`)
}
