package kube

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// client-go's own limit, 5 requests a second, would take minutes over a large gang.
const (
	DefaultQPS   = 500
	DefaultBurst = 2000
)

// callTimeout is longer than the slowest admission webhook may be.
const callTimeout = 35 * time.Second

// NewClient returns a client that names the service to the API server.
func NewClient(config *rest.Config, service string) (kubernetes.Interface, error) {
	if config == nil {
		return nil, errors.New("no Kubernetes configuration was given")
	}
	config = rest.CopyConfig(config)
	config.UserAgent = "muster-" + service
	if config.QPS == 0 {
		config.QPS, config.Burst = DefaultQPS, DefaultBurst
	}
	return kubernetes.NewForConfig(config)
}

// Call bounds one request. A timeout on the client as a whole would cut its watches too.
func Call[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return request(ctx)
}

// Do is Call for a request with no result.
func Do(ctx context.Context, request func(context.Context) error) error {
	_, err := Call(ctx, func(ctx context.Context) (struct{}, error) { return struct{}{}, request(ctx) })
	return err
}

// Pointers gives the items of a list the form that a Cache's have.
func Pointers[T any](items []T) []*T {
	pointers := make([]*T, len(items))
	for i := range items {
		pointers[i] = &items[i]
	}
	return pointers
}
