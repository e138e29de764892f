package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/muster"
)

// nameInUse requires a launch to be refused over its name.
func nameInUse(u *muster.User, request *musterv1.LaunchClusterRequest) *musterv1.NameInUse {
	u.T.Helper()
	_, err := u.RPC.LaunchCluster(u.T.Context(), request)
	require.Equal(u.T, connect.CodeAlreadyExists, connect.CodeOf(err), err)
	refusal, _ := errors.AsType[*connect.Error](err)
	require.Len(u.T, refusal.Details(), 1)
	detail, err := refusal.Details()[0].Value()
	require.NoError(u.T, err)
	inUse, ok := detail.(*musterv1.NameInUse)
	require.True(u.T, ok, "%T", detail)
	return inUse
}

func TestSameSpecJoinsAndAnotherIsRefused(t *testing.T) {
	u := muster.NewUser(t)
	request := u.Request("once", "", muster.Group{Replicas: 2, Pod: muster.Unplaced})
	uids := make([]string, 8)
	var callers sync.WaitGroup
	for i := range uids {
		callers.Go(func() {
			response, err := u.RPC.LaunchCluster(t.Context(), request)
			assert.NoError(t, err)
			uids[i] = response.GetCluster().GetUid()
		})
	}
	callers.Wait()
	c := u.Submit(request)
	assert.Equal(t, []string{c.UID}, slices.Compact(uids))

	inUse := nameInUse(u, u.Request("once", "", muster.Group{Replicas: 3, Pod: muster.Unplaced}))
	assert.Equal(t, c.UID, inUse.GetCluster().GetUid())
	assert.False(t, inUse.GetReleasing())
	c.AwaitStage(musterv1.Stage_STAGE_SCHEDULING)
	assert.Equal(t, []string{"once-worker-0", "once-worker-1"}, muster.Names(c.OwnPods()))
}

func TestNameIsReusedButRequestIDIsNot(t *testing.T) {
	u := muster.NewUser(t)
	request := u.Request("reused", "", muster.Group{Pod: muster.Unplaced})
	request.RequestId = "first"
	first := u.Submit(request)
	ended := first.Terminate()
	muster.AssertSame(t, ended, u.Submit(request).History()[0])

	request.RequestId = "second"
	second := u.Submit(request)
	assert.NotEqual(t, first.UID, second.UID)
	second.AwaitStage(musterv1.Stage_STAGE_SCHEDULING)

	request.RequestId = "first"
	muster.AssertSame(t, ended, u.Submit(request).History()[0])
	request.Spec.KeepOnFailure = true
	assert.Equal(t, first.UID, nameInUse(u, request).GetCluster().GetUid())

	_, err := u.RPC.TerminateCluster(t.Context(), &musterv1.TerminateClusterRequest{Namespace: u.Namespace, Name: "reused", Uid: first.UID})
	assert.Equal(t, connect.CodeFailedPrecondition, connect.CodeOf(err))
	now := u.Get("reused")
	assert.Equal(t, second.UID, now.GetUid())
	assert.Equal(t, muster.Init, now.GetState())
}

