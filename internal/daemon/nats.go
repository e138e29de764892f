package daemon

import (
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"
	"go.uber.org/zap"
)

type natsFlags struct {
	url string
}

func (f *natsFlags) register(flags *pflag.FlagSet, defaultURL, usage string) {
	flags.StringVar(&f.url, "nats", defaultURL, usage)
}

// connect keeps trying in the background, so that the servers can start in any order.
func (f *natsFlags) connect(name string, logger *zap.Logger, extra ...nats.Option) (*nats.Conn, error) {
	logger = logger.Named("nats")
	conn, err := nats.Connect(f.url, append([]nats.Option{
		nats.Name("muster-" + name),
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(500 * time.Millisecond),
		// A write that waited in a buffer would land after its caller was told that it failed.
		nats.ReconnectBufSize(-1),
		// A server that hangs is left after two pings.
		nats.PingInterval(3 * time.Second),
		nats.ReconnectHandler(func(*nats.Conn) { logger.Info("connected") }),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				logger.Warn("disconnected", zap.Error(err))
			}
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { logger.Warn("error", zap.Error(err)) }),
	}, extra...)...)
	if err != nil {
		return nil, fmt.Errorf("--nats: %w", err)
	}
	return conn, nil
}
