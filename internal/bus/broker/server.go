// Package broker holds what the Helm chart needs to run NATS: the server, its passwords, and the
// copies of the streams that subscribers read.
package broker

import (
	"context"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/spf13/cobra"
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
			nats.WaitForShutdown()
			return nil
		},
	}
}
