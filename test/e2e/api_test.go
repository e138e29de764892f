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
)

// nameInUse requires a launch to be refused over its name.
func (u *user) nameInUse(request *musterv1.LaunchClusterRequest) *musterv1.NameInUse {
	u.t.Helper()
	_, err := u.rpc.LaunchCluster(u.t.Context(), request)
	require.Equal(u.t, connect.CodeAlreadyExists, connect.CodeOf(err), err)
	refusal, _ := errors.AsType[*connect.Error](err)
	require.Len(u.t, refusal.Details(), 1)
	detail, err := refusal.Details()[0].Value()
	require.NoError(u.t, err)
	inUse, ok := detail.(*musterv1.NameInUse)
	require.True(u.t, ok, "%T", detail)
	return inUse
}

func TestSameSpecJoinsAndAnotherIsRefused(t *testing.T) {
	u := newUser(t)
	request := u.request("once", "", group{replicas: 2, pod: unplaced})
	uids := make([]string, 8)
	var callers sync.WaitGroup
	for i := range uids {
		callers.Go(func() {
			response, err := u.rpc.LaunchCluster(t.Context(), request)
			assert.NoError(t, err)
			uids[i] = response.GetCluster().GetUid()
		})
	}
	callers.Wait()
	c := u.submit(request)
	assert.Equal(t, []string{c.uid}, slices.Compact(uids))

	inUse := u.nameInUse(u.request("once", "", group{replicas: 3, pod: unplaced}))
	assert.Equal(t, c.uid, inUse.GetCluster().GetUid())
	assert.False(t, inUse.GetReleasing())
	c.awaitStage(musterv1.Stage_STAGE_SCHEDULING)
	assert.Equal(t, []string{"once-worker-0", "once-worker-1"}, names(c.ownPods()))
}

func TestNameIsReusedButRequestIDIsNot(t *testing.T) {
	u := newUser(t)
	request := u.request("reused", "", group{pod: unplaced})
	request.RequestId = "first"
	first := u.submit(request)
	ended := first.terminate()
	assertSame(t, ended, u.submit(request).history()[0])

	request.RequestId = "second"
	second := u.submit(request)
	assert.NotEqual(t, first.uid, second.uid)
	second.awaitStage(musterv1.Stage_STAGE_SCHEDULING)

	request.RequestId = "first"
	assertSame(t, ended, u.submit(request).history()[0])
	request.Spec.KeepOnFailure = true
	assert.Equal(t, first.uid, u.nameInUse(request).GetCluster().GetUid())

	_, err := u.rpc.TerminateCluster(t.Context(), &musterv1.TerminateClusterRequest{Namespace: u.namespace, Name: "reused", Uid: first.uid})
	assert.Equal(t, connect.CodeFailedPrecondition, connect.CodeOf(err))
	now := u.get("reused")
	assert.Equal(t, second.uid, now.GetUid())
	assert.Equal(t, initial, now.GetState())
}

