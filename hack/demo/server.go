package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/podmuster/muster/internal/text"
)

// server is a running "muster serve".
type server struct {
	url, kubeconfig, logPath string

	cancel context.CancelFunc
	exited chan struct{}
}

func startServer(ctx context.Context, kubeconfig, scratch string) (*server, error) {
	addrs, err := freeAddrs(2)
	if err != nil {
		return nil, err
	}
	s := &server{url: "http://" + addrs[0], kubeconfig: kubeconfig, logPath: filepath.Join(scratch, "serve.log"), exited: make(chan struct{})}
	log, err := os.Create(s.logPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	var life context.Context
	life, s.cancel = context.WithCancel(ctx)
	cmd := s.command(life, "serve", "--kubeconfig", kubeconfig, "--data", filepath.Join(scratch, "data"), "--listen", addrs[0], "--nats-listen", addrs[1])
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 15 * time.Second
	if err := cmd.Start(); err != nil {
		s.cancel()
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // Its log says why.
		close(s.exited)
	}()

	if err := wait.PollUntilContextTimeout(ctx, tick, patience, true, s.ready); err != nil {
		s.stop()
		return nil, fmt.Errorf("muster serve did not become ready: %w\n%s", err, s.lastWords())
	}
	fmt.Printf("muster serve is listening on %s.\n", s.url)
	return s, nil
}

func (s *server) ready(ctx context.Context) (bool, error) {
	select {
	case <-s.exited:
		return false, errors.New("it exited")
	default:
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url+"/readyz", nil)
	if err != nil {
		return false, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return false, nil // It is not listening yet.
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK, nil
}

// command prepares a muster that knows only this server and this cluster, whatever the user's environment says.
func (s *server) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, musterPath, args...)
	cmd.Env = append(os.Environ(), "MUSTER_SERVER="+s.url, "KUBECONFIG="+s.kubeconfig)
	return cmd
}

func (s *server) stop() {
	s.cancel()
	<-s.exited
}

func (s *server) lastWords() string {
	log, err := os.ReadFile(s.logPath)
	if err != nil {
		return err.Error()
	}
	return "The end of the server's log:\n" + text.Tail(string(log), 3000)
}

// freeAddrs holds each port until it has them all, so that they differ.
func freeAddrs(count int) ([]string, error) {
	var addrs []string
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addrs = append(addrs, listener.Addr().String())
	}
	return addrs, nil
}
