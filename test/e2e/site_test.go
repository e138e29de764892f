package e2e

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness/muster"
	"github.com/podmuster/muster/test/harness/node"
)

func siteUser(t *testing.T, flags func(namespace string) []string) *muster.User {
	t.Helper()
	t.Parallel()
	s := muster.NewServer(t, node.Kubeconfig(t), t.TempDir())
	u := muster.UserOf(t, s)
	s.Start(t, flags(u.Namespace)...)
	return u
}

func TestSiteSettingsReachEveryContainer(t *testing.T) {
	config := filepath.Join(t.TempDir(), "pod.yaml")
	require.NoError(t, os.WriteFile(config, []byte(`
spec:
  volumes: [{name: ca, emptyDir: {}}]
  initContainers: [{name: trust, image: `+node.Image("busybox")+`, command: [sh, -c, 'echo "$HTTPS_PROXY" >/ca/seen']}]
  containers: [{name: "*", volumeMounts: [{name: ca, mountPath: /ca}]}]`), 0o600))
	u := siteUser(t, func(namespace string) []string {
		return []string{"--pod-config", config, "--proxy-secret", namespace + "/site", "--no-proxy", "corp.invalid", "--cluster-ranges", ""}
	})
	secret := func(name string, data map[string]string) {
		_, err := u.Kube.CoreV1().Secrets(u.Namespace).Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: data}, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	show := muster.Group{Setup: `echo "[$(cat /ca/seen) $http_proxy $NO_PROXY]"`}

	c := u.Launch("train", "timeouts: {blocked: 0s}", show)
	assert.Contains(t, c.AwaitCause(musterv1.Cause_CAUSE_CONFIG_INVALID).GetDiagnosis().GetMessage(), "proxy Secret")
	assert.Empty(t, c.OwnPods())
	secret("site", map[string]string{"HTTP_PROXY": "http://site.invalid\n", "https_proxy": "http://me:$$(A)@site.invalid", "NO_PROXY": "loses.invalid"})
	secret("own", map[string]string{"HTTP_PROXY": "http://own.invalid", "HTTPS_PROXY": "http://own.invalid:1"})
	overriding := u.Launch("other", "proxy: {secretName: own}", show)

	c.Await(muster.Up)
	ranges, err := u.Kube.NetworkingV1().ServiceCIDRs().Get(t.Context(), "kubernetes", metav1.GetOptions{})
	require.NoError(t, err)
	seen := u.AwaitLog("train-worker-0", "main", "]")
	assert.Contains(t, seen, "[http://me:$$(A)@site.invalid http://site.invalid corp.invalid,localhost,")
	assert.Contains(t, seen, ",169.254.0.0/16,")
	assert.Contains(t, seen, ",.muster-train,"+ranges.Spec.CIDRs[0]+"]")
	overriding.Await(muster.Up)
	u.AwaitLog("other-worker-0", "main", "[http://own.invalid:1 http://own.invalid corp.invalid,")
}

func TestImagesAreCheckedBeforeAnyPodExists(t *testing.T) {
	images := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(images.Close)
	host := strings.TrimPrefix(images.URL, "http://")
	tag, err := name.NewTag(host + "/app:1")
	require.NoError(t, err)
	require.NoError(t, remote.Write(tag, empty.Image))
	digest, err := empty.Image.Digest()
	require.NoError(t, err)
	u := siteUser(t, func(string) []string {
		return []string{"--resolve-digests", "--resolve-allow", host, "--skip-resolving", "*.invalid"}
	})

	gang := muster.Group{Container: "image: '" + host + "/app:2'", Pod: muster.Unplaced + ", initContainers: [{name: first, image: nodes.invalid/app}]"}
	fallback := "fallbacks: [{name: older, patch: {spec: {containers: [{name: main, image: '" + host + "/app:1'}]}}}]"
	checks := dryRun(u, u.Request("train", fallback, gang))
	assert.Equal(t, []string{"CAUSE_IMAGE_NOT_FOUND CLASS_PERMANENT"}, problemsOf(checks[0]))
	assert.Empty(t, checks[1].GetProblems())
	assert.Equal(t, map[string]string{host + "/app:1": digest.String()}, checks[1].GetDigests())
	assert.Contains(t, checks[1].GetNotes()[0], "--skip-resolving")

	c := u.Launch("train", fallback, gang)
	status := c.AwaitStage(musterv1.Stage_STAGE_SCHEDULING)
	assert.Equal(t, []string{"primary CAUSE_IMAGE_NOT_FOUND", "older CAUSE_UNSPECIFIED"}, attempts(status))
	for _, earlier := range c.History() {
		assert.True(t, len(earlier.GetAttempts()) == 2 || earlier.GetCurrent() == 0, "the first attempt had no pod")
	}
	pod := u.Pod("train-worker-0-f1").Spec
	assert.Equal(t, []string{"nodes.invalid/app", host + "/app:1@" + digest.String()}, []string{pod.InitContainers[0].Image, pod.Containers[0].Image})
}
