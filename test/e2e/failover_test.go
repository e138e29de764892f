package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness/node"
)

func imageFallback(repository string) string {
	return "{name: " + repository + ", patch: {spec: {containers: [{name: main, image: '" + node.Image(repository) + "'}]}}}"
}

func attempts(status *musterv1.Cluster) (told []string) {
	for _, attempt := range status.GetAttempts() {
		told = append(told, attempt.GetName()+" "+attempt.GetDiagnosis().GetCause().String())
	}
	return told
}

func (c *cluster) awaitGivenUp(attempt int) {
	c.t.Helper()
	c.until("an attempt given up", func(s *musterv1.Cluster) bool {
		return len(s.GetAttempts()) > attempt && s.GetAttempts()[attempt].GetDiagnosis() != nil
	})
}

func TestFailoverOverTwoBadOptionsSurvivesKills(t *testing.T) {
	t.Parallel()
	s := ownServer(t, node.Kubeconfig(t))
	u := userOf(t, s)
	request := u.request("train", "fallbacks: ["+imageFallback("private")+", "+imageFallback("busybox")+"]",
		group{replicas: 2, container: "image: REGISTRY/missing"})
	// The finalizer holds each attempt's pods, so that the kills come exactly between two attempts.
	request.Spec.Groups[0].Template.Fields["metadata"] = structOf(t, "finalizers: [test.invalid/hold]")
	c := u.submit(request)

	for attempt, held := range [][]string{{"train-worker-0", "train-worker-1"}, {"train-worker-0-f1", "train-worker-1-f1"}} {
		c.awaitGivenUp(attempt)
		eventually(t, func(collect *assert.CollectT) {
			for _, pod := range c.ownPods() {
				assert.NotNil(collect, pod.DeletionTimestamp)
			}
		})
		s.process.kill()
		require.Equal(t, held, names(c.ownPods()), "the next attempt waits for these to go")
		for _, name := range held {
			u.patchPod(name, `{"metadata": {"finalizers": null}}`)
		}
		s.start(t)
	}

	status := c.await(up)
	assert.Equal(t, []musterv1.State{initial, up}, c.states())
	assert.Equal(t, []string{"primary CAUSE_IMAGE_NOT_FOUND", "private CAUSE_IMAGE_AUTH", "busybox CAUSE_UNSPECIFIED"}, attempts(status))
	assert.Nil(t, status.GetDiagnosis())
	assert.Equal(t, []string{"train-worker-0-f2", "train-worker-1-f2"}, names(c.ownPods()))
	assert.Regexp(t, `Attempts: +primary: IMAGE_NOT_FOUND\. .*\n +private: IMAGE_AUTH\. .*\n +busybox: came up`, u.run(0, "status", "train").stdout.String())
	for _, pod := range c.ownPods() {
		u.patchPod(pod.Name, `{"metadata": {"finalizers": null}}`)
	}
}

func TestFailoverDoesNotWaitForEverOnAStuckPod(t *testing.T) {
	u := newUser(t)
	request := u.request("train", `timeouts: {schedule: 5s}, fallbacks: [{name: any, patch: {metadata: null, spec: {nodeSelector: null}}}]`,
		group{pod: "nodeSelector: {pool: spot}"})
	request.Spec.Groups[0].Template.Fields["metadata"] = structOf(t, "finalizers: [test.invalid/hold]")
	c := u.submit(request)
	assert.Equal(t, []string{"primary CAUSE_SCHEDULING_NO_MATCHING_NODE", "any CAUSE_UNSPECIFIED"}, attempts(c.await(up)))
	assert.Equal(t, []string{"train-worker-0", "train-worker-0-f1"}, names(c.ownPods()))
	u.patchPod("train-worker-0", `{"metadata": {"finalizers": null}}`)
	c.terminate()
}

func TestFailoverFromARefusalEndsAtTheUsersOwnFault(t *testing.T) {
	u := newUser(t)
	u.setQuota(corev1.ResourceRequestsCPU, "100m")
	p := u.muster(`
apiVersion: podmuster.io/v1alpha1
kind: MusterCluster
metadata: {name: train}
spec:
  groups:
    - name: worker
      setup: exit 3
      template: {spec: {containers: [{name: main, image: REGISTRY/busybox, resources: {requests: {cpu: 1}}}]}}
  fallbacks:
    - {name: small, patch: {spec: {containers: [{name: main, resources: {requests: {cpu: 10m}}}]}}}
    - {name: never, patch: {}}
`, "launch", "-f", "-")
	require.Equal(t, 1, p.wait(t), p.text())
	assert.Regexp(t, `(?s)Gave up on primary: QUOTA_EXCEEDED.*Trying fallback small.*FAILED.*Cause: +SETUP_FAILED`, p.stdout.String())
	assert.Equal(t, []string{"primary CAUSE_QUOTA_EXCEEDED", "small CAUSE_SETUP_FAILED"}, attempts(u.get("train")))
	eventually(t, func(c *assert.CollectT) {
		pods, err := u.pods().List(t.Context(), metav1.ListOptions{})
		require.NoError(c, err)
		assert.Empty(c, names(pods.Items))
	})
}
