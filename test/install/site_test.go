package install

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/node"
)

const (
	home        = "muster-system"
	chart       = "../../deploy/chart"
	siteValues  = "testdata/site.yaml"
	secretProxy = "http://muster:hunter2@proxy.invalid:3128"
)

// run returns a command's output. Its error holds what the command complained of.
func run(command *exec.Cmd, input string) (string, error) {
	var complaints bytes.Buffer
	command.Stdin, command.Stderr = strings.NewReader(input), &complaints
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", command, err, &complaints)
	}
	return string(output), err
}

func must(t *testing.T, command *exec.Cmd, input string) string {
	t.Helper()
	output, err := run(command, input)
	require.NoError(t, err, output)
	return output
}

func kubectl(t *testing.T, args ...string) *exec.Cmd {
	// The node has a /run of its own.
	return node.Command(t, append([]string{"kubectl", "--cache-dir=/run/kubectl"}, args...)...)
}

func helmProgram() string { return cmp.Or(os.Getenv("MUSTER_TEST_HELM"), "helm") }

// prepare starts a node that has the image, the CRD, and a volume for each NATS server.
func prepare(t *testing.T, servers int) {
	t.Helper()
	node.Kubeconfig(t)
	archive := buildImage(t, "../..")

	node.Own(t, "install")
	t.Cleanup(func() {
		if t.Failed() {
			describe(t)
		}
	})
	must(t, node.Command(t, "ctr", "-n", "k8s.io", "images", "import", archive), "")
	must(t, kubectl(t, "apply", "-f", "../../deploy/crds"), "")
	for server := range servers {
		// The node has a /var/lib of its own. The kubelet gives no fsGroup to a hostPath.
		path := fmt.Sprint("/var/lib/nats-", server)
		must(t, node.Command(t, "install", "-d", "-o", "65532", path), "")
		must(t, kubectl(t, "create", "-f", "-"), fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: nats-%d}
spec: {capacity: {storage: 10Gi}, accessModes: [ReadWriteOnce], hostPath: {path: %s}}`, server, path))
	}
}

// buildImage returns the path of an archive with the image of a source tree.
func buildImage(t *testing.T, source string, args ...string) string {
	archive := filepath.Join(t.TempDir(), "image.tar")
	build := exec.CommandContext(t.Context(), "go", "run", "./hack/images", "-trimpath=false", "-platforms", "linux/"+runtime.GOARCH, "-o", archive)
	build.Args = append(build.Args, args...)
	build.Dir = source
	must(t, build, "")
	return archive
}

// makeHome makes a namespace that enforces Pod Security's strictest level.
func makeHome(t *testing.T) {
	t.Helper()
	must(t, kubectl(t, "apply", "-f", "-"), `
apiVersion: v1
kind: Namespace
metadata: {name: `+home+`, labels: {pod-security.kubernetes.io/enforce: restricted}}`)
}

// installChart installs or upgrades.
func installChart(t *testing.T, args ...string) {
	t.Helper()
	makeHome(t)
	must(t, kubectl(t, "-n", home, "apply", "-f", "-"), `
apiVersion: v1
kind: Secret
metadata: {name: proxy}
stringData: {HTTPS_PROXY: "`+secretProxy+`"}`)
	if *lifetime != 0 {
		args = append(args, "--set", fmt.Sprintf("keeper.extraArgs={--certificate-lifetime=%s,--ca-lifetime=%s}", *lifetime, *lifetime))
	}
	// Frequent snapshots make the services use their rights to them.
	helm(t, append([]string{"upgrade", "--install", "muster", chart, "--reset-then-reuse-values",
		"--values", siteValues, "--set", "image=" + presentImage, "--set", "statusd.extraArgs={--snapshot-interval=1s}"}, args...)...)
	awaitReady(t)
}

func helm(t *testing.T, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), helmProgram(), append(args, "--kubeconfig", node.Kubeconfig(t), "--namespace", home)...)
	// Helm has variables that would override the kubeconfig's server.
	command.Env = []string{"HOME=" + t.TempDir()}
	must(t, command, "")
}

// awaitReady waits until each workload has all its pods, up to date and ready, and no others.
func awaitReady(t *testing.T) {
	t.Helper()
	client := node.Client(t)
	harness.Eventually(t, func(c *assert.CollectT) {
		deployments, err := client.AppsV1().Deployments(home).List(t.Context(), metav1.ListOptions{})
		require.NoError(c, err)
		sets, err := client.AppsV1().StatefulSets(home).List(t.Context(), metav1.ListOptions{})
		require.NoError(c, err)
		var wanted int32
		for _, d := range deployments.Items {
			wanted += *d.Spec.Replicas
			require.Equal(c, []any{d.Generation, *d.Spec.Replicas}, []any{d.Status.ObservedGeneration, d.Status.UpdatedReplicas}, d.Name)
		}
		for _, s := range sets.Items {
			wanted += *s.Spec.Replicas
			require.Equal(c, []any{s.Generation, *s.Spec.Replicas}, []any{s.Status.ObservedGeneration, s.Status.UpdatedReplicas}, s.Name)
		}
		pods, err := client.CoreV1().Pods(home).List(t.Context(), metav1.ListOptions{})
		require.NoError(c, err)
		require.NotZero(c, wanted)
		require.Len(c, pods.Items, int(wanted))
		for _, pod := range pods.Items {
			assert.True(c, ready(pod), "%s is not ready", pod.Name)
		}
	})
}

func ready(pod corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil
		}
	}
	return false
}

// logs returns what Muster's running containers have written.
func logs(t *testing.T) string {
	output, err := run(kubectl(t, "-n", home, "logs", "-l", "app.kubernetes.io/name=muster", "--prefix", "--tail=-1", "--ignore-errors"), "")
	assert.NoError(t, err)
	return output
}

func describe(t *testing.T) {
	objects, err := run(kubectl(t, "get", "-A", "pods,musterclusters,events"), "")
	t.Log(objects, err, logs(t))
}

// secret returns a NATS user's password.
func secret(t *testing.T, user string) string {
	t.Helper()
	return secretFile(t, "muster-nats-"+user, "password")
}

func secretFile(t *testing.T, name, key string) string {
	t.Helper()
	found, err := node.Client(t).CoreV1().Secrets(home).Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	require.NotEmpty(t, found.Data[key])
	return string(found.Data[key])
}
