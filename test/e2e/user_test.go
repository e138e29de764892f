package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/test/harness/node"
)

// user has a namespace, and clients of Muster and Kubernetes.
type user struct {
	t          *testing.T
	server     *server
	namespace  string
	kubeconfig string
	rpc        musterv1connect.ClusterServiceClient
	kube       kubernetes.Interface
}

// newUser calls t.Parallel, and uses the shared server.
func newUser(t *testing.T) *user {
	t.Helper()
	t.Parallel()
	return userOf(t, sharedServer(t))
}

func userOf(t *testing.T, s *server) *user {
	t.Helper()
	return &user{t, s, node.Namespace(t), node.Kubeconfig(t), s.client(), node.Client(t)}
}

func (u *user) pods() typedcorev1.PodInterface { return u.kube.CoreV1().Pods(u.namespace) }

func (u *user) services() typedcorev1.ServiceInterface { return u.kube.CoreV1().Services(u.namespace) }

func (u *user) pod(name string) *corev1.Pod {
	u.t.Helper()
	pod, err := u.pods().Get(u.t.Context(), name, metav1.GetOptions{})
	require.NoError(u.t, err)
	return pod
}

func (u *user) patchPod(name, mergePatch string) {
	u.t.Helper()
	_, err := u.pods().Patch(u.t.Context(), name, types.MergePatchType, []byte(mergePatch), metav1.PatchOptions{})
	require.NoError(u.t, err)
}

// foreignPod creates a pod that is not Muster's.
func (u *user) foreignPod(name string) *corev1.Pod {
	u.t.Helper()
	pod, err := u.pods().Create(u.t.Context(), idlePod(name), metav1.CreateOptions{})
	require.NoError(u.t, err)
	return pod
}

// idlePod never runs, so nothing but a test or Muster would change it.
func idlePod(name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.PodSpec{SchedulerName: "nobody", Containers: []corev1.Container{{Name: "main", Image: node.Image("busybox")}}},
	}
}

// awaitLog returns a container's log once it holds a text.
func (u *user) awaitLog(pod, container, text string) string {
	u.t.Helper()
	var log []byte
	eventually(u.t, func(c *assert.CollectT) {
		var err error
		log, err = u.pods().GetLogs(pod, &corev1.PodLogOptions{Container: container}).Do(u.t.Context()).Raw()
		require.NoError(c, err)
		assert.Contains(c, string(log), text)
	})
	return string(log)
}

// command has the user's server and Kubernetes in its environment, so that no default leads elsewhere.
func (u *user) command(path string, args ...string) *exec.Cmd {
	command := exec.Command(path, args...)
	command.Dir = u.t.TempDir()
	command.Env = append(command.Environ(),
		"MUSTER_SERVER="+u.server.url(), "NATS_URL="+u.server.natsURL(), "KUBECONFIG="+u.kubeconfig, "no_proxy=127.0.0.1")
	return command
}

// muster starts the command line in the user's namespace.
func (u *user) muster(stdin string, args ...string) *process {
	u.t.Helper()
	command := u.command(program(u.t, "muster"), append([]string{"-n", u.namespace}, args...)...)
	command.Stdin = strings.NewReader(u.expand(stdin))
	return start(u.t, command)
}

// run requires the command line to end with an exit code.
func (u *user) run(exitCode int, args ...string) *process {
	u.t.Helper()
	p := u.muster("", args...)
	require.Equal(u.t, exitCode, p.wait(u.t), p.text())
	return p
}
