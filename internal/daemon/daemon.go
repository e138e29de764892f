// Package daemon holds the command lines of the servers: launcher, watcher, statusd and `muster serve`.
package daemon

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/podmuster/muster/internal/daemon/httpserver"
	"github.com/podmuster/muster/services"
	"github.com/podmuster/muster/services/launcher"
	"github.com/podmuster/muster/services/statusd"
	"github.com/podmuster/muster/services/watcher"
)

// apiAddress is where the command line looks for the API by default.
const apiAddress = "127.0.0.1:7420"

// Context ends at the first SIGINT or SIGTERM. A second one ends the process.
func Context() context.Context {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx
}

// Main runs a server's command and exits.
func Main(command *cobra.Command) {
	command.SilenceUsage = true
	if command.ExecuteContext(Context()) != nil {
		os.Exit(1)
	}
}

// Launcher returns the command of the launcher.
func Launcher() *cobra.Command {
	var kubernetes kubeFlags
	var options launcherFlags
	command := standalone(launcher.Name, "Create and release the pods of Muster's clusters", "127.0.0.1:7421",
		monitored(func(ctx context.Context, env services.Env) error {
			config, err := kubernetes.config()
			if err != nil {
				return err
			}
			return options.run(ctx, env, config)
		}))
	kubernetes.register(command.Flags())
	options.register(command.Flags())
	return command
}

// Watcher returns the command of the watcher.
func Watcher() *cobra.Command {
	var kubernetes kubeFlags
	var scope scopeFlags
	command := standalone(watcher.Name, "Classify the pods of Muster's clusters into events", "127.0.0.1:7422",
		monitored(func(ctx context.Context, env services.Env) error {
			config, err := kubernetes.config()
			if err != nil {
				return err
			}
			return watcher.Run(ctx, watcher.Config{Env: env, Kubernetes: config, Namespaces: scope.namespaces})
		}))
	scope.register(command.Flags())
	kubernetes.register(command.Flags())
	return command
}

// Statusd returns the command of statusd.
func Statusd() *cobra.Command {
	var kubernetes kubeFlags
	var options statusdFlags
	command := standaloneOn(statusd.Name, "Serve the status of Muster's clusters", apiAddress, options.listen,
		func(ctx context.Context, env services.Env, listener net.Listener) error {
			return options.run(ctx, env, listener, &kubernetes)
		})
	kubernetes.register(command.Flags())
	options.register(command.Flags())
	return command
}

type server func(context.Context, services.Env, net.Listener) error

// standalone returns the command of a program that runs one service.
func standalone(name, short, address string, run server) *cobra.Command {
	return standaloneOn(name, short, address, listenAnywhere, run)
}

// standaloneOn is standalone for a service with rules about its address.
func standaloneOn(name, short, address string, bind func(address string) (net.Listener, error), run server) *cobra.Command {
	var logging logFlags
	var broker natsFlags
	var profiling profileFlags
	command := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			tuneMemory()
			logger := logging.logger()
			if err := profiling.serve(command.Context(), logger); err != nil {
				return err
			}
			listener, err := bind(address)
			if err != nil {
				return err
			}
			defer func() { _ = listener.Close() }()
			conn, err := broker.connect(name, logger)
			if err != nil {
				return err
			}
			defer conn.Close()
			logger.Info("listening", zap.Stringer("address", listener.Addr()))
			return run(command.Context(), broker.env(conn, logger, name), listener)
		},
	}
	command.Flags().StringVar(&address, "listen", address, "address to serve on")
	broker.register(command.Flags(), defaultNATS, natsUsage)
	logging.register(command.Flags())
	profiling.register(command.Flags())
	return command
}

// monitored serves the monitor's endpoints beside a service that has no API.
func monitored(run func(context.Context, services.Env) error) server {
	return func(ctx context.Context, env services.Env, listener net.Listener) error {
		mux := http.NewServeMux()
		env.Monitor.Mount(mux)
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return httpserver.Serve(ctx, listener, mux, env.Logger) })
		group.Go(func() error { return run(ctx, env) })
		return group.Wait()
	}
}

func listenAnywhere(address string) (net.Listener, error) { return listen(address, false) }

// listen checks an address that must be loopback before it binds it.
func listen(address string, loopbackOnly bool) (net.Listener, error) {
	tcp, err := net.ResolveTCPAddr("tcp", address)
	if err == nil && loopbackOnly {
		err = httpserver.RequireLoopback(tcp)
	}
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	listener, err := net.ListenTCP("tcp", tcp)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	return listener, nil
}
