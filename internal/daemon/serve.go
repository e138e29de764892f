package daemon

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podmuster/muster/services"
	"github.com/podmuster/muster/services/launcher"
	"github.com/podmuster/muster/services/statusd"
	"github.com/podmuster/muster/services/watcher"
)

// serveFleetBytes is lower than a launcher's own default, because this process holds the fleet three times.
const serveFleetBytes = launcher.DefaultMaxFleetBytes / 2

// Serve returns the command that runs all three services in one process.
func Serve() *cobra.Command {
	var launching launcherFlags
	var serving statusdFlags
	p := process{bind: serving.listen}
	command := p.service("serve", "Run the launcher, the watcher and statusd, with an embedded NATS server", apiAddress, nil)
	command.RunE = func(command *cobra.Command, _ []string) error {
		kubernetes, err := p.kubernetes.config()
		if err == nil && p.broker.url == "" && p.broker.data == "" {
			p.broker.data, err = dataFolder(kubernetes.Host)
		}
		if err != nil {
			return err
		}
		return p.run(command.Context(), "serve", func(ctx context.Context, env services.Env, listener net.Listener) error {
			env.Logger.Info("using Kubernetes", zap.String("kubernetes", kubernetes.Host))
			group, ctx := errgroup.WithContext(ctx)
			group.Go(func() error { return launching.run(ctx, env, kubernetes) })
			group.Go(func() error { return launching.watcher.run(ctx, env, kubernetes) })
			group.Go(func() error { return serving.run(ctx, env, listener, &p.kubernetes) })
			return group.Wait()
		}, launcher.Name, watcher.Name, statusd.Name)
	}
	flags := command.Flags()
	flags.Lookup("listen").Usage = "address of the API; without --auth, it must be loopback"
	external := flags.Lookup("nats")
	p.broker.url, external.DefValue, external.Usage = "", "", "use these NATS servers instead of an embedded one"
	flags.StringVar(&p.broker.embeddedAddress, "nats-listen", "127.0.0.1:4222", "loopback address of the embedded NATS server")
	flags.StringVar(&p.broker.data, "data", "", "folder for the event log (default: one for each Kubernetes cluster, in your config folder)")
	launching.register(flags)
	launching.fleetBytes.Quantity = *resource.NewQuantity(serveFleetBytes, resource.BinarySI)
	flags.Lookup("max-fleet-bytes").DefValue = launching.fleetBytes.String()
	serving.register(flags)
	command.MarkFlagsMutuallyExclusive("nats", "nats-listen")
	command.MarkFlagsMutuallyExclusive("nats", "data")
	return command
}

// dataFolder differs by API server: read against another Kubernetes, a log would find all its pods lost.
func dataFolder(apiServer string) (string, error) {
	config, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("give --data: %w", err)
	}
	digest := sha256.Sum256([]byte(apiServer))
	return filepath.Join(config, "muster", fmt.Sprintf("%x", digest[:6])), nil
}
