package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

const retryDelay = 200 * time.Millisecond

// Everything here is a kernel lock, so whatever a killed process held is free again.

// lock waits until this process is the only one to hold path. Closing the lock releases it.
func lock(ctx context.Context, path string) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	held := flock.New(path)
	taken, err := held.TryLock()
	if err == nil && !taken {
		progress("waiting for another testnode, which holds %s", path)
		_, err = held.TryLockContext(ctx, retryDelay)
	}
	return held, err
}

// users is held, shared, by whoever uses the node. Package test/harness/node takes the same lock.
func (n node) users() *flock.Flock {
	return flock.New(n.kubeconfig(), flock.SetFlag(os.O_RDONLY))
}

func (n node) inUse() bool {
	users := n.users()
	defer users.Close()
	free, err := users.TryLock()
	return err == nil && !free
}

func (n node) openInitLock() (*os.File, error) {
	path := n.lockFile(n.name + ".init")
	if n.isWorker() {
		path = filepath.Join(n.logs(), "init.lock")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
}

// claimInit makes this process the one that initPID finds, until the file is closed.
func (n node) claimInit() (*os.File, error) {
	file, err := n.openInitLock()
	if err != nil {
		return nil, err
	}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
		file.Close()
		return nil, fmt.Errorf("the node is already running: %w", err)
	}
	return file, nil
}

// initPID returns the node's first process, or 0 if it has none. The kernel names the holder of a
// record lock, so unlike a pid file this can never point at a stranger that reused the number.
func (n node) initPID() (int, error) {
	file, err := n.openInitLock()
	if err != nil {
		return 0, err
	}
	defer file.Close()
	holder := syscall.Flock_t{Type: syscall.F_WRLCK}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &holder); err != nil {
		return 0, err
	}
	if holder.Type == syscall.F_UNLCK {
		return 0, nil
	}
	if holder.Pid <= 0 {
		return 0, errors.New("the node was started from another PID namespace")
	}
	return int(holder.Pid), nil
}

// retry calls try until it succeeds or ctx ends.
func retry(ctx context.Context, try func() error) error {
	for {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		case <-time.After(retryDelay):
		}
	}
}
