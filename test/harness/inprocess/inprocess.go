// Package inprocess runs NATS and Muster's services inside a test, which can then reach into them.
package inprocess

import (
	"context"
	"sync"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podmuster/muster/services"
	"github.com/podmuster/muster/test/harness"
)

// NATS returns the address of a server that runs until the test ends. Unlike Muster's own, it does not wait for the disk.
func NATS(t testing.TB) string {
	t.Helper()
	server, err := natsserver.NewServer(&natsserver.Options{
		Host: "127.0.0.1", Port: natsserver.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), JetStreamMaxStore: 1 << 40,
	})
	require.NoError(t, err)
	server.Start()
	t.Cleanup(func() {
		server.Shutdown()
		server.WaitForShutdown()
	})
	require.True(t, server.ReadyForConnections(harness.Patience))
	return server.Addr().String()
}

// A Service runs until the test ends.
type Service struct {
	services.Env
	// Stop is what SIGTERM does, and returns once the service has.
	Stop func()
}

// Start gives the service a monitor of its own.
func Start(t testing.TB, name string, env services.Env, run func(context.Context, services.Env) error) *Service {
	env.Monitor = services.NewMonitor(name)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, run(ctx, env)) })
	s := &Service{env, func() { cancel(); running.Wait() }}
	t.Cleanup(s.Stop)
	return s
}

// AwaitReady waits for what /readyz would.
func (s *Service) AwaitReady(t testing.TB) {
	t.Helper()
	harness.Eventually(t, func(c *assert.CollectT) { assert.NoError(c, s.Monitor.Ready()) })
}
