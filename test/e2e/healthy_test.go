package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

const (
	serveName = "httpd -p 8080 -h /\n"
	reachHead = `until timeout 5 wget -qO /dev/null "http://$MUSTER_HEAD:8080/image-name"; do sleep 1; done` + "\n"
)

func TestWorkersReachTheHeadBeforeItIsReady(t *testing.T) {
	u := newUser(t)
	c := u.launch("train", "",
		group{name: "head", setup: serveName + latch("ready")},
		group{replicas: 2, setup: reachHead})

	partly := c.until("ready workers", func(s *musterv1.Cluster) bool { return s.GetReady() == 2 })
	assert.Equal(t, initial, partly.GetState(), "running alone is never UP")
	assert.Equal(t, musterv1.Stage_STAGE_SETUP, partly.GetStage())
	assert.Equal(t, "False", condition(partly, "Ready").GetStatus())

	u.open("train-head-0", "ready")
	status := c.await(up)
	assert.Equal(t, []int32{3, 3, 3}, counts(status))
	assert.Nil(t, status.GetDiagnosis())
	for _, kind := range []string{"PodsCreated", "Scheduled", "Initialized", "Ready"} {
		assert.Equal(t, "True", condition(status, kind).GetStatus(), kind)
	}
	assert.Equal(t, []string{"train-head-0", "train-worker-0", "train-worker-1"}, names(c.ownPods()))
	assert.Subset(t, u.pod("train-worker-1").Labels, map[string]string{"podmuster.io/cluster": "train", "podmuster.io/group": "worker"})

	c.terminate()
	assert.Equal(t, []musterv1.State{initial, up, terminating, terminated}, c.states())
}

func TestEveryContainerGetsTheVariables(t *testing.T) {
	u := newUser(t)
	c := u.launch("env", `proxy: {httpProxy: "http://me:pa$$word@proxy.invalid:3128", httpsProxy: "http://tls.invalid:3128", noProxy: corp.invalid}`,
		group{name: "head", container: "command: [env]"},
		group{
			replicas: 2, run: "env",
			container: `env: [{name: MUSTER_SIZE, value: mine}, {name: HTTPS_PROXY, value: ""}, {name: NODE_RANK, value: "$(MUSTER_RANK)"}]`,
			pod:       "initContainers: [{name: first, image: REGISTRY/busybox, command: [env]}]",
		})
	c.await(succeeded)

	variables := func(pod, container string) map[string]string {
		found := map[string]string{}
		for line := range strings.Lines(u.awaitLog(pod, container, "PATH=")) {
			name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
			found[name] = value
		}
		return found
	}
	head, first, main := variables("env-head-0", "main"), variables("env-worker-1", "first"), variables("env-worker-1", "main")
	assert.Subset(t, head, map[string]string{"MUSTER_GROUP": "head", "MUSTER_RANK": "0", "MUSTER_GROUP_RANK": "0"})
	assert.Subset(t, first, map[string]string{
		"MUSTER_CLUSTER": "env", "MUSTER_GROUP": "worker", "MUSTER_RANK": "2", "MUSTER_GROUP_RANK": "1", "MUSTER_SIZE": "3",
		"MUSTER_HEAD": head["MUSTER_HEAD"], "no_proxy": first["NO_PROXY"],
		"HTTP_PROXY": "http://me:pa$$word@proxy.invalid:3128", "http_proxy": "http://me:pa$$word@proxy.invalid:3128",
		"HTTPS_PROXY": "http://tls.invalid:3128", "https_proxy": "http://tls.invalid:3128",
	})
	assert.Regexp(t, `^env-head-0\.`, head["MUSTER_HEAD"])
	assert.Subset(t, strings.Split(first["NO_PROXY"], ","),
		[]string{"corp.invalid", "localhost", "127.0.0.1", ".svc", ".cluster.local", first["KUBERNETES_SERVICE_HOST"]})
	assert.Subset(t, main, map[string]string{"MUSTER_SIZE": "mine", "HTTPS_PROXY": "", "NODE_RANK": "2"})
}

func TestJobWithSidecarSucceedsAndKeepsItsLogs(t *testing.T) {
	u := newUser(t)
	c := u.launch("job", "",
		group{name: "quick", run: "echo first result"},
		group{
			name: "slow", run: latch("finish") + "echo second result",
			pod: "initContainers: [{name: sidecar, image: REGISTRY/busybox, restartPolicy: Always, command: [sleep, 1d]}]",
		})
	c.await(up)
	u.open("job-slow-0", "finish")
	status := c.await(succeeded)
	assert.Nil(t, status.GetDiagnosis())
	assert.NotNil(t, status.GetEndTime())

	// The kubelet has to kill this sidecar, which is no failure of the job.
	eventually(t, func(collect *assert.CollectT) {
		pod, err := u.pods().Get(t.Context(), "job-slow-0", metav1.GetOptions{})
		require.NoError(collect, err)
		assert.Equal(collect, corev1.PodSucceeded, pod.Status.Phase)
	})
	u.awaitLog("job-quick-0", "main", "first result")
	u.awaitLog("job-slow-0", "main", "second result")
	u.run(0, "down", "job")
	assert.Empty(t, names(c.ownPods()))
	c.await(terminated)
	assert.Equal(t, []musterv1.State{initial, up, succeeded, terminating, terminated}, c.states())
}

