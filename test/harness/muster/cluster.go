package muster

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
	"github.com/podmuster/muster/test/harness"
)

const (
	Init        = musterv1.State_STATE_INIT
	Up          = musterv1.State_STATE_UP
	Degraded    = musterv1.State_STATE_DEGRADED
	Succeeded   = musterv1.State_STATE_SUCCEEDED
	Failed      = musterv1.State_STATE_FAILED
	Terminating = musterv1.State_STATE_TERMINATING
	Terminated  = musterv1.State_STATE_TERMINATED
)

// Cluster records every status of one launch, so that a test can also say what never happened.
type Cluster struct {
	*User
	Name, UID string

	mu       sync.Mutex
	statuses []*musterv1.Cluster
	// position is the index of the status that the last wait returned.
	position int
}

func (u *User) Launch(name, fields string, groups ...Group) *Cluster {
	u.T.Helper()
	return u.Submit(u.Request(name, fields, groups...))
}

func (u *User) Submit(request *musterv1.LaunchClusterRequest) *Cluster {
	u.T.Helper()
	response, err := u.RPC.LaunchCluster(u.T.Context(), request)
	require.NoError(u.T, err)
	return u.Follow(response.GetCluster())
}

func (u *User) Get(name string) *musterv1.Cluster {
	u.T.Helper()
	response, err := u.RPC.GetCluster(u.T.Context(), &musterv1.GetClusterRequest{Namespace: u.Namespace, Name: name})
	require.NoError(u.T, err)
	return response.GetCluster()
}

func (u *User) Follow(status *musterv1.Cluster) *Cluster {
	c := &Cluster{User: u, Name: status.GetName(), UID: status.GetUid(), statuses: []*musterv1.Cluster{status}}
	var watching sync.WaitGroup
	watching.Go(func() { c.watch(u.T.Context()) })
	u.T.Cleanup(func() {
		watching.Wait()
		if u.T.Failed() {
			u.T.Logf("the statuses of %s:\n%s", c.Name, c.story())
		}
		ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
		defer cancel()
		// This only spares the server some work. It may be stopped, and the name may be another's by now.
		_, _ = u.RPC.TerminateCluster(ctx, &musterv1.TerminateClusterRequest{Namespace: u.Namespace, Name: c.Name, Uid: c.UID})
	})
	return c
}

// watch resumes after an error, since some tests restart their server.
func (c *Cluster) watch(ctx context.Context) {
	for revision := c.History()[0].GetRevision(); ctx.Err() == nil; time.Sleep(harness.Tick) {
		stream, err := c.RPC.WatchClusters(ctx, &musterv1.WatchClustersRequest{Namespace: c.Namespace, Name: c.Name, AfterRevision: revision})
		if err != nil {
			continue
		}
		for stream.Receive() {
			if status := stream.Msg().GetCluster(); status.GetUid() == c.UID {
				assert.Greater(c.T, status.GetRevision(), revision, "revisions rise along a watch")
				revision = status.GetRevision()
				c.mu.Lock()
				c.statuses = append(c.statuses, status)
				c.mu.Unlock()
			}
		}
		_ = stream.Close()
	}
}

func (c *Cluster) History() []*musterv1.Cluster {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.statuses)
}

// States leaves out repeats.
func (c *Cluster) States() []musterv1.State {
	var states []musterv1.State
	for _, status := range c.History() {
		states = append(states, status.GetState())
	}
	return slices.Compact(states)
}

func (c *Cluster) story() string {
	var story strings.Builder
	for _, s := range c.History() {
		fmt.Fprintf(&story, "%d %s %s current=%d ready=%d %v\n", s.GetRevision(), s.GetState(), s.GetStage(), s.GetCurrent(), s.GetReady(), s.GetDiagnosis())
	}
	return story.String()
}

// Until returns the first status that matches, starting from the one that it returned last.
func (c *Cluster) Until(what string, matches func(*musterv1.Cluster) bool) *musterv1.Cluster {
	c.T.Helper()
	for began := time.Now(); time.Since(began) < harness.Patience; time.Sleep(harness.Tick) {
		statuses := c.History()
		if i := slices.IndexFunc(statuses[c.position:], matches); i >= 0 {
			c.position += i
			return statuses[c.position]
		}
		// A failure that no wait has asked for need not take minutes to report.
		if statuses[len(statuses)-1].GetState() == Failed && statuses[c.position].GetState() != Failed {
			break
		}
	}
	require.FailNow(c.T, c.Name+" never reached "+what)
	return nil
}

