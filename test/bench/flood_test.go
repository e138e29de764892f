package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/structpb"

	v1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/node"
)

// flood is a run of large, valid launches whose pods fit no node.
type flood struct {
	name                 string
	launches, namespaces int
	scriptBytes          int
	// variables cost far more decoded than as text.
	variables int
	down      bool
}

// BenchmarkFlood reports the peak memory of a "muster serve" with the default limits.
func BenchmarkFlood(b *testing.B) {
	for _, f := range []flood{
		{name: "one-namespace", launches: 1000, namespaces: 1, scriptBytes: 120_000},
		{name: "many-namespaces", launches: 1000, namespaces: 20, scriptBytes: 120_000},
		{name: "variables", launches: 1000, namespaces: 20, scriptBytes: 90_000, variables: 2000},
		{name: "launch-and-down", launches: 1000, namespaces: 20, scriptBytes: 120_000, down: true},
		{name: "only-annotations", launches: 5000, namespaces: 20, down: true},
	} {
		b.Run(f.name, f.run)
	}
}

// spec differs for each launch, since equal ones share their memory.
func (f flood) spec(launch int) *v1.ClusterSpec {
	variables := []any{}
	for i := range f.variables {
		variables = append(variables, map[string]any{"name": fmt.Sprint("V", i), "value": "value"})
	}
	script := fmt.Sprint(strings.Repeat("#", f.scriptBytes), launch)
	return &v1.ClusterSpec{Groups: []*v1.Group{{Name: "w", Setup: script, Run: script, Template: must(structpb.NewStruct(map[string]any{"spec": map[string]any{
		"schedulerName": "nobody", "containers": []any{map[string]any{"name": "main", "image": node.Image("busybox"), "env": variables}},
	}}))}}}
}

func (f flood) run(b *testing.B) {
	address, profileAddress := harness.FreeAddress(b), harness.FreeAddress(b)
	var namespaces []string
	for range f.namespaces {
		namespaces = append(namespaces, node.Namespace(b))
	}
	server := &process{url: "http://" + address, Process: harness.Start(b, exec.Command(harness.Program(b, "cmd/muster"), "serve", "--log-level", "warn", "--snapshot-interval", "10s",
		"--kubeconfig", node.Kubeconfig(b), "--data", b.TempDir(), "--listen", address, "--nats-listen", harness.FreeAddress(b), "--profile-listen", profileAddress))}
	require.NoError(b, server.AwaitReady(address))
	if *profiles != "" {
		(&stack{bench: &bench{TB: b, name: f.name}}).profile(server, "serve", "http://"+profileAddress)
	}

	client, annotations := server.client(), map[string]string{"note": strings.Repeat("x", 32_000)}
	var accepted, refused atomic.Int64
	var callers errgroup.Group
	callers.SetLimit(callsAtOnce)
	for i := range int(float64(f.launches) * *scale) {
		callers.Go(func() error {
			namespace, name := namespaces[i%len(namespaces)], fmt.Sprint("c", i)
			_, err := client.LaunchCluster(b.Context(), &v1.LaunchClusterRequest{Namespace: namespace, Name: name, Spec: f.spec(i), Annotations: annotations})
			if connect.CodeOf(err) == connect.CodeResourceExhausted {
				refused.Add(1)
				return nil
			}
			if accepted.Add(1); err == nil && f.down {
				_, err = client.TerminateCluster(b.Context(), &v1.TerminateClusterRequest{Namespace: namespace, Name: name})
			}
			return err
		})
	}
	err := callers.Wait()
	// A snapshot is the largest thing that follows.
	reached := server.metric("muster_projection_revision")
	harness.Eventually(b, func(c *assert.CollectT) { assert.GreaterOrEqual(c, server.metric("muster_snapshot_revision"), reached) })
	b.ReportMetric(float64(accepted.Load()), "accepted")
	b.ReportMetric(float64(refused.Load()), "refused")
	b.ReportMetric(float64(server.peakMemory()), "peak-MiB")
	require.NoError(b, err, "at %d MiB", server.peakMemory())
}
