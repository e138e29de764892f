package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/node"
)

// A role is what a fault aims at. But for the API server, it is the name of a program.
type role string

const (
	launcher  role = "launcher"
	watcher   role = "watcher"
	statusd   role = "statusd"
	natsd     role = "natsd"
	apiServer role = "API server"
)

const (
	natsServers = 3
	replicas    = 2
)

// stack is one Muster, as it would be deployed.
type stack struct {
	processes map[role][]*process
	natsURLs  []string
	proxy     *harness.Proxy
	// proxyTurn is held for the length of a fault.
	proxyTurn sync.Mutex
}

// build returns the path of each role's program. It starts a node of the test's own, which takes the played Nodes.
func build(t *testing.T) map[role]string {
	node.Own(t, "chaos")
	programs := map[role]string{natsd: harness.FastProgram(t, "test/chaos/natsd")}
	for _, role := range []role{launcher, watcher, statusd} {
		programs[role] = harness.FastProgram(t, "cmd/"+string(role))
	}
	return programs
}

func startStack(ctx context.Context, t *testing.T, programs map[role]string, dir string) *stack {
	s := &stack{processes: map[role][]*process{}}
	add := func(role role, address string, args ...string) {
		name := fmt.Sprintf("%s-%d", role, len(s.processes[role]))
		p := &process{
			name: name, address: address, logFile: filepath.Join(dir, name+".log"),
			command: append([]string{programs[role]}, args...),
		}
		require.NoError(t, p.start())
		t.Cleanup(p.kill)
		s.processes[role] = append(s.processes[role], p)
	}

	var routes []string
	for range natsServers {
		routes = append(routes, harness.FreeAddress(t))
	}
	for i, route := range routes {
		name, clients, monitor := fmt.Sprintf("%s-%d", natsd, i), harness.FreeAddress(t), harness.FreeAddress(t)
		file := filepath.Join(dir, name+".conf")
		require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, natsConfig,
			name, clients, monitor, filepath.Join(dir, name), route, strings.Join(routes, `", "nats://`)), 0o600))
		add(natsd, monitor, file)
		s.natsURLs = append(s.natsURLs, "nats://"+clients)
	}

	var kubeconfig string
	s.proxy, kubeconfig = node.Proxy(t)
	for range replicas {
		for _, service := range []struct {
			role role
			flag string
		}{{launcher, "--kubeconfig=" + kubeconfig}, {watcher, "--kubeconfig=" + kubeconfig}, {statusd, "--snapshot-interval=" + snapshotInterval.String()}} {
			address := harness.FreeAddress(t)
			add(service.role, address, service.flag, "--listen="+address, "--replicas=3", "--nats="+strings.Join(s.natsURLs, ","))
		}
	}
	require.NoError(t, until(ctx, func() error { return s.healthy(ctx) }))
	return s
}

const natsConfig = `server_name: %q
listen: %q
http: %q
jetstream {store_dir: %q, sync_interval: always}
cluster {name: chaos, listen: %q, routes: ["nats://%s"]}
`

// healthy wants every process ready, and one launcher and one watcher acting.
func (s *stack) healthy(ctx context.Context) error {
	for _, role := range []role{natsd, statusd, launcher, watcher} {
		path := "/readyz"
		if role == natsd {
			path = "/healthz"
		}
		for _, p := range s.processes[role] {
			if _, err := p.get(ctx, path); err != nil {
				return err
			}
		}
	}
	return s.led(ctx)
}

func (s *stack) led(ctx context.Context) error {
	for _, role := range []role{launcher, watcher} {
		if pair := s.processes[role]; pair[0].acting(ctx) == pair[1].acting(ctx) {
			return fmt.Errorf("both or neither of the two are acting as %s", role)
		}
	}
	return nil
}

func (s *stack) crashes() (all []string, err error) {
	for _, role := range []role{natsd, statusd, launcher, watcher} {
		for _, p := range s.processes[role] {
			crashes, readErr := p.crashes()
			all, err = append(all, crashes...), errors.Join(err, readErr)
		}
	}
	return all, err
}
