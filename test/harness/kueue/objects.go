package kueue

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/node"
)

// What Kueue reads from a pod, and adds to it.
const (
	QueueLabel    = "kueue.x-k8s.io/queue-name"
	PriorityLabel = "kueue.x-k8s.io/priority-class"
	GroupLabel    = "kueue.x-k8s.io/pod-group-name"
	Gate          = "kueue.x-k8s.io/admission"
)

// IgnoredLabel hides a pod from Kueue's webhooks.
const IgnoredLabel = "muster.test/kueue-ignores"

var version = schema.GroupVersion{Group: "kueue.x-k8s.io", Version: "v1beta2"}

// Manage hands a namespace to Kueue, and returns once its new pods are gated.
func Manage(t testing.TB, namespace string) {
	t.Helper()
	core := node.Client(t).CoreV1()
	_, err := core.Namespaces().Patch(t.Context(), namespace, types.MergePatchType,
		fmt.Appendf(nil, `{"metadata": {"labels": {%q: "true"}}}`, managedLabel), metav1.PatchOptions{})
	require.NoError(t, err)
	harness.Eventually(t, func(c *assert.CollectT) {
		pod, err := core.Pods(namespace).Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: map[string]string{QueueLabel: "probe"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: node.Image("busybox")}}},
		}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		require.NoError(c, err)
		assert.Contains(c, pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: Gate})
	})
}

// Queue is the usual set-up: it manages the namespace, and gives it a local queue with some GPUs to itself.
// The flavor and the cluster queue are named NAMESPACE-NAME.
func Queue(t testing.TB, namespace, name string, gpus int) {
	t.Helper()
	own := namespace + "-" + name
	Manage(t, namespace)
	ResourceFlavor(t, own)
	ClusterQueue(t, own, own, gpus)
	LocalQueue(t, namespace, name, own)
}

// ResourceFlavor creates one that any node has.
func ResourceFlavor(t testing.TB, name string) {
	t.Helper()
	create(t, "kind: ResourceFlavor, metadata: {name: %q}", name)
}

// ClusterQueue creates one for every namespace, in which only GPUs are scarce and a higher priority preempts a lower.
func ClusterQueue(t testing.TB, name, flavor string, gpus int) {
	t.Helper()
	awaitActive(t, create(t, `kind: ClusterQueue, metadata: {name: %q}, spec: {
		namespaceSelector: {}, preemption: {withinClusterQueue: LowerPriority},
		resourceGroups: [{coveredResources: [cpu, memory, %[3]s], flavors: [{name: %[2]q, resources: [
			{name: cpu, nominalQuota: 1k}, {name: memory, nominalQuota: 1Ti}, {name: %[3]s, nominalQuota: %[4]d}]}]}]}`,
		name, flavor, node.GPU, gpus))
}

// LocalQueue creates one, and returns once it takes workloads.
func LocalQueue(t testing.TB, namespace, name, clusterQueue string) {
	t.Helper()
	awaitActive(t, create(t, "kind: LocalQueue, metadata: {namespace: %q, name: %q}, spec: {clusterQueue: %q}", namespace, name, clusterQueue))
}

// WorkloadPriorityClass creates one. Its name is cluster-wide.
func WorkloadPriorityClass(t testing.TB, name string, value int) {
	t.Helper()
	create(t, "kind: WorkloadPriorityClass, metadata: {name: %q}, value: %d", name, value)
}

// Workloads lists those of a namespace.
func Workloads(t testing.TB, namespace string) []unstructured.Unstructured {
	t.Helper()
	list, err := client(t, version.WithKind("Workload"), namespace).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	return list.Items
}

// Condition returns the status of one of an object's conditions, or "" if it has none of that type.
func Condition(object *unstructured.Unstructured, conditionType string) string {
	conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	for _, condition := range conditions {
		if fields := condition.(map[string]any); fields["type"] == conditionType {
			return fields["status"].(string)
		}
	}
	return ""
}

// Create makes any object from YAML. It goes with the test's node.
func Create(t testing.TB, document string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(document), object))
	object, err := client(t, object.GroupVersionKind(), object.GetNamespace()).Create(t.Context(), object, metav1.CreateOptions{})
	require.NoError(t, err)
	return object
}

// Patch changes one of Kueue's objects.
func Patch(t testing.TB, kind, namespace, name, mergePatch string) {
	t.Helper()
	_, err := client(t, version.WithKind(kind), namespace).Patch(t.Context(), name, types.MergePatchType, []byte(mergePatch), metav1.PatchOptions{})
	require.NoError(t, err)
}

// Delete removes one of Kueue's objects.
func Delete(t testing.TB, kind, namespace, name string) {
	t.Helper()
	require.NoError(t, client(t, version.WithKind(kind), namespace).Delete(t.Context(), name, metav1.DeleteOptions{}))
}

// create takes the inside of a flow mapping, for one of Kueue's kinds.
func create(t testing.TB, format string, args ...any) *unstructured.Unstructured {
	t.Helper()
	return Create(t, fmt.Sprintf("{apiVersion: %s, %s}", version, strings.ReplaceAll(fmt.Sprintf(format, args...), "\t", " ")))
}

func awaitActive(t testing.TB, queue *unstructured.Unstructured) {
	t.Helper()
	queues := client(t, queue.GroupVersionKind(), queue.GetNamespace())
	harness.Eventually(t, func(c *assert.CollectT) {
		now, err := queues.Get(t.Context(), queue.GetName(), metav1.GetOptions{})
		require.NoError(c, err)
		assert.Equal(c, "True", Condition(now, "Active"), "%v", now.Object["status"])
	})
}

func client(t testing.TB, kind schema.GroupVersionKind, namespace string) dynamic.ResourceInterface {
	t.Helper()
	kube, err := dynamic.NewForConfig(node.Config(t))
	require.NoError(t, err)
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return kube.Resource(resource).Namespace(namespace)
}
