package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

const (
	initial     = musterv1.State_STATE_INIT
	up          = musterv1.State_STATE_UP
	degraded    = musterv1.State_STATE_DEGRADED
	succeeded   = musterv1.State_STATE_SUCCEEDED
	failed      = musterv1.State_STATE_FAILED
	terminating = musterv1.State_STATE_TERMINATING
	terminated  = musterv1.State_STATE_TERMINATED
)

// cluster records every status of one launch, so that a test can also say what never happened.
type cluster struct {
	*user
	name, uid string

	mu       sync.Mutex
	statuses []*musterv1.Cluster
	// position is the index of the status that the last wait returned.
	position int
}

func (u *user) launch(name, fields string, groups ...group) *cluster {
	u.t.Helper()
	return u.submit(u.request(name, fields, groups...))
}

func (u *user) submit(request *musterv1.LaunchClusterRequest) *cluster {
	u.t.Helper()
	response, err := u.rpc.LaunchCluster(u.t.Context(), request)
	require.NoError(u.t, err)
	return u.follow(response.GetCluster())
}

func (u *user) get(name string) *musterv1.Cluster {
	u.t.Helper()
	response, err := u.rpc.GetCluster(u.t.Context(), &musterv1.GetClusterRequest{Namespace: u.namespace, Name: name})
	require.NoError(u.t, err)
	return response.GetCluster()
}

func (u *user) follow(status *musterv1.Cluster) *cluster {
	c := &cluster{user: u, name: status.GetName(), uid: status.GetUid(), statuses: []*musterv1.Cluster{status}}
	var watching sync.WaitGroup
	watching.Go(func() { c.watch(u.t.Context()) })
	u.t.Cleanup(func() {
		watching.Wait()
		if u.t.Failed() {
			u.t.Logf("the statuses of %s:\n%s", c.name, c.story())
		}
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		// This only spares the server some work. It may be stopped, and the name may be another's by now.
		_, _ = u.rpc.TerminateCluster(ctx, &musterv1.TerminateClusterRequest{Namespace: u.namespace, Name: c.name, Uid: c.uid})
	})
	return c
}

// watch resumes after an error, since some tests restart their server.
func (c *cluster) watch(ctx context.Context) {
	for revision := c.history()[0].GetRevision(); ctx.Err() == nil; time.Sleep(tick / 4) {
		stream, err := c.rpc.WatchClusters(ctx, &musterv1.WatchClustersRequest{Namespace: c.namespace, Name: c.name, AfterRevision: revision})
		if err != nil {
			continue
		}
		for stream.Receive() {
			if status := stream.Msg().GetCluster(); status.GetUid() == c.uid {
				assert.Greater(c.t, status.GetRevision(), revision, "revisions rise along a watch")
				revision = status.GetRevision()
				c.mu.Lock()
				c.statuses = append(c.statuses, status)
				c.mu.Unlock()
			}
		}
		_ = stream.Close()
	}
}

func (c *cluster) history() []*musterv1.Cluster {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.statuses)
}

// states leaves out repeats.
func (c *cluster) states() []musterv1.State {
	var states []musterv1.State
	for _, status := range c.history() {
		states = append(states, status.GetState())
	}
	return slices.Compact(states)
}

func (c *cluster) story() string {
	var story strings.Builder
	for _, s := range c.history() {
		fmt.Fprintf(&story, "%d %s %s current=%d ready=%d %v\n", s.GetRevision(), s.GetState(), s.GetStage(), s.GetCurrent(), s.GetReady(), s.GetDiagnosis())
	}
	return story.String()
}

// until returns the first status that matches, starting from the one that it returned last.
func (c *cluster) until(what string, matches func(*musterv1.Cluster) bool) *musterv1.Cluster {
	c.t.Helper()
	for began := time.Now(); time.Since(began) < patience; time.Sleep(tick / 4) {
		statuses := c.history()
		if i := slices.IndexFunc(statuses[c.position:], matches); i >= 0 {
			c.position += i
			return statuses[c.position]
		}
		// A failure that no wait has asked for need not take minutes to report.
		if statuses[len(statuses)-1].GetState() == failed && statuses[c.position].GetState() != failed {
			break
		}
	}
	require.FailNow(c.t, c.name+" never reached "+what)
	return nil
}

