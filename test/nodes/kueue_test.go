package nodes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/kueue"
	"github.com/podmuster/muster/test/harness/node"
)

// Muster has no part in this. It shows that the Kueue which other tests rely on is at work.
func TestKueueQueuesPlainPods(t *testing.T) {
	t.Parallel()
	kueue.Start(t)
	worker, namespace, core := node.Add(t, node.GPUs(4)), node.Namespace(t), node.Client(t).CoreV1()
	kueue.Queue(t, namespace, "team", 2)
	kueue.WorkloadPriorityClass(t, "low", 1)
	kueue.WorkloadPriorityClass(t, "high", 2)
	create := func(namespace, name, priority string) *corev1.Pod {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{kueue.QueueLabel: "team", kueue.PriorityLabel: priority}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: node.Image("busybox")}}},
		}
		pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{node.GPU: resource.MustParse("2")}
		worker.Admit(&pod.Spec)
		pod, err := core.Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{})
		require.NoError(t, err)
		return pod
	}
	awaitRunning := func(name string) {
		harness.Eventually(t, func(c *assert.CollectT) {
			pod, err := core.Pods(namespace).Get(t.Context(), name, metav1.GetOptions{})
			require.NoError(c, err)
			assert.Equal(c, corev1.PodRunning, pod.Status.Phase)
		})
	}

	assert.Contains(t, create(namespace, "first", "low").Spec.SchedulingGates, corev1.PodSchedulingGate{Name: kueue.Gate})
	awaitRunning("first")

	create(namespace, "urgent", "high")
	awaitRunning("urgent")

	// The worker has room for this one, and the queue has not.
	create(namespace, "last", "low")
	harness.Eventually(t, func(c *assert.CollectT) {
		reserved := map[string]string{}
		for _, workload := range kueue.Workloads(t, namespace) {
			for _, owner := range workload.GetOwnerReferences() {
				reserved[owner.Name] = kueue.Condition(&workload, "QuotaReserved")
			}
		}
		assert.Equal(c, map[string]string{"urgent": "True", "last": "False"}, reserved, "the first was preempted")
	})

	assert.Empty(t, create(node.Namespace(t), "unmanaged", "low").Spec.SchedulingGates)
}
