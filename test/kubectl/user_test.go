// Package kubectl tries MusterCluster resources as kubectl's users do. The definition is cluster-wide,
// and every launcher would act on it, so the tests have a node of their own.
package kubectl

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	v1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/internal/gang/manifest"
	"github.com/podmuster/muster/services"
	"github.com/podmuster/muster/services/launcher"
	"github.com/podmuster/muster/services/statusd"
	"github.com/podmuster/muster/services/watcher"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/inprocess"
	"github.com/podmuster/muster/test/harness/node"
)

// muster is the three services, in this process.
type muster struct {
	t    *testing.T
	conn *nats.Conn
	rpc  musterv1connect.ClusterServiceClient
	// broker leads to NATS.
	broker *harness.Proxy
	// These return once it has stopped.
	stopLauncher, stopWatcher func()
	retention                 time.Duration
	policy                    string

	mu sync.Mutex
	// writes holds the method and path of each write that the launcher has sent.
	writes []string
}

// The launcher's admission policy, as the chart sets it and as `muster serve` leaves it.
const (
	chartPolicy = "muster-authors"
	noPolicy    = ""
)

func startMuster(t *testing.T, policy string) *muster {
	broker := harness.NewProxy(t, inprocess.NATS(t))
	conn, err := nats.Connect(broker.Address, nats.MaxReconnects(-1), nats.ReconnectWait(harness.Tick), nats.ReconnectBufSize(-1))
	require.NoError(t, err)
	m := &muster{t: t, conn: conn, broker: broker, policy: policy}
	t.Cleanup(m.conn.Close)
	listener := harness.Listen(t)
	m.rpc = musterv1connect.NewClusterServiceClient(http.DefaultClient, "http://"+listener.Addr().String())
	m.run(statusd.Name, func(ctx context.Context, env services.Env) error {
		return statusd.Run(ctx, statusd.Config{Env: env, Listener: listener})
	})
	m.startWatcher()
	m.startLauncher()
	return m
}

func (m *muster) startWatcher() {
	kubernetes := node.Config(m.t)
	m.stopWatcher = m.run(watcher.Name, func(ctx context.Context, env services.Env) error {
		return watcher.Run(ctx, watcher.Config{Env: env, Kubernetes: kubernetes})
	})
}

func (m *muster) run(name string, service func(context.Context, services.Env) error) (stop func()) {
	running := inprocess.Start(m.t, name, services.Env{NATS: m.conn, Logger: zaptest.NewLogger(m.t, zaptest.Level(zap.WarnLevel))}, service)
	running.AwaitReady(m.t)
	return running.Stop
}

func (m *muster) startLauncher() {
	kubernetes := node.Config(m.t)
	kubernetes.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return harness.RoundTripper(func(request *http.Request) (*http.Response, error) {
			if request.Method != http.MethodGet {
				m.mu.Lock()
				m.writes = append(m.writes, request.Method+" "+request.URL.Path)
				m.mu.Unlock()
			}
			return next.RoundTrip(request)
		})
	})
	m.stopLauncher = m.run(launcher.Name, func(ctx context.Context, env services.Env) error {
		return launcher.Run(ctx, launcher.Config{Env: env, Kubernetes: kubernetes, AdmissionPolicy: m.policy, Retention: m.retention})
	})
}

func (m *muster) count(method, pathSuffix string) (count int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, write := range m.writes {
		if strings.HasPrefix(write, method) && strings.HasSuffix(write, pathSuffix) {
			count++
		}
	}
	return count
}

// user has a namespace, and at most one cluster in it, named c.
type user struct {
	*muster
	t         *testing.T
	namespace string
}

func (m *muster) user(t *testing.T) *user { return &user{m, t, node.Namespace(t)} }

func (u *user) try(stdin string, args ...string) (string, error) {
	command := node.Command(u.t, append([]string{"kubectl", "-n", u.namespace}, args...)...)
	command.Stdin = strings.NewReader(stdin)
	output, err := command.CombinedOutput()
	return string(output), err
}

func (u *user) kubectl(args ...string) string {
	u.t.Helper()
	output, err := u.try("", args...)
	require.NoError(u.t, err, output)
	return output
}

// document is a cluster of two pods. The arguments are YAML fields, each with a comma after it.
func document(metadata, group, container string) string {
	return fmt.Sprintf(`
apiVersion: podmuster.io/v1alpha1
kind: MusterCluster
metadata: {%s name: c}
spec:
  groups:
    - {%s name: w, replicas: 2, template: {metadata: {labels: {tier: own}}, spec: {
        terminationGracePeriodSeconds: 1, containers: [{%s name: main, image: %q}]}}}
`, metadata, group, container, node.Image("busybox"))
}

