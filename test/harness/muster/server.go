// Package muster gives a test "muster serve" on the test node, and a user who launches clusters and follows them.
// The test package's TestMain calls [harness.Main].
package muster

import (
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/node"
)

// Server is Muster's API and its NATS server.
type Server struct {
	Address, NATSAddress string
	// The rest is for `muster serve`.
	Kubeconfig, Data string
	Process          *harness.Process
}

func (s *Server) URL() string { return "http://" + s.Address }

// NATSURL holds the token.
func (s *Server) NATSURL() string { return "nats://" + harness.Token + "@" + s.NATSAddress }

func (s *Server) Client() musterv1connect.ClusterServiceClient {
	return musterv1connect.NewClusterServiceClient(harness.WithToken(http.DefaultTransport), s.URL())
}

func NewServer(t *testing.T, kubeconfig, data string) *Server {
	t.Helper()
	return &Server{Address: harness.FreeAddress(t), NATSAddress: harness.FreeAddress(t), Kubeconfig: kubeconfig, Data: data}
}

func (s *Server) Command(t *testing.T) *exec.Cmd {
	t.Helper()
	return exec.Command(harness.Program(t, "cmd/muster"), "serve",
		"--kubeconfig", s.Kubeconfig, "--data", s.Data, "--listen", s.Address, "--nats-listen", s.NATSAddress)
}

// Start may be called again once the process has ended.
func (s *Server) Start(t *testing.T, flags ...string) {
	t.Helper()
	command := s.Command(t)
	command.Args = append(command.Args, flags...)
	s.Process = harness.Start(t, command)
	require.NoError(t, s.Process.AwaitReady(s.Address))
}

// StartServer is for a test that has its own node or flags, stops its server, or comes between it and Kubernetes.
func StartServer(t *testing.T, kubeconfig string, flags ...string) *Server {
	t.Helper()
	s := NewServer(t, kubeconfig, t.TempDir())
	s.Start(t, flags...)
	return s
}

var shared struct {
	sync.Mutex
	server *Server
	err    error
}

// SharedServer runs from its first use until the package's last test has ended.
func SharedServer(t *testing.T) *Server {
	t.Helper()
	kubeconfig := node.Kubeconfig(t)
	require.False(t, node.IsOwn(t), "the shared server is on the shared node; use StartServer")
	shared.Lock()
	defer shared.Unlock()
	if shared.server == nil {
		s := NewServer(t, kubeconfig, harness.Scratch(t, "data"))
		p, err := harness.Spawn(s.Command(t))
		require.NoError(t, err)
		harness.AtExit(func() error {
			err := p.Stop()
			if state := p.Command.ProcessState; !state.Success() {
				err = errors.Join(err, fmt.Errorf("the shared server ended with %s:\n%s", state, p.LastWords()))
			}
			return err
		})
		s.Process, shared.server, shared.err = p, s, p.AwaitReady(s.Address)
	}
	require.NoError(t, shared.err)
	return shared.server
}
