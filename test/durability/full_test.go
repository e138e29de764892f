package durability

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/bus/intake"
	"github.com/podmuster/muster/services"
	"github.com/podmuster/muster/services/launcher"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/node"
)

// request launches one pod, with a script of the given size.
func request(namespace, name string, scriptBytes int) *v1.LaunchClusterRequest {
	template, err := structpb.NewStruct(map[string]any{"spec": map[string]any{
		"terminationGracePeriodSeconds": 1,
		"containers":                    []any{map[string]any{"name": "main", "image": node.Image("busybox")}},
	}})
	if err != nil {
		panic(err)
	}
	group := &v1.Group{Name: "w", Template: template, Run: strings.Repeat("#", scriptBytes)}
	return &v1.LaunchClusterRequest{Namespace: namespace, Name: name, Spec: &v1.ClusterSpec{Groups: []*v1.Group{group}}}
}

func TestAFillingLogRefusesLaunchesButNotStops(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.maxLogBytes = 1 << 20
	w.launcher(noKubernetes, 0)
	// With no statusd, nothing trims the log.
	desk := intake.Client{Conn: w.connect()}
	var err error
	var launched int
	for ; err == nil; launched++ {
		require.Less(t, launched, 10)
		_, err = desk.Launch(t.Context(), request("ml", fmt.Sprint("c", launched), 100<<10), "")
	}
	var failure *intake.Failure
	require.ErrorAs(t, err, &failure)
	assert.Equal(t, connect.CodeResourceExhausted, failure.Code)
	assert.ErrorContains(t, err, "% full")

	stopped, err := desk.Terminate(t.Context(), &v1.TerminateClusterRequest{Namespace: "ml", Name: "c0"})
	require.NoError(t, err)
	assert.Equal(t, v1.State_STATE_TERMINATING, stopped.GetState())

	r := w.statusd(never)
	harness.Eventually(t, func(c *assert.CollectT) {
		_, err := r.LaunchCluster(t.Context(), request("ml", "later", 100<<10))
		assert.NoError(c, err)
	})
	assert.Len(t, r.list(0).GetClusters(), launched)
}

func TestAFullDiskLosesNothing(t *testing.T) {
	t.Parallel()
	data, fill := smallDisk(t)
	w := worldIn(t, data)
	w.launcher(noKubernetes, 0)
	r := w.statusd(often)
	var acknowledged []string
	launch := func() error {
		name := fmt.Sprint("c", len(acknowledged))
		_, err := r.LaunchCluster(t.Context(), request("ml", name, 50<<10))
		if err == nil {
			acknowledged = append(acknowledged, name)
		}
		return err
	}
	for range 3 {
		require.NoError(t, launch())
	}

	free := fill()
	err := launch()
	for ; err == nil; err = launch() {
		require.Less(t, len(acknowledged), 20)
	}
	assert.Equal(t, connect.CodeUnavailable, connect.CodeOf(err), "%v", err)
	assert.Len(t, r.list(0).GetClusters(), len(acknowledged), "reads go on")

	free()
	harness.Eventually(t, func(c *assert.CollectT) { assert.NoError(c, launch()) })
	var stored []string
	for _, status := range w.statusd(never).list(0).GetClusters() {
		stored = append(stored, status.GetName())
	}
	assert.ElementsMatch(t, acknowledged, stored)
}

func TestANamespaceAndTheFleetHoldOnlySoMuch(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.start(launcher.Name, func(ctx context.Context, env services.Env) error {
		return launcher.Run(ctx, launcher.Config{Env: env, Kubernetes: noKubernetes, MaxNamespaceBytes: 200 << 10, MaxFleetBytes: 300 << 10})
	}).awaitMetric(t, `muster_projection_confirmed_timestamp_seconds\S+ 1.*`)
	r := w.statusd(never)
	launch := func(namespace, name string) error {
		_, err := r.LaunchCluster(t.Context(), request(namespace, name, 100<<10))
		return err
	}
	require.NoError(t, errors.Join(launch("ml", "a"), launch("ml", "b")))
	assert.ErrorContains(t, launch("ml", "c"), "resource_exhausted: namespace ml holds as many clusters as it may")
	assert.NoError(t, launch("ml", "a"), "a retry is answered")
	require.NoError(t, launch("other", "a"))
	assert.ErrorContains(t, launch("other", "b"), "--max-fleet-bytes")
}

func TestReleasedClustersCountAndTheOldOnesMakeWay(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.author()
	for _, each := range []struct {
		name string
		ago  time.Duration
	}{{"oldest", 2 * time.Hour}, {"old", time.Hour}, {"recent", time.Minute}} {
		a.launch(each.name, map[string]string{"note": strings.Repeat("x", 30<<10)})
		a.write(each.name, &v1.Event{Kind: &v1.Event_Terminate{Terminate: &v1.Terminate{}}})
		a.write(each.name, &v1.Event{Kind: &v1.Event_Released{Released: &v1.Released{}}, Time: timestamppb.New(time.Now().Add(-each.ago))})
	}
	w.start(launcher.Name, func(ctx context.Context, env services.Env) error {
		return launcher.Run(ctx, launcher.Config{Env: env, Kubernetes: noKubernetes, MaxNamespaceBytes: 90 << 10})
	}).awaitMetric(t, `muster_projection_confirmed_timestamp_seconds\S+ 1.*`)
	r := w.statusd(never)
	for _, step := range []struct{ launch, left string }{{"a", "a old recent"}, {"b", "a b recent"}} {
		_, err := r.LaunchCluster(t.Context(), request("ml", step.launch, 30<<10))
		require.NoError(t, err)
		var left []string
		for _, status := range r.list(0).GetClusters() {
			left = append(left, status.GetName())
		}
		assert.Equal(t, step.left, strings.Join(left, " "))
	}
	_, err := r.LaunchCluster(t.Context(), request("ml", "c", 0))
	assert.Equal(t, connect.CodeResourceExhausted, connect.CodeOf(err), "%v", err)
}