func (c *cluster) await(state musterv1.State) *musterv1.Cluster {
	c.t.Helper()
	return c.until(state.String(), func(s *musterv1.Cluster) bool { return s.GetState() == state })
}

func (c *cluster) awaitStage(stage musterv1.Stage) *musterv1.Cluster {
	c.t.Helper()
	return c.until(stage.String(), func(s *musterv1.Cluster) bool { return s.GetStage() == stage })
}

func (c *cluster) awaitCause(cause musterv1.Cause) *musterv1.Cluster {
	c.t.Helper()
	return c.until(cause.String(), func(s *musterv1.Cluster) bool { return s.GetDiagnosis().GetCause() == cause })
}

// awaitFailure requires a failure that is explained and released, and whose evidence outlives the release.
func (c *cluster) awaitFailure(cause musterv1.Cause) *musterv1.Diagnosis {
	c.t.Helper()
	status := c.await(failed)
	diagnosis := status.GetDiagnosis()
	require.Equal(c.t, cause.String(), diagnosis.GetCause().String())
	assert.NotEmpty(c.t, diagnosis.GetMessage())
	assert.NotEmpty(c.t, diagnosis.GetHint())
	assert.Nil(c.t, diagnosis.GetGiveUpTime())
	assert.NotNil(c.t, status.GetEndTime())
	assert.Equal(c.t, "False", condition(status, "Ready").GetStatus())

	c.awaitRelease()
	released := c.until("no pods", func(s *musterv1.Cluster) bool { return s.GetCurrent() == 0 })
	assert.Equal(c.t, failed, released.GetState())
	assertSame(c.t, diagnosis, c.get(c.name).GetDiagnosis())
	return diagnosis
}

func (c *cluster) own() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: "podmuster.io/cluster-uid=" + c.uid}
}

func (c *cluster) ownPods() []corev1.Pod {
	c.t.Helper()
	list, err := c.pods().List(c.t.Context(), c.own())
	require.NoError(c.t, err)
	return list.Items
}

func (c *cluster) awaitRelease() {
	c.t.Helper()
	eventually(c.t, func(collect *assert.CollectT) {
		pods, err := c.pods().List(c.t.Context(), c.own())
		require.NoError(collect, err)
		require.Empty(collect, names(pods.Items))
		services, err := c.services().List(c.t.Context(), c.own())
		require.NoError(collect, err)
		assert.Empty(collect, services.Items)
	})
}

// terminate requires TERMINATED to mean that no pod is left.
func (c *cluster) terminate() *musterv1.Cluster {
	c.t.Helper()
	response, err := c.rpc.TerminateCluster(c.t.Context(), &musterv1.TerminateClusterRequest{Namespace: c.namespace, Name: c.name, Uid: c.uid})
	require.NoError(c.t, err)
	assert.Contains(c.t, []musterv1.State{terminating, terminated}, response.GetCluster().GetState())
	status := c.await(terminated)
	assert.Empty(c.t, names(c.ownPods()))
	assert.Zero(c.t, status.GetCurrent())
	c.awaitRelease()
	return status
}

func names(pods []corev1.Pod) []string {
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return names
}

func condition(status *musterv1.Cluster, kind string) *musterv1.Condition {
	for _, condition := range status.GetConditions() {
		if condition.GetType() == kind {
			return condition
		}
	}
	return nil
}

// counts returns desired, current and ready.
func counts(status *musterv1.Cluster) []int32 {
	return []int32{status.GetDesired(), status.GetCurrent(), status.GetReady()}
}

func assertSame(t assert.TestingT, want, got proto.Message) {
	assert.JSONEq(t, protojson.Format(want), protojson.Format(got))
}
