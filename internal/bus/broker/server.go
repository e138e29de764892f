// Package broker holds what the Helm chart needs to run NATS: the server, its passwords, and the
// copies of the streams that subscribers read.
package broker

import (
	"context"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/podmuster/muster/internal/bus/embedded"
)

// Server returns the command that runs a NATS server.
func Server() *cobra.Command {
	return &cobra.Command{
		Use: "nats FILE", Short: "Run a NATS server with this configuration", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			options, err := server.ProcessConfigFile(args[0])
			if err != nil {
				return err
			}
			options.NoSigs = true
			nats, err := server.NewServer(options)
			if err != nil {
				return err
			}
			nats.ConfigureLogger()
			nats.Start()
			defer context.AfterFunc(command.Context(), nats.Shutdown)()
			go wait.Until(func() { admitWriteError(nats) }, time.Second, command.Context().Done())
			nats.WaitForShutdown()
			return nil
		},
	}
}

// admitWriteError turns JetStream off, which is all that the liveness probe can see. NATS does so itself
// after only some of the writes that a full disk refuses.
func admitWriteError(nats *server.Server) {
	if nats.JetStreamEnabled() && embedded.HasWriteError(nats) {
		nats.Errorf("A stream cannot write, so JetStream is off until a restart")
		if err := nats.ShutdownJetStream(); err != nil {
			nats.Errorf("Cannot turn JetStream off: %v", err)
		}
	}
}
