package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
)

// workerTaint keeps the pods of other tests off a worker. Package test/harness/node tolerates it.
const workerTaint = "muster.test/worker"

// add starts a worker. No number is used twice, or a new worker would take over the pods of one that is gone.
func (n node) add(ctx context.Context) error {
	if _, err := n.runningPID(); err != nil {
		return err
	}
	for n.worker = 1; ; n.worker++ {
		if err := os.Mkdir(n.logs(), 0o700); err == nil {
			break
		} else if !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if err := n.start(ctx); err != nil {
		return errors.Join(err, n.remove(context.WithoutCancel(ctx)))
	}
	fmt.Println(n.hostname())
	return nil
}

// named returns the worker that has the name.
func (n node) named(name string) (node, error) {
	if _, err := fmt.Sscanf(name, "worker-%d", &n.worker); err != nil || !n.isWorker() || !exists(n.logs()) {
		return n, fmt.Errorf("there is no worker %q", name)
	}
	return n, nil
}

// connect lays a cable from the worker whose first process is pid to the main node, which routes for all.
func (n node) connect(ctx context.Context, pid int) error {
	mainPID, err := n.main().runningPID()
	if err != nil {
		return err
	}
	// The kernel calls the near end veth0.
	return errors.Join(n.ip(ctx, pid,
		"link add "+n.hostname()+" type veth", "link set "+n.hostname()+" netns "+strconv.Itoa(mainPID), "link set veth0 up",
		"route add "+mainIP+" dev veth0", "route add "+clusterRange+" via "+mainIP,
	), n.mend(ctx))
}

func (n node) cut(ctx context.Context) error {
	return n.onMain(ctx, "link set "+n.hostname()+" down")
}

func (n node) mend(ctx context.Context) error {
	return n.onMain(ctx, "link set "+n.hostname()+" up",
		"route replace "+n.address()+" dev "+n.hostname(), "route replace "+n.podRange()+" via "+n.address())
}

func (n node) onMain(ctx context.Context, commands ...string) error {
	pid, err := n.main().runningPID()
	if err != nil {
		return err
	}
	return n.ip(ctx, pid, commands...)
}

func (n node) remove(ctx context.Context) error {
	if err := n.stop(); err != nil {
		return err
	}
	_, err := n.main().kubectl(ctx, "delete", "node", n.hostname(), "--ignore-not-found")
	return err
}

func (n node) stopWorkers() (err error) {
	running, _ := os.ReadDir(n.state("workers")) // Most nodes never have any.
	for _, entry := range running {
		n.worker, _ = strconv.Atoi(entry.Name())
		err = errors.Join(err, n.stop())
	}
	return err
}
