// Package node gives tests the throwaway Kubernetes node that "make test" starts.
//
// The node is shared. A test keeps to a [Namespace] of its own, and calls t.Parallel, since it
// mostly waits.
package node

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/podmuster/muster/internal/gang/podmeta"

	"github.com/podmuster/muster/hack/testnode/registry"
)

// kubeconfigEnv is deliberately not KUBECONFIG: a test must never find a cluster that someone cares about.
const kubeconfigEnv = "MUSTER_TEST_KUBECONFIG"

const patience = time.Minute

// Kubeconfig returns the path of the node's kubeconfig. Without a node it skips the test, or fails it in CI.
func Kubeconfig(t testing.TB) string {
	t.Helper()
	if path := ownKubeconfig(t); path != "" {
		return path
	}
	path := os.Getenv(kubeconfigEnv)
	if path == "" {
		const advice = kubeconfigEnv + ` is not set; this test needs the node that "make test" starts`
		if os.Getenv("CI") != "" {
			t.Fatal(advice)
		}
		t.Skip(advice)
	}
	file, err := os.Open(path)
	require.NoError(t, err, "is the node up?")
	t.Cleanup(func() { file.Close() })
	// "testnode down" refuses while anyone holds this lock.
	require.NoError(t, syscall.Flock(int(file.Fd()), syscall.LOCK_SH))
	return path
}

// Config returns an administrator's configuration, with a rate limit that tests do not reach.
func Config(t testing.TB) *rest.Config {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", Kubeconfig(t))
	require.NoError(t, err)
	config.QPS, config.Burst = 1000, 2000
	return config
}

// EditedKubeconfig returns the path of a changed copy of the node's kubeconfig.
func EditedKubeconfig(t testing.TB, edit func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) string {
	t.Helper()
	config, err := clientcmd.LoadFromFile(Kubeconfig(t))
	require.NoError(t, err)
	require.NoError(t, clientcmd.ResolveLocalPaths(config))
	current := config.Contexts[config.CurrentContext]
	edit(config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo])
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*config, path))
	return path
}

// Client returns an administrator's client.
func Client(t testing.TB) kubernetes.Interface {
	t.Helper()
	client, err := kubernetes.NewForConfig(Config(t))
	require.NoError(t, err)
	return client
}

// Namespace returns a new namespace that is ready for pods, and deletes it when the test ends.
func Namespace(t testing.TB) string {
	t.Helper()
	core := Client(t).CoreV1()
	created, err := core.Namespaces().Create(t.Context(),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: namePrefix(t.Name())}}, metav1.CreateOptions{})
	require.NoError(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		// The test may have deleted it already.
		if err := core.Namespaces().Delete(ctx, created.Name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			assert.NoError(t, err)
		}
		letPodsGo(ctx, t, core.Pods(created.Name))
	})
	// Pods are refused without the first, and cannot mount their token without the second.
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := core.ServiceAccounts(created.Name).Get(t.Context(), "default", metav1.GetOptions{})
		require.NoError(c, err)
		_, err = core.ConfigMaps(created.Name).Get(t.Context(), "kube-root-ca.crt", metav1.GetOptions{})
		require.NoError(c, err)
	}, patience, 20*time.Millisecond)
	return created.Name
}

// letPodsGo removes Muster's finalizer, since the test's own Muster may have stopped.
func letPodsGo(ctx context.Context, t testing.TB, pods typedcorev1.PodInterface) {
	list, err := pods.List(ctx, metav1.ListOptions{})
	require.NoError(t, err)
	patch := fmt.Appendf(nil, `{"metadata":{"$deleteFromPrimitiveList/finalizers":[%q]}}`, podmeta.Finalizer)
	for _, pod := range list.Items {
		if slices.Contains(pod.Finalizers, podmeta.Finalizer) {
			// This only tidies the node. The pod may have gone, or a webhook of the test's may refuse.
			_, _ = pods.Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
		}
	}
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// namePrefix lets a reader of the node's logs tell which test a namespace belongs to.
func namePrefix(test string) string {
	name := notInName.ReplaceAllString(strings.ToLower(test), "-")
	return strings.Trim(name[:min(len(name), 30)], "-") + "-"
}

// Image returns the address of a repository in the node's registry. The name chooses how a pull goes:
// "busybox", "noshell", "slow/SECONDS/NAME", "flaky/N/NAME", "wrongplatform", "private" (401),
// "forbidden" (403), "limited" (429), "broken" (503), "hang", and anything else (404).
//
// The node remembers images and counts pulls, so give slow and flaky a NAME that is new, such as the namespace.
func Image(repo string) string {
	return registry.Addr + "/" + repo
}

// RefusedImage returns the address of an image whose registry refuses connections.
func RefusedImage() string {
	return registry.ClosedAddr + "/busybox"
}
