package chaos

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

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
	proxy     *proxy
}

// build returns the directory of the programs. They have no race detector, with which two cores could not keep up.
func build(t *testing.T) string {
	node.Kubeconfig(t)
	dir := t.TempDir()
	command := exec.CommandContext(t.Context(), "go", "build", "-o", dir+"/",
		"./natsd", "../../cmd/launcher", "../../cmd/watcher", "../../cmd/statusd")
	// As the programs are shipped, which also shares the image's build cache.
	command.Env = append(command.Environ(), "CGO_ENABLED=0")
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return dir
}

var portsUsed atomic.Int32

// newAddress returns an address that stays free while its process is down: the loopback host is this
// process's own, and the port is below those that the kernel hands out.
func newAddress(t *testing.T) string {
	host, pid := "127.0.0.1", os.Getpid()
	if runtime.GOOS == "linux" {
		host = fmt.Sprintf("127.%d.%d.%d", 64+pid>>16, pid>>8&255, pid&255)
	}
	var listener net.Listener
	var err error
	for range 100 {
		if listener, err = net.Listen("tcp", fmt.Sprintf("%s:%d", host, 20000+portsUsed.Add(1)%10000)); err == nil {
			break
		}
	}
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func startStack(ctx context.Context, t *testing.T, programs, dir string) *stack {
	s := &stack{processes: map[role][]*process{}}
	add := func(role role, address string, args ...string) {
		name := fmt.Sprintf("%s-%d", role, len(s.processes[role]))
		p := &process{
			name: name, address: address, logFile: filepath.Join(dir, name+".log"),
			command: append([]string{filepath.Join(programs, string(role))}, args...),
		}
		require.NoError(t, p.start())
		t.Cleanup(p.kill)
		s.processes[role] = append(s.processes[role], p)
	}

	var routes []string
	for range natsServers {
		routes = append(routes, newAddress(t))
	}
	for i, route := range routes {
		name, clients, monitor := fmt.Sprintf("%s-%d", natsd, i), newAddress(t), newAddress(t)
		file := filepath.Join(dir, name+".conf")
		require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, natsConfig,
			name, clients, monitor, filepath.Join(dir, name), route, strings.Join(routes, `", "nats://`)), 0o600))
		add(natsd, monitor, file)
		s.natsURLs = append(s.natsURLs, "nats://"+clients)
	}

	kubeconfig := s.startProxy(t, dir)
	for range replicas {
		for _, service := range []struct {
			role role
			flag string
		}{{launcher, "--kubeconfig=" + kubeconfig}, {watcher, "--kubeconfig=" + kubeconfig}, {statusd, "--snapshot-interval=" + snapshotInterval.String()}} {
			address := newAddress(t)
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

// startProxy returns a kubeconfig that leads through the proxy.
func (s *stack) startProxy(t *testing.T, dir string) string {
	config, err := clientcmd.LoadFromFile(node.Kubeconfig(t))
	require.NoError(t, err)
	api := config.Clusters[config.Contexts[config.CurrentContext].Cluster]
	target, err := url.Parse(api.Server)
	require.NoError(t, err)
	s.proxy = &proxy{address: newAddress(t), target: target.Host}
	require.NoError(t, s.proxy.open())
	t.Cleanup(s.proxy.cut)
	api.Server, api.TLSServerName = "https://"+s.proxy.address, target.Hostname()
	file := filepath.Join(dir, "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*config, file))
	return file
}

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
