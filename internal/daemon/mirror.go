package daemon

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/podmuster/muster/internal/bus/broker"
	"github.com/podmuster/muster/internal/bus/streams"
	"github.com/podmuster/muster/services"
)

const (
	mirrorName = "mirror"
	tendEvery  = 2 * time.Second
)

// Mirror returns the command that keeps the subscribers' copies of the streams.
func Mirror() *cobra.Command {
	var address string
	var logging logFlags
	var account natsFlags
	command := &cobra.Command{
		Use: mirrorName, Short: "Keep copies of the statuses and transitions in the subscribers' NATS account", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			logger := logging.logger()
			conn, err := account.connect(mirrorName, logger, nats.CustomInboxPrefix(broker.MirrorInbox))
			if err != nil {
				return err
			}
			defer conn.Close()
			listener, err := listen(address, false)
			if err != nil {
				return err
			}
			return monitored(tendMirrors)(command.Context(), account.env(conn, logger, mirrorName), listener)
		},
	}
	command.Flags().StringVar(&address, "listen", "127.0.0.1:7423", "address to serve on")
	account.register(command.Flags(), defaultNATS, natsUsage)
	logging.register(command.Flags())
	return command
}

func tendMirrors(ctx context.Context, env services.Env) error {
	client, err := streams.New(env.NATS, env.Replicas)
	if err != nil {
		return err
	}
	mirrors, err := broker.NewMirrors(client)
	if err != nil {
		return err
	}
	for failing := false; ; {
		err := mirrors.Tend(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			env.Logger.Warn("cannot tend the mirrors; trying again", zap.Error(err))
		}
		failing = err != nil
		env.Monitor.SetReadiness(mirrorName, func() error { return err })
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(tendEvery):
		}
	}
}