func TestSlowPullAndSlowInitAreNoProblem(t *testing.T) {
	u := newUser(t)
	const timeouts = "timeouts: {blocked: 1s}"
	// Each outlasts the time by which a busy kubelet reports late.
	pull := u.launch("pull", timeouts, group{container: "image: REGISTRY/slow/15/NAMESPACE"})
	download := u.launch("init", timeouts, group{pod: `initContainers: [{name: download, image: REGISTRY/busybox, command: [sleep, "15"]}]`})
	assert.Nil(t, pull.awaitStage(musterv1.Stage_STAGE_PULLING).GetDiagnosis())
	assert.Nil(t, download.awaitStage(musterv1.Stage_STAGE_INITIALIZING).GetDiagnosis())
	pull.await(up)
	download.await(up)
}

func TestFlakyRegistryShowsAndClears(t *testing.T) {
	u := newUser(t)
	c := u.launch("flaky", "timeouts: {blocked: 1s}", group{container: "image: REGISTRY/flaky/1/NAMESPACE"})
	status := c.awaitCause(musterv1.Cause_CAUSE_IMAGE_REGISTRY_ERROR)
	assert.Equal(t, initial, status.GetState())
	assert.Equal(t, musterv1.Class_CLASS_TRANSIENT, status.GetDiagnosis().GetClass())
	assert.NotNil(t, status.GetDiagnosis().GetGiveUpTime())
	assert.Nil(t, c.await(up).GetDiagnosis())
}

func TestLateSecretShowsAndClears(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		group group
		cause musterv1.Cause
	}{
		"variable": {
			group{run: "echo $token; sleep 1d", container: "envFrom: [{secretRef: {name: late}}]"},
			musterv1.Cause_CAUSE_CONFIG_INVALID,
		},
		"volume": {
			group{
				run: "cat /late/token; echo; sleep 1d", container: "volumeMounts: [{name: late, mountPath: /late}]",
				pod: "volumes: [{name: late, secret: {secretName: late}}]",
			},
			musterv1.Cause_CAUSE_VOLUME_MOUNT_FAILED,
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			c := u.launch("secret", "timeouts: {blocked: 120s}", tc.group)
			diagnosis := c.until("a blocked problem", func(s *musterv1.Cluster) bool {
				return s.GetDiagnosis().GetClass() == musterv1.Class_CLASS_BLOCKED
			}).GetDiagnosis()
			assert.Equal(t, tc.cause, diagnosis.GetCause())
			assert.Contains(t, diagnosis.GetMessage(), `"late"`)

			_, err := u.kube.CoreV1().Secrets(u.namespace).Create(t.Context(),
				&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "late"}, StringData: map[string]string{"token": "arrived"}}, metav1.CreateOptions{})
			require.NoError(t, err)
			assert.Nil(t, c.await(up).GetDiagnosis())
			u.awaitLog("secret-worker-0", "main", "arrived")
		})
	}
}

func TestQueuedPodOutwaitsTheScheduleTimeout(t *testing.T) {
	u := newUser(t)
	const timeouts = "timeouts: {schedule: 10s}"
	queued := u.launch("queued", timeouts, group{pod: "schedulingGates: [{name: queue.invalid/admission}]"})
	diagnosis := queued.awaitCause(musterv1.Cause_CAUSE_SCHEDULING_GATED).GetDiagnosis()
	assert.Contains(t, diagnosis.GetMessage(), "queue.invalid/admission")
	assert.Nil(t, diagnosis.GetGiveUpTime())

	// This one begins later, so its failure shows that the time is up for both.
	u.launch("clock", timeouts, group{pod: "nodeSelector: {pool: none}"}).awaitFailure(musterv1.Cause_CAUSE_SCHEDULING_NO_MATCHING_NODE)

	assert.Equal(t, []corev1.PodSchedulingGate{{Name: "queue.invalid/admission"}}, u.pod("queued-worker-0").Spec.SchedulingGates)
	u.patchPod("queued-worker-0", `{"spec": {"schedulingGates": null}}`)
	queued.await(up)
}

func TestPodsThatNameTheirNodeOrShareItsNetwork(t *testing.T) {
	u := newUser(t)
	nodes, err := u.kube.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	c := u.launch("host", "",
		group{name: "head", setup: serveName, pod: fmt.Sprintf("nodeName: %q", nodes.Items[0].Name)},
		group{setup: reachHead, pod: "hostNetwork: true"})
	assert.Equal(t, []int32{2, 2, 2}, counts(c.await(up)))
	c.terminate()
}

func TestPlainPodManifest(t *testing.T) {
	u := newUser(t)
	launch := u.muster(`
apiVersion: v1
kind: Pod
metadata: {name: solo, labels: {app: solo}}
spec:
  containers: [{name: app, image: REGISTRY/busybox}]
`, "launch", "-f", "-")
	require.Equal(t, 0, launch.wait(t))
	assert.Equal(t, up, u.follow(u.get("solo")).history()[0].GetState())

	pod := u.pod("solo-main-0")
	assert.Equal(t, corev1.RestartPolicyAlways, pod.Spec.RestartPolicy)
	assert.Equal(t, "solo", pod.Labels["app"])
	assert.Empty(t, pod.Spec.Containers[0].Command, "without scripts, the image's entrypoint runs")
}
