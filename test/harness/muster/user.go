package muster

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
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/node"
)

// User has a namespace, and clients of Muster and Kubernetes.
type User struct {
	T          *testing.T
	Server     *Server
	Namespace  string
	Kubeconfig string
	RPC        musterv1connect.ClusterServiceClient
	Kube       kubernetes.Interface

	// workers are where its pods run, once it has any.
	workers []*node.Worker
}

// NewUser calls t.Parallel, and uses the shared server.
func NewUser(t *testing.T) *User {
	t.Helper()
	t.Parallel()
	return UserOf(t, SharedServer(t))
}

func UserOf(t *testing.T, s *Server) *User {
	t.Helper()
	return &User{T: t, Server: s, Namespace: node.Namespace(t), Kubeconfig: node.Kubeconfig(t), RPC: s.Client(), Kube: node.Client(t)}
}

// AddWorkers starts nodes side by side. Every [Group] that the user launches from now on runs on the test's workers.
func (u *User) AddWorkers(count int, options ...node.Option) []*node.Worker {
	u.T.Helper()
	added := node.AddMany(u.T, count, options...)
	u.workers = append(u.workers, added...)
	return added
}

func (u *User) Pods() typedcorev1.PodInterface { return u.Kube.CoreV1().Pods(u.Namespace) }

func (u *User) Services() typedcorev1.ServiceInterface { return u.Kube.CoreV1().Services(u.Namespace) }

func (u *User) Pod(name string) *corev1.Pod {
	u.T.Helper()
	pod, err := u.Pods().Get(u.T.Context(), name, metav1.GetOptions{})
	require.NoError(u.T, err)
	return pod
}

func (u *User) PatchPod(name, mergePatch string) {
	u.T.Helper()
	_, err := u.Pods().Patch(u.T.Context(), name, types.MergePatchType, []byte(mergePatch), metav1.PatchOptions{})
	require.NoError(u.T, err)
}

// ForeignPod creates a pod that is not Muster's.
func (u *User) ForeignPod(name string) *corev1.Pod {
	u.T.Helper()
	pod, err := u.Pods().Create(u.T.Context(), IdlePod(name), metav1.CreateOptions{})
	require.NoError(u.T, err)
	return pod
}

// IdlePod never runs, so nothing but a test or Muster would change it.
func IdlePod(name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.PodSpec{SchedulerName: "nobody", Containers: []corev1.Container{{Name: "main", Image: node.Image("busybox")}}},
	}
}

// AwaitLog returns a container's log once it holds a text.
func (u *User) AwaitLog(pod, container, text string) string {
	u.T.Helper()
	var log []byte
	harness.Eventually(u.T, func(c *assert.CollectT) {
		var err error
		log, err = u.Pods().GetLogs(pod, &corev1.PodLogOptions{Container: container}).Do(u.T.Context()).Raw()
		require.NoError(c, err)
		assert.Contains(c, string(log), text)
	})
	return string(log)
}

// Command has the user's server and Kubernetes in its environment, so that no default leads elsewhere.
func (u *User) Command(path string, args ...string) *exec.Cmd {
	command := exec.Command(path, args...)
	command.Dir = u.T.TempDir()
	command.Env = append(command.Environ(),
		"MUSTER_SERVER="+u.Server.URL(), "NATS_URL="+u.Server.NATSURL(), "KUBECONFIG="+u.Kubeconfig, "no_proxy=127.0.0.1")
	return command
}

// CLI starts the command line in the user's namespace.
func (u *User) CLI(stdin string, args ...string) *harness.Process {
	u.T.Helper()
	command := u.Command(harness.Program(u.T, "cmd/muster"), append([]string{"-n", u.Namespace}, args...)...)
	command.Stdin = strings.NewReader(u.Expand(stdin))
	return harness.Start(u.T, command)
}

// Run requires the command line to end with an exit code.
func (u *User) Run(exitCode int, args ...string) *harness.Process {
	u.T.Helper()
	p := u.CLI("", args...)
	require.Equal(u.T, exitCode, p.Wait(u.T), p.Text())
	return p
}
