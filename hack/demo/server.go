package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/podmuster/muster/internal/text"
)

// server is a running "muster serve".
type server struct {
	url, kubeconfig string
	// stop returns the end of the server's log.
	stop func() string
}

func startServer(ctx context.Context, kubeconfig, data string) (*server, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address := free.Addr().String()
	free.Close()
	s := &server{url: "http://" + address, kubeconfig: kubeconfig}
	life, end := context.WithCancelCause(ctx)
	var log strings.Builder
	cmd := s.command(life, "serve", "--kubeconfig", kubeconfig, "--data", data, "--listen", address, "--nats-listen", "127.0.0.1:0")
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &log, &log, 15*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	var running sync.WaitGroup
	running.Go(func() { end(cmd.Run()) })
	s.stop = func() string {
		end(nil)
		running.Wait()
		return "The end of the server's log:\n" + text.Tail(log.String(), 3000)
	}
	if err := await(life, "muster serve", s.ready); err != nil {
		return nil, errors.Join(err, context.Cause(life), errors.New(s.stop()))
	}
	fmt.Printf("muster serve is listening on %s.\n", s.url)
	return s, nil
}

func (s *server) ready(context.Context) error {
	resp, err := (&http.Client{Timeout: patience}).Get(s.url + "/readyz")
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status)
	}
	return nil
}

// command prepares a muster that knows only this server and this cluster, whatever the user's environment says.
func (s *server) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, musterPath, args...)
	cmd.Env = append(os.Environ(), "MUSTER_SERVER="+s.url, "MUSTER_TOKEN=", "KUBECONFIG="+s.kubeconfig)
	return cmd
}
