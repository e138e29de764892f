package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

// moveTag moves a tag from the bytes "first" to "second" once one pod of a gang runs.
// later is what the pods that start after that must run.
func (co *company) moveTag(t *testing.T, repo, later string, flags ...string) {
	u := co.newUser(t)
	flags = append(flags, u.storeProxy(co.proxyPassword))
	co.serve(u, flags...)
	container := fmt.Sprintf(`image: "%s/%s:latest", imagePullPolicy: Always`, movingRegistry, repo)
	early := group{
		name: "early", run: "cat /image-name; sleep 1d", container: container,
		pod: "restartPolicy: Always, initContainers: [{name: init, command: [cat, /image-name], " + container + "}]",
	}
	late := early
	late.name, late.pod = "late", early.pod+", "+unplaced
	assertRuns := func(pod, bytes string) {
		t.Helper()
		for _, container := range []string{"init", "main"} {
			assert.Equal(t, bytes+"\n", u.awaitLog(pod, container, "\n"), "%s of %s", container, pod)
		}
	}

	co.images.Push(repo, "first")
	c := u.launch("gang", "", early, late)
	c.until("one ready pod", func(s *musterv1.Cluster) bool { return s.GetReady() == 1 })
	assertRuns("gang-early-0", "first")

	co.images.Push(repo, "second")
	co.serve(u, flags...)
	require.NoError(t, u.pods().Bind(t.Context(), &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: "gang-late-0"},
		Target:     corev1.ObjectReference{Kind: "Node", Name: u.pod("gang-early-0").Spec.NodeName},
	}, metav1.CreateOptions{}))
	c.await(up)
	assertRuns("gang-late-0", later)

	next := u.launch("next", "", early)
	require.NoError(t, u.pods().Delete(t.Context(), "gang-early-0", metav1.DeleteOptions{}))
	c.awaitCause(musterv1.Cause_CAUSE_POD_DELETED)
	c.await(up)
	assertRuns("gang-early-0-r1", later)

	// A digest is kept for its own launch only.
	next.await(up)
	assertRuns("next-early-0", "second")
}

func (co *company) privateImageIsResolved(t *testing.T) {
	u := co.newUser(t)
	co.serve(u, "--resolve-digests", u.storeProxy(co.proxyPassword))
	const image = privateRegistry + "/team/app:1"
	digest := co.images.Push("team/app", "app")
	u.storeSecret("login", corev1.SecretTypeDockerConfigJson, map[string]string{
		corev1.DockerConfigJsonKey: fmt.Sprintf(`{"auths": {%q: {"username": "team", "password": %q}}}`, privateRegistry, co.registryPassword),
	})
	private := group{container: fmt.Sprintf("image: %q", image)}

	noPod := u.expectNoPod()
	u.launch("anonymous", impatient, private).awaitFailure(musterv1.Cause_CAUSE_IMAGE_AUTH)
	noPod()

	private.pod = "imagePullSecrets: [{name: login}]"
	u.launch("known", "", private).await(up)
	assert.Equal(t, image+"@"+digest, u.pod("known-worker-0").Spec.Containers[0].Image)
}