// Other tests stop clusters that are UP, SUCCEEDED and FAILED.
func TestTerminateWorksInEveryState(t *testing.T) {
	t.Parallel()
	t.Run("unknown", func(t *testing.T) {
		u := newUser(t)
		_, err := u.rpc.TerminateCluster(t.Context(), &musterv1.TerminateClusterRequest{Namespace: u.namespace, Name: "nothing"})
		assert.Equal(t, connect.CodeNotFound, connect.CodeOf(err))
	})
	t.Run("while creating, and again", func(t *testing.T) {
		u := newUser(t)
		c := u.launch("brief", "", group{replicas: 40, pod: unplaced})
		ended := c.terminate()
		assertSame(t, ended, c.terminate())
		assertSame(t, ended, u.get("brief"))
	})
	t.Run("degraded", func(t *testing.T) {
		u := newUser(t)
		c := u.launch("sick", "", group{pod: "restartPolicy: Always"})
		c.await(up)
		require.NoError(t, u.pods().Delete(t.Context(), "sick-worker-0", metav1.DeleteOptions{}))
		c.await(degraded)
		c.terminate()
	})
	t.Run("terminating", func(t *testing.T) {
		u := newUser(t)
		request := u.request("held", "", group{pod: unplaced})
		c := u.submit(request)
		c.awaitStage(musterv1.Stage_STAGE_SCHEDULING)
		u.patchPod("held-worker-0", `{"metadata": {"finalizers": ["test.invalid/hold"]}}`)
		letGo := sync.OnceFunc(func() {
			_, err := u.pods().Patch(context.Background(), "held-worker-0", types.MergePatchType,
				[]byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
			assert.NoError(t, err)
		})
		t.Cleanup(letGo)

		for range 2 {
			response, err := u.rpc.TerminateCluster(t.Context(), &musterv1.TerminateClusterRequest{Namespace: u.namespace, Name: "held"})
			require.NoError(t, err)
			assert.Equal(t, terminating, response.GetCluster().GetState())
		}
		assert.True(t, u.nameInUse(request).GetReleasing())
		letGo()
		c.await(terminated)
	})
}

func TestList(t *testing.T) {
	u := newUser(t)
	for i := range 5 {
		request := u.request(fmt.Sprint("c", i), "", group{pod: unplaced})
		request.Labels = map[string]string{"owner": u.namespace, "parity": []string{"even", "odd"}[i%2]}
		if c := u.submit(request); i == 2 {
			c.terminate()
		}
	}
	pages := func(request *musterv1.ListClustersRequest) []string {
		var pages []string
		for {
			page, err := u.rpc.ListClusters(t.Context(), request)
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
	assert.Equal(t, []string{"c0 c1", "c2 c3", "c4"}, pages(&musterv1.ListClustersRequest{Namespace: u.namespace, PageSize: 2}))
	assert.Equal(t, []string{"c1 c3"}, pages(&musterv1.ListClustersRequest{LabelSelector: "parity!=even,owner=" + u.namespace}))
	assert.Equal(t, []string{"c0", "c4"}, pages(&musterv1.ListClustersRequest{
		Namespace: u.namespace, LabelSelector: "parity=even", States: []musterv1.State{initial, up}, PageSize: 1,
	}))
	assert.Equal(t, []string{""}, pages(&musterv1.ListClustersRequest{Namespace: u.namespace + "-other"}))

	for field, request := range map[string]*musterv1.ListClustersRequest{
		"labelSelector": {LabelSelector: "a in b"}, "pageToken": {PageToken: "?"}, "pageSize": {PageSize: -1}, "namespace": {Namespace: "a.b"},
	} {
		_, err := u.rpc.ListClusters(t.Context(), request)
		assert.Equal(t, connect.CodeInvalidArgument, connect.CodeOf(err), field)
		assert.ErrorContains(t, err, field)
	}
}

// receive returns the statuses of a new watch, up to one with a revision.
func (u *user) receive(request *musterv1.WatchClustersRequest, last uint64) []*musterv1.Cluster {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(u.t.Context(), patience)
	stream, err := u.rpc.WatchClusters(ctx, request)
	defer cancel()
	require.NoError(u.t, err)
	var statuses []*musterv1.Cluster
	for stream.Receive() {
		if status := stream.Msg().GetCluster(); status != nil {
			if statuses = append(statuses, status); status.GetRevision() >= last {
				return statuses
			}
		}
	}
	require.FailNow(u.t, "the watch ended", "%v", stream.Err())
	return nil
}

func TestWatchBeginsWithTheCurrentOrResumes(t *testing.T) {
	u := newUser(t)
	old := u.launch("old", "", group{pod: unplaced}).terminate()
	c := u.launch("new", "", group{pod: unplaced})
	middle := c.awaitStage(musterv1.Stage_STAGE_SCHEDULING)
	last := c.terminate()

	current := u.receive(&musterv1.WatchClustersRequest{Namespace: u.namespace}, last.GetRevision())
	require.Len(t, current, 2)
	assertSame(t, old, current[0])
	assertSame(t, last, current[1])

	missed := slices.DeleteFunc(c.history(), func(s *musterv1.Cluster) bool { return s.GetRevision() <= middle.GetRevision() })
	resumed := u.receive(&musterv1.WatchClustersRequest{Namespace: u.namespace, AfterRevision: middle.GetRevision()}, last.GetRevision())
	require.Len(t, resumed, len(missed))
	for i := range missed {
		assertSame(t, missed[i], resumed[i])
	}
}

func TestMinRevisionIsNeverAnsweredFromThePast(t *testing.T) {
	u := newUser(t)
	accepted := u.launch("read", "", group{pod: unplaced}).history()[0].GetRevision()
	response, err := u.rpc.GetCluster(t.Context(), &musterv1.GetClusterRequest{Namespace: u.namespace, Name: "read", MinRevision: accepted})
	require.NoError(t, err)
	assert.GreaterOrEqual(t, response.GetCluster().GetRevision(), accepted)

	_, err = u.rpc.GetCluster(t.Context(), &musterv1.GetClusterRequest{Namespace: u.namespace, Name: "read", MinRevision: 1 << 60})
	assert.Equal(t, connect.CodeUnavailable, connect.CodeOf(err), err)
}
