package node_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podmuster/muster/test/harness/node"
)

func TestPodsOnDifferentNodesReachEachOther(t *testing.T) {
	t.Parallel()
	namespace, core := node.Namespace(t), node.Client(t).CoreV1()
	first, second := node.Add(t), node.Add(t)
	places := map[string]func(*corev1.PodSpec){"main": func(*corev1.PodSpec) {}, "first": first.Pin, "second": second.Pin}
	// A Service's address goes through kube-proxy, and a headless one's straight to the pod.
	const script = `httpd -h /
		for name in main first second main-headless first-headless second-headless; do
			until timeout 2 wget -qO- http://$name/image-name 2>/dev/null; do sleep 0.2; done
		done
		touch /shared/$0; exec sleep 365d`
	folder, pods := node.SharedFolder(t), map[string]*corev1.Pod{}
	for name, place := range places {
		for service, address := range map[string]string{name: "", name + "-headless": corev1.ClusterIPNone} {
			_, err := core.Services(namespace).Create(t.Context(), &corev1.Service{
				ObjectMeta: metav1.ObjectMeta{Name: service},
				Spec:       corev1.ServiceSpec{Selector: map[string]string{"role": name}, Ports: []corev1.ServicePort{{Port: 80}}, ClusterIP: address},
			}, metav1.CreateOptions{})
			require.NoError(t, err)
		}
		pods[name] = create(t, namespace, shell(name, script), place, mount(folder))
	}

	for name := range places {
		awaitFile(t, folder, name)
	}
	assert.NotContains(t, []string{first.Name, second.Name}, current(t, pods["main"]).Spec.NodeName)
	assert.Equal(t, second.Name, current(t, pods["second"]).Spec.NodeName)
	logs, err := core.Pods(namespace).GetLogs(pods["second"].Name, &corev1.PodLogOptions{}).DoRaw(t.Context())
	require.NoError(t, err)
	assert.Contains(t, string(logs), "busybox\n")
}

func TestTheSchedulerCountsAWorkersGPUs(t *testing.T) {
	t.Parallel()
	namespace, worker := node.Namespace(t), node.Add(t, node.GPUs(4))
	three := corev1.Container{Image: node.Image("busybox")}
	three.Resources.Limits = corev1.ResourceList{node.GPU: resource.MustParse("3")}

	stranger := create(t, namespace, three)
	awaitUnschedulable(t, stranger, "untolerated taint")
	fits := create(t, namespace, three, worker.Admit)
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Equal(c, corev1.PodRunning, current(t, fits).Status.Phase) }, patience, tick)
	awaitUnschedulable(t, create(t, namespace, three, worker.Admit), "Insufficient nvidia.com/gpu")
}

func TestAWorkerIsCutOffMendedKilledAndRemoved(t *testing.T) {
	t.Parallel()
	worker, folder, nodes := node.Add(t), node.SharedFolder(t), node.Client(t).CoreV1().Nodes()
	awaitReady := func(want corev1.ConditionStatus) {
		t.Helper()
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			now, err := nodes.Get(t.Context(), worker.Name, metav1.GetOptions{})
			require.NoError(c, err)
			i := slices.IndexFunc(now.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
			assert.Equal(c, want, now.Status.Conditions[i].Status)
		}, patience, tick)
	}
	pulse := filepath.Join(folder.HostPath.Path, "pulse")
	create(t, node.Namespace(t), shell("pulse", "while sleep 0.2; do touch /shared/pulse; done"), worker.Pin, mount(folder))
	awaitFile(t, folder, "pulse")

	worker.Cut()
	awaitReady(corev1.ConditionUnknown)
	require.NoError(t, os.Remove(pulse))
	awaitFile(t, folder, "pulse")
	worker.Mend()
	awaitReady(corev1.ConditionTrue)

	worker.Kill()
	require.NoError(t, os.Remove(pulse))
	awaitReady(corev1.ConditionUnknown)
	assert.NoFileExists(t, pulse, "the pod died with its node")

	worker.Remove()
	_, err := nodes.Get(t.Context(), worker.Name, metav1.GetOptions{})
	assert.True(t, apierrors.IsNotFound(err), "%v", err)
}

// shell runs a script whose $0 is the container's name.
func shell(name, script string) corev1.Container {
	return corev1.Container{Name: name, Image: node.Image("busybox"), Command: []string{"sh", "-c", script, name}}
}

func mount(folder corev1.Volume) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) {
		spec.Volumes = []corev1.Volume{folder}
		spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: folder.Name, MountPath: "/shared"}}
	}
}

func awaitFile(t *testing.T, folder corev1.Volume, name string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.FileExists(c, filepath.Join(folder.HostPath.Path, name)) }, patience, tick)
}

func awaitUnschedulable(t *testing.T, pod *corev1.Pod, because string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		conditions := current(t, pod).Status.Conditions
		require.Len(c, conditions, 1)
		assert.Contains(c, conditions[0].Message, because)
	}, patience, tick)
}

func current(t *testing.T, pod *corev1.Pod) *corev1.Pod {
	t.Helper()
	now, err := node.Client(t).CoreV1().Pods(pod.Namespace).Get(t.Context(), pod.Name, metav1.GetOptions{})
	require.NoError(t, err)
	return now
}
