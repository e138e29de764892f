package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/podmuster/muster/hack/testnode/registry"
)

// init is the node's first process. It returns as soon as any part fails, which ends all the
// others: a node is either whole or gone.
func (n node) init() error {
	syscall.CloseOnExec(doorFD)
	claim, err := n.claimInit()
	if err != nil {
		return err
	}
	defer claim.Close()
	ctx, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	if err := n.isolate(ctx); err != nil {
		return err
	}

	images, err := newRegistry(ctx)
	if err != nil {
		return err
	}
	server := &http.Server{Addr: registry.Addr, Handler: images, ReadHeaderTimeout: time.Minute}
	go func() { fail(server.ListenAndServe()) }()
	if !n.isWorker() {
		go func() { fail(forward(ctx, os.NewFile(doorFD, "door"))) }()
	}

	port, err := os.ReadFile(n.state(portFile))
	if err != nil {
		return err
	}
	if err := n.startDaemons(n.servers(string(port)), fail); err != nil {
		return err
	}
	if err := await(ctx, "the API server", func() error { _, err := n.kubectl(ctx, "get", "--raw=/readyz"); return err }); err != nil {
		return err
	}
	if err := n.startDaemons(n.apiClients(), fail); err != nil {
		return err
	}
	if err := await(ctx, "the kubelet and DNS", func() error { return cmp.Or(n.takesPods(ctx), reachAPIByName(ctx)) }); err != nil {
		return err
	}
	if err := os.WriteFile(n.state(readyFile), nil, 0o600); err != nil {
		return err
	}
	go reapOrphans()
	<-ctx.Done()
	return context.Cause(ctx)
}

// await logs each new obstacle, so that a start that times out shows how far it came.
func await(ctx context.Context, what string, try func() error) error {
	var last string
	return retry(ctx, func() error {
		err := try()
		if err != nil && err.Error() != last {
			last = err.Error()
			fmt.Printf("waiting for %s: %s\n", what, last)
		}
		return err
	})
}

func reachAPIByName(ctx context.Context) error {
	conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp4", "kubernetes.default.svc.cluster.local.:443")
	if err != nil {
		return err
	}
	return conn.Close()
}

func newRegistry(ctx context.Context) (*registry.Registry, error) {
	list := exec.CommandContext(ctx, "busybox", "--list")
	applets, err := list.Output()
	busybox, readErr := os.ReadFile(list.Path)
	if err := cmp.Or(err, readErr); err != nil {
		return nil, fmt.Errorf("%s: %w", list, err)
	}
	return registry.New(busybox, strings.Fields(string(applets))), nil
}

// forward carries connections from the host's loopback to the same address on the node, where
// the API server listens. One kubeconfig therefore works on both sides.
func forward(ctx context.Context, file *os.File) error {
	door, err := net.FileListener(file)
	if err != nil {
		return err
	}
	for {
		outer, err := door.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer outer.Close()
			inner, err := new(net.Dialer).DialContext(ctx, "tcp", door.Addr().String())
			if err != nil {
				return
			}
			go func() {
				_, _ = io.Copy(inner, outer) // Either side's end, clean or not, ends both.
				inner.Close()
			}()
			_, _ = io.Copy(outer, inner)
		}()
	}
}

// startDaemons calls fail when one of them ends.
func (n node) startDaemons(commands [][]string, fail func(error)) error {
	for _, argv := range commands {
		log, err := os.Create(n.logFile(argv[0]))
		if err != nil {
			return err
		}
		cmd := exec.Command(argv[0], argv[1:]...) // It ends with the PID namespace.
		cmd.Env = append(os.Environ(), daemonEnv(argv[0])...)
		cmd.Stdout, cmd.Stderr = log, log
		if err := errors.Join(cmd.Start(), log.Close()); err != nil {
			return err
		}
		go func() {
			_ = cmd.Wait() // It also returns if reapOrphans was quicker.
			fail(fmt.Errorf("%s ended; its last words:\n%s", argv[0], n.logTail(argv[0], 15)))
		}()
	}
	return nil
}

// reapOrphans collects processes such as container shims. It would also take kubectl's exit status, so it starts last.
func reapOrphans() {
	for {
		if _, err := syscall.Wait4(-1, nil, 0, nil); errors.Is(err, syscall.ECHILD) {
			return
		}
	}
}

func (n node) logFile(program string) string {
	return filepath.Join(n.logs(), program+".log")
}

func (n node) logTail(program string, keep int) string {
	data, err := os.ReadFile(n.logFile(program))
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	return strings.Join(lines[max(0, len(lines)-keep):], "\n")
}
