// Package services holds what the launcher, the watcher and statusd need from the program that runs them.
package services

import (
	"github.com/nats-io/nats.go"
	"go.uber.org/zap"
)

// Env is a service's surroundings. Services in one process may share it.
type Env struct {
	// NATS should reconnect without limit. The caller closes it.
	NATS *nats.Conn
	// Logger may be nil.
	Logger *zap.Logger
	// Monitor may be nil.
	Monitor *Monitor
	// Replicas is how many NATS servers hold each stream. It is raised, and never lowered; 0 means 1.
	Replicas int
	// MaxLogBytes sets the size of the event log. 0 leaves it as it is: 1 GiB when new.
	MaxLogBytes int64
}

// For returns the Env of the named service, with nothing optional left nil.
func (e Env) For(service string) Env {
	if e.Logger == nil {
		e.Logger = zap.NewNop()
	}
	if e.Monitor == nil {
		e.Monitor = NewMonitor(service)
	}
	e.Logger = e.Logger.Named(service)
	return e
}
