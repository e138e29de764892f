// Package embedded runs a NATS server with JetStream inside the process.
package embedded

import (
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"go.uber.org/zap"

	"github.com/podmuster/muster/internal/httpserver"
)

// Server is a running NATS server.
type Server struct {
	*server.Server
	lock *flock.Flock
}

// Start serves the streams in a folder, which it creates if need be, on a loopback address.
func Start(folder, address string, logger *zap.Logger) (*Server, error) {
	tcp, err := net.ResolveTCPAddr("tcp", address)
	if err == nil {
		err = httpserver.RequireLoopback(tcp)
	}
	if err != nil {
		return nil, fmt.Errorf("--nats-listen: %w", err)
	}
	if tcp.Port == 0 {
		tcp.Port = server.RANDOM_PORT
	}
	lock, err := lockFolder(folder)
	if err != nil {
		return nil, err
	}
	nats, err := server.NewServer(&server.Options{
		Host: tcp.IP.String(), Port: tcp.Port, NoSigs: true,
		JetStream: true, StoreDir: folder, SyncAlways: true,
		// By default NATS refuses a stream whose limit exceeds the free space, which would keep a fullish disk from starting.
		JetStreamMaxStore: math.MaxInt64 / 2,
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start NATS: %w", err), lock.Close())
	}
	s := &Server{nats, lock}
	fatal := make(chan error, 1)
	nats.SetLogger(natsLogger{logger.Sugar(), fatal}, false, false)
	nats.Start()
	for !nats.ReadyForConnections(50 * time.Millisecond) {
		select {
		case err := <-fatal:
			s.Stop()
			return nil, fmt.Errorf("start NATS: %w", err)
		default:
		}
	}
	return s, nil
}

// lockFolder keeps a second server from corrupting the files.
func lockFolder(folder string) (*flock.Flock, error) {
	// Specs and log tails may hold secrets.
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, fmt.Errorf("--data: %w", err)
	}
	lock := flock.New(filepath.Join(folder, "lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("--data: %w", err)
	case !locked:
		return nil, fmt.Errorf("--data: another `muster serve` is using %s", folder)
	default:
		return lock, nil
	}
}

// Stop returns once the files are closed.
func (s *Server) Stop() {
	s.Shutdown()
	s.WaitForShutdown()
	// The lock goes with the process in any case.
	_ = s.lock.Close()
}

// natsLogger turns the server's fatal messages into an error.
type natsLogger struct {
	*zap.SugaredLogger
	fatal chan<- error
}

func (l natsLogger) Noticef(format string, args ...any) { l.Debugf(format, args...) }
func (l natsLogger) Tracef(format string, args ...any)  { l.Debugf(format, args...) }

func (l natsLogger) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
		l.Errorf(format, args...)
	}
}
