package durability

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	v1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/store/eventlog"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/node"
)

// site is a world with a namespace on the test node.
type site struct {
	*world
	api        *replica
	kubernetes *rest.Config
	namespace  string
	pods       typedcorev1.PodInterface
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{kubernetes: node.Config(t), namespace: node.Namespace(t), world: newWorld(t)}
	s.api, s.pods = s.statusd(often), node.Client(t).CoreV1().Pods(s.namespace)
	return s
}

func (s *site) launch(name string) {
	s.t.Helper()
	_, err := s.api.LaunchCluster(s.t.Context(), request(s.namespace, name, 0))
	require.NoError(s.t, err)
}

func (s *site) await(name string, state v1.State) (response *v1.GetClusterResponse) {
	s.t.Helper()
	harness.Eventually(s.t, func(c *assert.CollectT) {
		var err error
		response, err = s.api.GetCluster(s.t.Context(), &v1.GetClusterRequest{Namespace: s.namespace, Name: name})
		require.NoError(c, err)
		assert.Equal(c, state, response.GetCluster().GetState())
	})
	return response
}

func (s *site) pod(name string) *corev1.Pod {
	s.t.Helper()
	pod, err := s.pods.Get(s.t.Context(), name+"-w-0", metav1.GetOptions{})
	require.NoError(s.t, err)
	return pod
}

func (s *site) awaitNoPods() {
	s.t.Helper()
	harness.Eventually(s.t, func(c *assert.CollectT) {
		list, err := s.pods.List(s.t.Context(), metav1.ListOptions{})
		require.NoError(c, err)
		assert.Empty(c, list.Items)
	})
}

func (s *site) awaitStaleness(reason string) (stale *v1.Staleness) {
	s.t.Helper()
	harness.Eventually(s.t, func(c *assert.CollectT) {
		stale = s.api.list(0).GetStaleness()
		assert.Regexp(c, reason, stale.GetReason())
	})
	return stale
}

const (
	acting     = `muster_acting\S+ 1`
	standingBy = `muster_acting\S+ 0`
	noReason   = "^$"
)

func TestWhatHappensDuringAnOutageIsDealtWithAfterIt(t *testing.T) {
	s := newSite(t)
	first, eyes := s.launcher(s.kubernetes, 0), s.watcher(s.kubernetes)
	s.launch("lost")
	s.await("lost", v1.State_STATE_UP)
	s.api.awaitMetric(t, `muster_clusters\{cause="none",service="statusd",state="up"\} 1`)
	s.api.awaitMetric(t, `muster_stage_duration_seconds_count\{service="statusd",stage="creating"\} 1`)
	s.awaitStaleness(noReason)
	first.Stop()
	eyes.Stop()
	stopped := time.Now()

	// Without its finalizer, the pod leaves no trace.
	must(s.pods.Patch(t.Context(), "lost-w-0", types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{}))
	require.NoError(t, s.pods.Delete(t.Context(), "lost-w-0", metav1.DeleteOptions{}))
	s.awaitNoPods()
	stale := s.awaitStaleness("no watcher is running")
	assert.True(t, stale.GetSince().AsTime().Before(stopped))
	_, output := muster(t, "status", "lost", "-n", s.namespace, "--server", s.api.url)
	assert.Regexp(t, `may be stale since .*no watcher is running(?s).*UP`, output)
	s.api.awaitMetric(t, `muster_staleness_seconds\S+ [1-9].*`)

	// This launcher acknowledges a launch, and is gone before it can create anything.
	second := s.launcher(noKubernetes, 0)
	s.launch("acknowledged")
	second.Stop()

	s.launcher(s.kubernetes, 0)
	s.watcher(s.kubernetes)
	assert.Equal(t, v1.Cause_CAUSE_POD_DELETED, s.await("lost", v1.State_STATE_FAILED).GetCluster().GetDiagnosis().GetCause())
	s.await("acknowledged", v1.State_STATE_UP)
	s.awaitStaleness(noReason)
}

