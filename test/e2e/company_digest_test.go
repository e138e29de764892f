package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness/muster"
)

// moveTag moves a tag from the bytes "first" to "second" once one pod of a gang runs.
// later is what the pods that start after that must run.
func (co *company) moveTag(t *testing.T, repo, later string, flags ...string) {
	u := co.newUser(t)
	flags = append(flags, storeProxy(u, co.proxyPassword))
	co.serve(u, flags...)
	container := fmt.Sprintf(`image: "%s/%s:latest", imagePullPolicy: Always`, movingRegistry, repo)
	early := muster.Group{
		Name: "early", Run: "cat /image-name; sleep 1d", Container: container,
		Pod: "restartPolicy: Always, initContainers: [{name: init, command: [cat, /image-name], " + container + "}]",
	}
	late := early
	late.Name, late.Pod = "late", early.Pod+", "+muster.Unplaced
	assertRuns := func(pod, bytes string) {
		t.Helper()
		for _, container := range []string{"init", "main"} {
			assert.Equal(t, bytes+"\n", u.AwaitLog(pod, container, "\n"), "%s of %s", container, pod)
		}
	}

	co.images.Push(repo, "first")
	c := u.Launch("gang", "", early, late)
	c.Until("one ready pod", func(s *musterv1.Cluster) bool { return s.GetReady() == 1 })
	assertRuns("gang-early-0", "first")

	co.images.Push(repo, "second")
	co.serve(u, flags...)
	require.NoError(t, u.Pods().Bind(t.Context(), &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: "gang-late-0"},
		Target:     corev1.ObjectReference{Kind: "Node", Name: u.Pod("gang-early-0").Spec.NodeName},
	}, metav1.CreateOptions{}))
	c.Await(muster.Up)
	assertRuns("gang-late-0", later)

	next := u.Launch("next", "", early)
	require.NoError(t, u.Pods().Delete(t.Context(), "gang-early-0", metav1.DeleteOptions{}))
	c.AwaitCause(musterv1.Cause_CAUSE_POD_DELETED)
	c.Await(muster.Up)
	assertRuns("gang-early-0-r1", later)

	// A digest is kept for its own launch only.
	next.Await(muster.Up)
	assertRuns("next-early-0", "second")
}

func (co *company) privateImageIsResolved(t *testing.T) {
	u := co.newUser(t)
	co.serve(u, "--resolve-digests", storeProxy(u, co.proxyPassword))
	const image = privateRegistry + "/team/app:1"
	digest := co.images.Push("team/app", "app")
	storeSecret(u, "login", corev1.SecretTypeDockerConfigJson, map[string]string{
		corev1.DockerConfigJsonKey: fmt.Sprintf(`{"auths": {%q: {"username": "team", "password": %q}}}`, privateRegistry, co.registryPassword),
	})
	private := muster.Group{Container: fmt.Sprintf("image: %q", image)}

	noPod := expectNoPod(u)
	u.Launch("anonymous", impatient, private).AwaitFailure(musterv1.Cause_CAUSE_IMAGE_AUTH)
	noPod()

	private.Pod = "imagePullSecrets: [{name: login}]"
	u.Launch("known", "", private).Await(muster.Up)
	assert.Equal(t, image+"@"+digest, u.Pod("known-worker-0").Spec.Containers[0].Image)
}