func (c *Cluster) Await(state musterv1.State) *musterv1.Cluster {
	c.T.Helper()
	return c.Until(state.String(), func(s *musterv1.Cluster) bool { return s.GetState() == state })
}

func (c *Cluster) AwaitStage(stage musterv1.Stage) *musterv1.Cluster {
	c.T.Helper()
	return c.Until(stage.String(), func(s *musterv1.Cluster) bool { return s.GetStage() == stage })
}

func (c *Cluster) AwaitCause(cause musterv1.Cause) *musterv1.Cluster {
	c.T.Helper()
	return c.Until(cause.String(), func(s *musterv1.Cluster) bool { return s.GetDiagnosis().GetCause() == cause })
}

// AwaitFailure requires a failure that is explained and released, and whose evidence outlives the release.
func (c *Cluster) AwaitFailure(cause musterv1.Cause) *musterv1.Diagnosis {
	c.T.Helper()
	status := c.Await(Failed)
	diagnosis := status.GetDiagnosis()
	require.Equal(c.T, cause.String(), diagnosis.GetCause().String())
	assert.NotEmpty(c.T, diagnosis.GetMessage())
	assert.NotEmpty(c.T, diagnosis.GetHint())
	assert.Nil(c.T, diagnosis.GetGiveUpTime())
	assert.NotNil(c.T, status.GetEndTime())
	assert.Equal(c.T, "False", Condition(status, "Ready").GetStatus())

	c.AwaitRelease()
	released := c.Until("no pods", func(s *musterv1.Cluster) bool { return s.GetCurrent() == 0 })
	assert.Equal(c.T, Failed, released.GetState())
	AssertSame(c.T, diagnosis, c.Get(c.Name).GetDiagnosis())
	return diagnosis
}

func (c *Cluster) own() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: "podmuster.io/cluster-uid=" + c.UID}
}

func (c *Cluster) OwnPods() []corev1.Pod {
	c.T.Helper()
	list, err := c.Pods().List(c.T.Context(), c.own())
	require.NoError(c.T, err)
	return list.Items
}

func (c *Cluster) AwaitRelease() {
	c.T.Helper()
	harness.Eventually(c.T, func(collect *assert.CollectT) {
		pods, err := c.Pods().List(c.T.Context(), c.own())
		require.NoError(collect, err)
		require.Empty(collect, Names(pods.Items))
		services, err := c.Services().List(c.T.Context(), c.own())
		require.NoError(collect, err)
		assert.Empty(collect, services.Items)
	})
}

// Terminate requires TERMINATED to mean that no pod is left.
func (c *Cluster) Terminate() *musterv1.Cluster {
	c.T.Helper()
	response, err := c.RPC.TerminateCluster(c.T.Context(), &musterv1.TerminateClusterRequest{Namespace: c.Namespace, Name: c.Name, Uid: c.UID})
	require.NoError(c.T, err)
	assert.Contains(c.T, []musterv1.State{Terminating, Terminated}, response.GetCluster().GetState())
	status := c.Await(Terminated)
	assert.Empty(c.T, Names(c.OwnPods()))
	assert.Zero(c.T, status.GetCurrent())
	c.AwaitRelease()
	return status
}

func Names(pods []corev1.Pod) []string {
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return names
}

func Condition(status *musterv1.Cluster, kind string) *musterv1.Condition {
	for _, condition := range status.GetConditions() {
		if condition.GetType() == kind {
			return condition
		}
	}
	return nil
}

// Counts returns desired, current and ready.
func Counts(status *musterv1.Cluster) []int32 {
	return []int32{status.GetDesired(), status.GetCurrent(), status.GetReady()}
}

func AssertSame(t assert.TestingT, want, got proto.Message) {
	assert.JSONEq(t, protojson.Format(want), protojson.Format(got))
}
