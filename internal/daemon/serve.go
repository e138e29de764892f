package daemon

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/podmuster/muster/internal/bus/embedded"
	"github.com/podmuster/muster/services/launcher"
	"github.com/podmuster/muster/services/statusd"
	"github.com/podmuster/muster/services/watcher"
)

type serveFlags struct {
	address, natsAddress, data string

	logging    logFlags
	profiling  profileFlags
	broker     natsFlags
	kubernetes kubeFlags
	launcher   launcherFlags
	statusd    statusdFlags
}

// Serve returns the command that runs all three services in one process.
func Serve() *cobra.Command {
	var f serveFlags
	command := &cobra.Command{
		Use: "serve", Short: "Run the launcher, the watcher and statusd, with an embedded NATS server", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.serve(command.Context()) },
	}
	flags := command.Flags()
	flags.StringVar(&f.address, "listen", apiAddress, "address of the API; without --auth, it must be loopback")
	flags.StringVar(&f.natsAddress, "nats-listen", "127.0.0.1:4222", "loopback address of the embedded NATS server")
	flags.StringVar(&f.data, "data", "", "folder for the event log (default: one for each Kubernetes cluster, in your config folder)")
	f.broker.register(flags, "", "use these NATS servers instead of an embedded one")
	f.kubernetes.register(flags)
	f.launcher.register(flags)
	f.statusd.register(flags)
	f.logging.register(flags)
	f.profiling.register(flags)
	command.MarkFlagsMutuallyExclusive("nats", "nats-listen")
	command.MarkFlagsMutuallyExclusive("nats", "data")
	return command
}

func (f *serveFlags) serve(ctx context.Context) error {
	tuneMemory()
	logger := f.logging.logger()
	if err := f.profiling.serve(ctx, logger); err != nil {
		return err
	}
	kubernetes, err := f.kubernetes.config()
	if err != nil {
		return err
	}
	listener, err := f.statusd.listen(f.address)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()

	var options []nats.Option
	if f.broker.url == "" {
		data, err := f.dataFolder(kubernetes.Host)
		if err != nil {
			return err
		}
		server, err := embedded.Start(data, f.natsAddress, logger.Named("nats"))
		if err != nil {
			return err
		}
		defer server.Stop()
		logger.Info("started NATS", zap.String("url", server.ClientURL()), zap.String("data", data))
		options = append(options, nats.InProcessServer(server))
	}
	conn, err := f.broker.connect("serve", logger, options...)
	if err != nil {
		return err
	}
	defer conn.Close()

	logger.Info("listening", zap.Stringer("address", listener.Addr()), zap.String("kubernetes", kubernetes.Host))
	env := f.broker.env(conn, logger, launcher.Name, watcher.Name, statusd.Name)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return f.launcher.run(ctx, env, kubernetes) })
	group.Go(func() error {
		return watcher.Run(ctx, watcher.Config{Env: env, Kubernetes: kubernetes, Namespaces: f.launcher.namespaces})
	})
	group.Go(func() error { return f.statusd.run(ctx, env, listener, &f.kubernetes) })
	return group.Wait()
}

// dataFolder differs by API server: read against another Kubernetes, a log would find all its pods lost.
func (f *serveFlags) dataFolder(apiServer string) (string, error) {
	if f.data != "" {
		return f.data, nil
	}
	config, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("give --data: %w", err)
	}
	digest := sha256.Sum256([]byte(apiServer))
	return filepath.Join(config, "muster", fmt.Sprintf("%x", digest[:6])), nil
}
