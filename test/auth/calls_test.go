package auth

import (
	"context"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"

	v1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/test/harness/node"
)

type client = musterv1connect.ClusterServiceClient

func request(namespace, name string, pod map[string]any) *v1.LaunchClusterRequest {
	pod["containers"] = []any{map[string]any{"name": "main", "image": node.Image("busybox")}}
	template, err := structpb.NewStruct(map[string]any{"spec": pod})
	if err != nil {
		panic(err)
	}
	return &v1.LaunchClusterRequest{Namespace: namespace, Name: name, Spec: &v1.ClusterSpec{Groups: []*v1.Group{{Name: "w", Template: template}}}}
}

// parked is a cluster that stays INIT and costs the node nothing.
func parked(namespace, name string) *v1.LaunchClusterRequest {
	return request(namespace, name, map[string]any{"nodeSelector": map[string]any{"example.com/absent": "true"}})
}

// methods calls each method about one cluster, keyed by the verb on pods that it needs.
func methods(namespace, name string) map[string]func(context.Context, client) error {
	return map[string]func(context.Context, client) error{
		"create": func(ctx context.Context, c client) error {
			return errorOf(c.LaunchCluster(ctx, parked(namespace, name)))
		},
		"delete": func(ctx context.Context, c client) error {
			return errorOf(c.TerminateCluster(ctx, &v1.TerminateClusterRequest{Namespace: namespace, Name: name}))
		},
		"get": func(ctx context.Context, c client) error {
			return errorOf(c.GetCluster(ctx, &v1.GetClusterRequest{Namespace: namespace, Name: name}))
		},
		"list": func(ctx context.Context, c client) error {
			return errorOf(c.ListClusters(ctx, &v1.ListClustersRequest{Namespace: namespace}))
		},
		"watch": func(ctx context.Context, c client) error {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			stream, err := c.WatchClusters(ctx, &v1.WatchClustersRequest{Namespace: namespace, Name: name, Notices: true})
			if err != nil {
				return err
			}
			stream.Receive()
			return stream.Err()
		},
	}
}

func errorOf[T any](_ T, err error) error { return err }

func assertCode(t assert.TestingT, want connect.Code, err error, about ...any) {
	if assert.Error(t, err, about...) {
		assert.Equal(t, want.String(), connect.CodeOf(err).String(), "%v: %v", about, err)
	}
}

type stream struct {
	*connect.ServerStreamForClient[v1.WatchClustersResponse]
	t *testing.T
}

func watch(t *testing.T, c client, namespace string) stream {
	opened, err := c.WatchClusters(t.Context(), &v1.WatchClustersRequest{Namespace: namespace})
	require.NoError(t, err)
	return stream{opened, t}
}

// until returns the statuses up to the first of a name.
func (s stream) until(name string) (seen []*v1.Cluster) {
	s.t.Helper()
	for s.Receive() {
		if seen = append(seen, s.Msg().GetCluster()); s.Msg().GetCluster().GetName() == name {
			return seen
		}
	}
	require.FailNow(s.t, "the watch ended", "before %s: %v", name, s.Err())
	return nil
}

// end returns the error that ends the stream, and the statuses before it.
func (s stream) end() (seen []*v1.Cluster, _ error) {
	for s.Receive() {
		seen = append(seen, s.Msg().GetCluster())
	}
	return seen, s.Err()
}

func names(clusters []*v1.Cluster) (all []string) {
	for _, cluster := range clusters {
		all = append(all, cluster.GetName())
	}
	return all
}
