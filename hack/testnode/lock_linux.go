package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Everything here is a kernel lock, so whatever a killed process held is free again.

// lock waits until this process is the only one to hold path. Closing the file releases it.
func lock(ctx context.Context, path string) (*os.File, error) {
	file, err := openLockFile(path)
	if err != nil {
		return nil, err
	}
	take := func() error { return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) }
	if err = take(); errors.Is(err, syscall.EWOULDBLOCK) {
		progress("waiting for another testnode, which holds %s", path)
		err = retry(ctx, take)
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return file, nil
}

func openLockFile(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
}

// use marks the node as in use until the file is closed. Package test/harness/node takes the same lock.
func (n node) use() (*os.File, error) {
	file, err := os.Open(n.kubeconfig())
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_SH); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func (n node) inUse() bool {
	file, err := os.Open(n.kubeconfig())
	if err != nil {
		return false
	}
	defer file.Close()
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil
}

func (n node) initLock() string {
	if n.isWorker() {
		return filepath.Join(n.logs(), "init.lock")
	}
	return n.lockFile(n.name + ".init")
}

// claimInit makes this process the one that initPID finds, until the file is closed.
func (n node) claimInit() (*os.File, error) {
	file, err := openLockFile(n.initLock())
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
	file, err := openLockFile(n.initLock())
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
		case <-time.After(200 * time.Millisecond):
		}
	}
}
