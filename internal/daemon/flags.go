package daemon

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/go-logr/zapr"
	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"
	"google.golang.org/protobuf/types/known/durationpb"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/kube"
	"github.com/podmuster/muster/internal/kubeconfig"
	"github.com/podmuster/muster/internal/spec"
)

type logFlags struct {
	level zapcore.Level
}

func (f *logFlags) register(flags *pflag.FlagSet) {
	flags.TextVar(&f.level, "log-level", zapcore.InfoLevel, "debug, info, warn or error")
}

// logger writes lines for people to a terminal, and JSON to anything else. client-go logs through it too.
func (f *logFlags) logger() *zap.Logger {
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime = zapcore.ISO8601TimeEncoder
	encoder := zapcore.NewJSONEncoder(config)
	if term.IsTerminal(int(os.Stderr.Fd())) {
		encoder = zapcore.NewConsoleEncoder(config)
	}
	logger := zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), f.level))
	klog.SetLogger(zapr.NewLogger(logger.Named("kubernetes")))
	return logger
}

type kubeFlags struct {
	file, context string
	qps           float32
	burst         int
}

func (f *kubeFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.file, "kubeconfig", "", "kubeconfig file (default: as for kubectl)")
	flags.StringVar(&f.context, "context", "", "kubeconfig context")
	flags.Float32Var(&f.qps, "kube-qps", kube.DefaultQPS, "most requests a second to the API server")
	flags.IntVar(&f.burst, "kube-burst", kube.DefaultBurst, "most requests in a burst above --kube-qps")
}

func (f *kubeFlags) config() (*rest.Config, error) {
	if f.qps <= 0 || f.burst <= 0 {
		return nil, errors.New("--kube-qps and --kube-burst must be above 0")
	}
	config, err := kubeconfig.REST(f.file, f.context)
	if err != nil {
		return nil, err
	}
	config.QPS, config.Burst = f.qps, f.burst
	return config, nil
}

// timeoutFlags are the operator's defaults for a spec's timeouts.
type timeoutFlags struct {
	timeouts *musterv1.Timeouts
}

func (f *timeoutFlags) register(flags *pflag.FlagSet) {
	f.timeouts = spec.DefaultTimeouts()
	add := func(name string, value *durationpb.Duration) {
		flags.Var(timeoutValue{value}, "timeout-"+name, fmt.Sprintf("default for spec.timeouts.%s; 0s is no limit", name))
	}
	add("blocked", f.timeouts.Blocked)
	add("transient", f.timeouts.Transient)
	add("schedule", f.timeouts.Schedule)
	add("pull", f.timeouts.Pull)
	add("init", f.timeouts.Init)
	add("setup", f.timeouts.Setup)
}

func (f *timeoutFlags) message() *musterv1.Timeouts { return f.timeouts }

type timeoutValue struct {
	duration *durationpb.Duration
}

func (v timeoutValue) String() string { return v.duration.AsDuration().String() }
func (timeoutValue) Type() string     { return "duration" }

func (v timeoutValue) Set(text string) error {
	parsed, err := time.ParseDuration(text)
	if err != nil {
		return err
	}
	if parsed < 0 || parsed > spec.MaxTimeout {
		return fmt.Errorf("must be between 0s and %s", spec.MaxTimeout)
	}
	value := durationpb.New(parsed)
	v.duration.Seconds, v.duration.Nanos = value.Seconds, value.Nanos
	return nil
}