func TestABlindWatcherSaysSoAndGivesWayToOneThatSees(t *testing.T) {
	s := newSite(t)
	proxy, proxied := harness.NewProxy(t, strings.TrimPrefix(s.kubernetes.Host, "https://")), rest.CopyConfig(s.kubernetes)
	proxied.Host = "https://" + proxy.Address
	first := s.watcher(proxied)
	first.AwaitReady(t)
	s.awaitStaleness(noReason)
	notices, err := s.api.WatchClusters(t.Context(), &v1.WatchClustersRequest{Notices: true})
	require.NoError(t, err)
	defer notices.Close()
	awaitNotice := func(stale bool) {
		for require.True(t, notices.Receive()); (notices.Msg().GetStaleness() != nil) != stale; {
			require.True(t, notices.Receive())
		}
	}

	proxy.Cut()
	awaitNotice(true)
	s.awaitStaleness("cannot follow the pods")
	second := s.watcher(s.kubernetes)
	awaitNotice(false)
	second.awaitMetric(t, acting)
	first.awaitMetric(t, standingBy)
}

func TestAStandbyTakesOver(t *testing.T) {
	s := newSite(t)
	far, proxy := s.behindProxy()
	first := []*service{far.launcher(s.kubernetes, 0), far.watcher(s.kubernetes)}
	for _, each := range first {
		each.awaitMetric(t, acting)
	}
	for _, standby := range []*service{s.launcher(s.kubernetes, 0), s.watcher(s.kubernetes)} {
		standby.AwaitReady(t)
		standby.awaitMetric(t, standingBy)
	}
	proxy.Cut()
	for _, each := range first {
		each.awaitMetric(t, standingBy)
	}
	s.launch("c")
	s.await("c", v1.State_STATE_UP)
}

func TestPodsOutliveALostLogAndARestoreFindsThemAgain(t *testing.T) {
	s := newSite(t)
	running := []*service{s.launcher(s.kubernetes, 0), s.watcher(s.kubernetes), s.api.service}
	s.launch("c")
	before, pod := s.await("c", v1.State_STATE_UP), s.pod("c")
	backup := filepath.Join(t.TempDir(), "backup")
	code, output := muster(t, "backup", backup, "--nats", s.url)
	require.Zero(t, code, output)
	code, output = muster(t, "restore", backup, "--nats", s.url)
	assert.NotZero(t, code)
	assert.Contains(t, output, "overwrites nothing")

	require.NoError(t, s.js.DeleteStream(t.Context(), eventlog.StreamName))
	harness.Eventually(t, func(c *assert.CollectT) { assert.Empty(c, s.api.list(0).GetClusters()) })
	running[0].awaitMetric(t, `muster_orphan_pods\S+ [1-9].*`)
	for _, each := range running {
		each.Stop()
	}

	code, output = muster(t, "restore", backup, "--nats", s.url)
	require.Zero(t, code, output)
	s.api = s.statusd(often)
	s.launcher(s.kubernetes, 0)
	s.watcher(s.kubernetes)
	s.awaitStaleness(noReason)
	after := s.await("c", v1.State_STATE_UP)
	assert.Equal(t, lines([]*v1.Cluster{before.GetCluster()}), lines([]*v1.Cluster{after.GetCluster()}))
	assert.NotEqual(t, before.GetEpoch(), after.GetEpoch())
	assert.Equal(t, pod.UID, s.pod("c").UID)
	assert.Nil(t, s.pod("c").DeletionTimestamp)

	_, err := s.api.TerminateCluster(t.Context(), &v1.TerminateClusterRequest{Namespace: s.namespace, Name: "c"})
	require.NoError(t, err)
	s.await("c", v1.State_STATE_TERMINATED)

	// A launcher that was paused may create a pod after its cluster has ended.
	_, err = s.pods.Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Labels: pod.Labels, Annotations: pod.Annotations},
		Spec:       corev1.PodSpec{SchedulerName: "nobody", Containers: []corev1.Container{{Name: "main", Image: node.Image("busybox")}}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	s.awaitNoPods()
}

func TestEndedClustersExpire(t *testing.T) {
	s := newSite(t)
	s.launcher(s.kubernetes, time.Second)
	s.watcher(s.kubernetes)
	s.launch("live")
	_, err := s.api.LaunchCluster(t.Context(), request(s.namespace, "job", 1))
	require.NoError(t, err)
	s.await("live", v1.State_STATE_UP)
	harness.Eventually(t, func(c *assert.CollectT) {
		_, err := s.api.GetCluster(t.Context(), &v1.GetClusterRequest{Namespace: s.namespace, Name: "job"})
		assert.Equal(c, connect.CodeNotFound, connect.CodeOf(err))
		assert.Len(c, s.messages(c, bucket), 1)
	})
	list, err := s.pods.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, list.Items, 1)
	assert.Equal(t, "live-w-0", list.Items[0].Name)
}