// Other tests stop clusters that are UP, SUCCEEDED and FAILED.
func TestTerminateWorksInEveryState(t *testing.T) {
	t.Parallel()
	t.Run("unknown", func(t *testing.T) {
		u := muster.NewUser(t)
		_, err := u.RPC.TerminateCluster(t.Context(), &musterv1.TerminateClusterRequest{Namespace: u.Namespace, Name: "nothing"})
		assert.Equal(t, connect.CodeNotFound, connect.CodeOf(err))
	})
	t.Run("while creating, and again", func(t *testing.T) {
		u := muster.NewUser(t)
		c := u.Launch("brief", "", muster.Group{Replicas: 40, Pod: muster.Unplaced})
		ended := c.Terminate()
		muster.AssertSame(t, ended, c.Terminate())
		muster.AssertSame(t, ended, u.Get("brief"))
	})
	t.Run("degraded", func(t *testing.T) {
		u := muster.NewUser(t)
		c := u.Launch("sick", "", muster.Group{Pod: "restartPolicy: Always"})
		c.Await(muster.Up)
		require.NoError(t, u.Pods().Delete(t.Context(), "sick-worker-0", metav1.DeleteOptions{}))
		c.Await(muster.Degraded)
		c.Terminate()
	})
	t.Run("terminating", func(t *testing.T) {
		u := muster.NewUser(t)
		request := u.Request("held", "", muster.Group{Pod: muster.Unplaced})
		c := u.Submit(request)
		c.AwaitStage(musterv1.Stage_STAGE_SCHEDULING)
		u.PatchPod("held-worker-0", `{"metadata": {"finalizers": ["test.invalid/hold"]}}`)
		letGo := sync.OnceFunc(func() {
			_, err := u.Pods().Patch(context.Background(), "held-worker-0", types.MergePatchType,
				[]byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
			assert.NoError(t, err)
		})
		t.Cleanup(letGo)

		for range 2 {
			response, err := u.RPC.TerminateCluster(t.Context(), &musterv1.TerminateClusterRequest{Namespace: u.Namespace, Name: "held"})
			require.NoError(t, err)
			assert.Equal(t, muster.Terminating, response.GetCluster().GetState())
		}
		assert.True(t, nameInUse(u, request).GetReleasing())
		letGo()
		c.Await(muster.Terminated)
	})
}

func TestList(t *testing.T) {
	u := muster.NewUser(t)
	for i := range 5 {
		request := u.Request(fmt.Sprint("c", i), "", muster.Group{Pod: muster.Unplaced})
		request.Labels = map[string]string{"owner": u.Namespace, "parity": []string{"even", "odd"}[i%2]}
		if c := u.Submit(request); i == 2 {
			c.Terminate()
		}
	}
	pages := func(request *musterv1.ListClustersRequest) []string {
		var pages []string
		for {
			page, err := u.RPC.ListClusters(t.Context(), request)
			require.NoError(t, err)
			var names []string
			for _, status := range page.GetClusters() {
				assert.LessOrEqual(t, status.GetRevision(), page.GetRevision())
				names = append(names, status.GetName())
			}
			pages = append(pages, strings.Join(names, " "))
			if request.PageToken = page.GetNextPageToken(); request.PageToken == "" {
				return pages
			}
		}
	}
	assert.Equal(t, []string{"c0 c1", "c2 c3", "c4"}, pages(&musterv1.ListClustersRequest{Namespace: u.Namespace, PageSize: 2}))
	assert.Equal(t, []string{"c1 c3"}, pages(&musterv1.ListClustersRequest{LabelSelector: "parity!=even,owner=" + u.Namespace}))
	assert.Equal(t, []string{"c0", "c4"}, pages(&musterv1.ListClustersRequest{
		Namespace: u.Namespace, LabelSelector: "parity=even", States: []musterv1.State{muster.Init, muster.Up}, PageSize: 1,
	}))
	assert.Equal(t, []string{""}, pages(&musterv1.ListClustersRequest{Namespace: u.Namespace + "-other"}))

	for field, request := range map[string]*musterv1.ListClustersRequest{
		"labelSelector": {LabelSelector: "a in b"}, "pageToken": {PageToken: "?"}, "pageSize": {PageSize: -1}, "namespace": {Namespace: "a.b"},
	} {
		_, err := u.RPC.ListClusters(t.Context(), request)
		assert.Equal(t, connect.CodeInvalidArgument, connect.CodeOf(err), field)
		assert.ErrorContains(t, err, field)
	}
}

// receive returns the statuses of a new watch, up to one with a revision.
func receive(u *muster.User, request *musterv1.WatchClustersRequest, last uint64) []*musterv1.Cluster {
	u.T.Helper()
	ctx, cancel := context.WithTimeout(u.T.Context(), harness.Patience)
	stream, err := u.RPC.WatchClusters(ctx, request)
	defer cancel()
	require.NoError(u.T, err)
	var statuses []*musterv1.Cluster
	for stream.Receive() {
		if status := stream.Msg().GetCluster(); status != nil {
			if statuses = append(statuses, status); status.GetRevision() >= last {
				return statuses
			}
		}
	}
	require.FailNow(u.T, "the watch ended", "%v", stream.Err())
	return nil
}

func TestWatchBeginsWithTheCurrentOrResumes(t *testing.T) {
	u := muster.NewUser(t)
	old := u.Launch("old", "", muster.Group{Pod: muster.Unplaced}).Terminate()
	c := u.Launch("new", "", muster.Group{Pod: muster.Unplaced})
	middle := c.AwaitStage(musterv1.Stage_STAGE_SCHEDULING)
	last := c.Terminate()

	current := receive(u, &musterv1.WatchClustersRequest{Namespace: u.Namespace}, last.GetRevision())
	require.Len(t, current, 2)
	muster.AssertSame(t, old, current[0])
	muster.AssertSame(t, last, current[1])

	missed := slices.DeleteFunc(c.History(), func(s *musterv1.Cluster) bool { return s.GetRevision() <= middle.GetRevision() })
	resumed := receive(u, &musterv1.WatchClustersRequest{Namespace: u.Namespace, AfterRevision: middle.GetRevision()}, last.GetRevision())
	require.Len(t, resumed, len(missed))
	for i := range missed {
		muster.AssertSame(t, missed[i], resumed[i])
	}
}

func TestMinRevisionIsNeverAnsweredFromThePast(t *testing.T) {
	u := muster.NewUser(t)
	accepted := u.Launch("read", "", muster.Group{Pod: muster.Unplaced}).History()[0].GetRevision()
	response, err := u.RPC.GetCluster(t.Context(), &musterv1.GetClusterRequest{Namespace: u.Namespace, Name: "read", MinRevision: accepted})
	require.NoError(t, err)
	assert.GreaterOrEqual(t, response.GetCluster().GetRevision(), accepted)

	_, err = u.RPC.GetCluster(t.Context(), &musterv1.GetClusterRequest{Namespace: u.Namespace, Name: "read", MinRevision: 1 << 60})
	assert.Equal(t, connect.CodeUnavailable, connect.CodeOf(err), err)
}