func (u *user) apply(document string) {
	u.t.Helper()
	output, err := u.try(document, "apply", "-f", "-")
	require.NoError(u.t, err, output)
}

func (u *user) refused(why, document string, flags ...string) {
	u.t.Helper()
	output, err := u.try(document, append([]string{"apply", "-f", "-"}, flags...)...)
	require.Error(u.t, err, output)
	assert.Contains(u.t, output, why)
}

func (u *user) launchByRPC(document string) {
	u.t.Helper()
	request, err := manifest.ReadLaunch(strings.NewReader(document), u.namespace)
	require.NoError(u.t, err)
	_, err = u.rpc.LaunchCluster(u.t.Context(), request)
	require.NoError(u.t, err)
}

func (u *user) stopByRPC() {
	u.t.Helper()
	_, err := u.rpc.TerminateCluster(u.t.Context(), &v1.TerminateClusterRequest{Namespace: u.namespace, Name: "c"})
	require.NoError(u.t, err)
}

func (u *user) byRPC() (*v1.Cluster, error) {
	response, err := u.rpc.GetCluster(u.t.Context(), &v1.GetClusterRequest{Namespace: u.namespace, Name: "c"})
	return response.GetCluster(), err
}

type resource struct {
	Metadata metav1.ObjectMeta
	Spec     any
	Status   struct {
		ObservedGeneration                         int64
		ClusterUID, Revision, State, Cause, Reason string
		Desired, Current, Ready                    int32
		Conditions                                 []metav1.Condition
	}
	health *kstatus.Result
}

// healthOf is how Flux and Helm judge a resource.
func healthOf(t require.TestingT, data []byte) *kstatus.Result {
	var o unstructured.Unstructured
	require.NoError(t, o.UnmarshalJSON(data))
	result, err := kstatus.Compute(&o)
	require.NoError(t, err)
	return result
}

func (u *user) until(check func(*assert.CollectT, resource)) (r resource) {
	u.t.Helper()
	api := node.Client(u.t).CoreV1().RESTClient()
	harness.Eventually(u.t, func(c *assert.CollectT) {
		data, err := api.Get().AbsPath("/apis/podmuster.io/v1alpha1/namespaces", u.namespace, "musterclusters/c").SetHeader("Accept", "application/json").DoRaw(u.t.Context())
		require.NoError(c, err)
		r = resource{health: healthOf(c, data)}
		require.NoError(c, json.Unmarshal(data, &r))
		check(c, r)
	})
	return r
}

var healthIn = map[string]kstatus.Status{
	"STATE_INIT": kstatus.InProgressStatus, "STATE_UP": kstatus.CurrentStatus, "STATE_SUCCEEDED": kstatus.CurrentStatus,
	"STATE_FAILED": kstatus.FailedStatus, "STATE_TERMINATED": kstatus.FailedStatus,
}

// await also requires the resource to agree with the API, and to have the health of its state.
func (u *user) await(state, cause string) resource {
	u.t.Helper()
	return u.until(func(c *assert.CollectT, r resource) {
		require.Equal(c, []string{state, cause}, []string{r.Status.State, r.Status.Cause})
		assert.Equal(c, healthIn[state], r.health.Status)
		cluster, err := u.byRPC()
		require.NoError(c, err)
		assert.Equal(c,
			[]any{fmt.Sprint(cluster.GetRevision()), cluster.GetState().String(), cluster.GetDiagnosis().GetMessage(), cluster.GetCurrent(), cluster.GetReady()},
			[]any{r.Status.Revision, r.Status.State, r.Status.Reason, r.Status.Current, r.Status.Ready})
		if r.Spec != nil {
			assert.Equal(c, r.Metadata.Generation, r.Status.ObservedGeneration)
			assert.Equal(c, r.Metadata.Generation, cluster.GetResource().GetGeneration())
		}
	})
}

func (u *user) awaitHealth(want kstatus.Status, message string) {
	u.t.Helper()
	u.until(func(c *assert.CollectT, r resource) {
		assert.Equal(c, want, r.health.Status)
		assert.Contains(c, r.health.Message, message)
	})
}

func (u *user) pods() []corev1.Pod {
	list, err := node.Client(u.t).CoreV1().Pods(u.namespace).List(u.t.Context(), metav1.ListOptions{})
	require.NoError(u.t, err)
	return list.Items
}

func (u *user) awaitEvents(reasons ...string) {
	u.t.Helper()
	api := node.Client(u.t).CoreV1().Events(u.namespace)
	harness.Eventually(u.t, func(c *assert.CollectT) {
		list, err := api.List(u.t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.kind=MusterCluster"})
		require.NoError(c, err)
		var found []string
		for _, event := range list.Items {
			found = append(found, event.Reason)
		}
		assert.Equal(c, reasons, found)
	})
}
