package node_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podmuster/muster/test/harness/node"
)

// These tests hold the node to what other tests assume of it.

func TestPullsFailAsNamed(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ image, says string }{
		"private":       {node.Image("private"), "401"},
		"forbidden":     {node.Image("forbidden"), "403"},
		"limited":       {node.Image("limited"), "429"},
		"broken":        {node.Image("broken"), "503"},
		"unknown":       {node.Image("nothing"), "not found"},
		"wrongplatform": {node.Image("wrongplatform"), "no match for platform"},
		"refused":       {node.RefusedImage(), "connection refused"},
		"outside name":  {"registry.invalid/busybox", "no such host"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pod := create(t, node.Namespace(t), corev1.Container{Image: tc.image})
			client := node.Client(t)
			require.EventuallyWithT(t, func(c *assert.CollectT) {
				events, err := client.CoreV1().Events(pod.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=Failed"})
				require.NoError(c, err)
				var messages string
				for _, event := range events.Items {
					messages += event.Message + "\n"
				}
				assert.Regexp(c, `\b`+tc.says+`\b`, messages)
			}, patience, tick)
		})
	}
}

func TestSlowAndFlakyPullsSucceedInTheEnd(t *testing.T) {
	t.Parallel()
	// The kubelet retries a failed pull after ten seconds.
	for repo, atLeast := range map[string]time.Duration{"slow/8/": 8 * time.Second, "flaky/1/": 10 * time.Second} {
		t.Run(repo, func(t *testing.T) {
			t.Parallel()
			namespace, began := node.Namespace(t), time.Now()
			pod := create(t, namespace, corev1.Container{Image: node.Image(repo + namespace), Command: []string{"true"}})
			assert.Equal(t, "Completed", awaitEnd(t, pod).Reason)
			assert.GreaterOrEqual(t, time.Since(began), atLeast)
		})
	}
}

func TestImageWithoutShell(t *testing.T) {
	t.Parallel()
	namespace := node.Namespace(t)
	sleep := create(t, namespace, corev1.Container{Image: node.Image("noshell"), Command: []string{"sleep", "0"}})
	shell := create(t, namespace, corev1.Container{Image: node.Image("noshell"), Command: []string{"/bin/sh"}})
	assert.Equal(t, "Completed", awaitEnd(t, sleep).Reason)
	assert.Equal(t, "StartError", awaitEnd(t, shell).Reason)
}

func TestMemoryLimitsAreEnforced(t *testing.T) {
	t.Parallel()
	hog := corev1.Container{Image: node.Image("busybox"), Command: []string{"dd", "if=/dev/zero", "of=/dev/null", "bs=200M", "count=1"}}
	hog.Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("32Mi")}
	assert.EqualValues(t, 137, awaitEnd(t, create(t, node.Namespace(t), hog)).ExitCode)
}

func TestPodsReachServicesByNameAndLogsCanBeRead(t *testing.T) {
	t.Parallel()
	namespace, core := node.Namespace(t), node.Client(t).CoreV1()
	_, err := core.Services(namespace).Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"role": "web"}, Ports: []corev1.ServicePort{{Port: 80}}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	create(t, namespace, corev1.Container{Name: "web", Image: node.Image("busybox"), Command: []string{"httpd", "-f", "-h", "/"}})
	visitor := create(t, namespace, corev1.Container{
		Image:   node.Image("busybox"),
		Command: []string{"sh", "-c", "until timeout 2 wget -qO- http://web/image-name 2>/dev/null; do sleep 0.2; done"},
	})

	require.Equal(t, "Completed", awaitEnd(t, visitor).Reason)
	logs, err := core.Pods(namespace).GetLogs(visitor.Name, &corev1.PodLogOptions{}).DoRaw(t.Context())
	require.NoError(t, err)
	assert.Contains(t, string(logs), "busybox\n")
}

func TestThereIsNoRouteOut(t *testing.T) {
	t.Parallel()
	pod := create(t, node.Namespace(t), corev1.Container{
		Image:   node.Image("busybox"),
		Command: []string{"sh", "-c", "ip route >/dev/termination-log"},
	}, func(spec *corev1.PodSpec) { spec.HostNetwork = true })
	routes := awaitEnd(t, pod).Message
	assert.Contains(t, routes, "dev lo")
	assert.NotRegexp(t, `(?m)^([^1]|1[^0]|10[^.])`, routes, "only the cluster's own addresses have a route")
}

const (
	patience = 2 * time.Minute
	tick     = 200 * time.Millisecond
)

// create runs one container, in a pod whose "role" label is the container's name.
func create(t *testing.T, namespace string, container corev1.Container, changes ...func(*corev1.PodSpec)) *corev1.Pod {
	t.Helper()
	if container.Name == "" {
		container.Name = "main"
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "pod-", Labels: map[string]string{"role": container.Name}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{container}, RestartPolicy: corev1.RestartPolicyNever},
	}
	for _, change := range changes {
		change(&pod.Spec)
	}
	pod, err := node.Client(t).CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{})
	require.NoError(t, err)
	return pod
}

func awaitEnd(t *testing.T, pod *corev1.Pod) *corev1.ContainerStateTerminated {
	t.Helper()
	pods := node.Client(t).CoreV1().Pods(pod.Namespace)
	var end *corev1.ContainerStateTerminated
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		now, err := pods.Get(t.Context(), pod.Name, metav1.GetOptions{})
		require.NoError(c, err)
		require.NotEmpty(c, now.Status.ContainerStatuses)
		end = now.Status.ContainerStatuses[0].State.Terminated
		require.NotNil(c, end, "status: %+v", now.Status)
	}, patience, tick)
	return end
}
