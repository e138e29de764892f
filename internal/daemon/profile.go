package daemon

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"

	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/podmuster/muster/internal/daemon/httpserver"
)

type profileFlags struct {
	address string
}

func (f *profileFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.address, "profile-listen", "", "loopback `address` to serve Go's profiles on, under /debug/pprof/")
}

// serve goes on in the background. It leaves out the command line, which may hold a password.
func (f *profileFlags) serve(ctx context.Context, logger *zap.Logger) error {
	if f.address == "" {
		return nil
	}
	address, err := net.ResolveTCPAddr("tcp", f.address)
	if err != nil || httpserver.RequireLoopback(address) != nil {
		return fmt.Errorf("--profile-listen: %q is not a loopback address such as 127.0.0.1:6060", f.address)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return fmt.Errorf("--profile-listen: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	go func() {
		if err := httpserver.Serve(ctx, listener, mux, logger); err != nil {
			logger.Warn("cannot serve profiles", zap.Error(err))
		}
	}()
	return nil
}
