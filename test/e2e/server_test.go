package e2e

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/test/harness/node"
)

// server is Muster's API and its NATS server.
type server struct {
	address, natsAddress string
	// The rest is for `muster serve`.
	kubeconfig, data string
	process          *process
}

func (s *server) url() string     { return "http://" + s.address }
func (s *server) natsURL() string { return "nats://" + s.natsAddress }

func (s *server) client() musterv1connect.ClusterServiceClient {
	return musterv1connect.NewClusterServiceClient(http.DefaultClient, s.url())
}

func newServer(t *testing.T, kubeconfig, data string) *server {
	t.Helper()
	return &server{address: freeAddress(t), natsAddress: freeAddress(t), kubeconfig: kubeconfig, data: data}
}

func (s *server) command(t *testing.T) *exec.Cmd {
	t.Helper()
	return exec.Command(program(t, "muster"), "serve",
		"--kubeconfig", s.kubeconfig, "--data", s.data, "--listen", s.address, "--nats-listen", s.natsAddress)
}

// start may be called again once the process has ended.
func (s *server) start(t *testing.T, flags ...string) {
	t.Helper()
	command := s.command(t)
	command.Args = append(command.Args, flags...)
	s.process = start(t, command)
	require.NoError(t, awaitReady(s.process, s.address))
}

// ownServer is for a test that stops its server, or comes between it and Kubernetes.
func ownServer(t *testing.T, kubeconfig string) *server {
	t.Helper()
	s := newServer(t, kubeconfig, t.TempDir())
	s.start(t)
	return s
}

var shared struct {
	sync.Mutex
	server *server
	err    error
}

func sharedServer(t *testing.T) *server {
	t.Helper()
	kubeconfig := node.Kubeconfig(t)
	shared.Lock()
	defer shared.Unlock()
	if shared.server == nil {
		s := newServer(t, kubeconfig, filepath.Join(scratch, "data"))
		var err error
		s.process, err = spawn(s.command(t))
		require.NoError(t, err)
		shared.server, shared.err = s, awaitReady(s.process, s.address)
	}
	require.NoError(t, shared.err)
	return shared.server
}

func stopSharedServer() error {
	if shared.server == nil {
		return nil
	}
	p := shared.server.process
	err := p.stop()
	if state := p.command.ProcessState; !state.Success() {
		err = errors.Join(err, fmt.Errorf("the shared server ended with %s:\n%s", state, lastLines(p.text(), 40)))
	}
	return err
}

func awaitReady(p *process, address string) error {
	var answer string
	for began := time.Now(); p.running() && time.Since(began) < patience; time.Sleep(tick / 4) {
		var code int
		if code, answer = httpGet("http://" + address + "/readyz"); code == http.StatusOK {
			return nil
		}
	}
	return fmt.Errorf("%s did not become ready: %s\n%s", p.command.Path, answer, p.text())
}

// httpGet gives a status of 0 if there is no answer.
func httpGet(url string) (status int, body string) {
	response, err := (&http.Client{Timeout: patience}).Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(data)
}

// Ports come from below the range of outgoing connections, so one stays free while its server restarts.
var (
	firstPort = 20000 + rand.Int32N(10000)
	portsUsed atomic.Int32
)

func freeAddress(t *testing.T) string {
	t.Helper()
	for range 100 {
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+portsUsed.Add(1))
		if listener, err := net.Listen("tcp", address); err == nil {
			require.NoError(t, listener.Close())
			return address
		}
	}
	require.FailNow(t, "no free port")
	return ""
}
