package kube

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

// client-go's own limit, 5 requests a second, would take minutes over a large gang.
const (
	DefaultQPS   = 500
	DefaultBurst = 2000
)

// callTimeout is longer than the slowest admission webhook may be.
const callTimeout = 35 * time.Second

// Client has a typed, a dynamic and a metadata client, which share their connections and their rate limit.
type Client struct {
	kubernetes.Interface
	Dynamic  dynamic.Interface
	Metadata metadata.Interface
}

// NewClient returns a client that names the service to the API server.
func NewClient(config *rest.Config, service string) (*Client, error) {
	if config == nil {
		return nil, errors.New("no Kubernetes configuration was given")
	}
	config = rest.CopyConfig(config)
	config.UserAgent = "muster-" + service
	if config.RateLimiter == nil && config.QPS >= 0 {
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(cmp.Or(config.QPS, DefaultQPS), cmp.Or(config.Burst, DefaultBurst))
	}
	connections, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	client := &Client{}
	if client.Interface, err = kubernetes.NewForConfigAndClient(config, connections); err != nil {
		return nil, err
	}
	if client.Metadata, err = metadata.NewForConfigAndClient(config, connections); err != nil {
		return nil, err
	}
	client.Dynamic, err = dynamic.NewForConfigAndClient(config, connections)
	return client, err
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
