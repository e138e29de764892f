package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/muster"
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

func awaitGivenUp(c *muster.Cluster, attempt int) {
	c.T.Helper()
	c.Until("an attempt given up", func(s *musterv1.Cluster) bool {
		return len(s.GetAttempts()) > attempt && s.GetAttempts()[attempt].GetDiagnosis() != nil
	})
}

func TestFailoverOverTwoBadOptionsSurvivesKills(t *testing.T) {
	t.Parallel()
	s := muster.StartServer(t, node.Kubeconfig(t))
	u := muster.UserOf(t, s)
	request := u.Request("train", "fallbacks: ["+imageFallback("private")+", "+imageFallback("busybox")+"]",
		muster.Group{Replicas: 2, Container: "image: REGISTRY/missing"})
	// The finalizer holds each attempt's pods, so that the kills come exactly between two attempts.
	request.Spec.Groups[0].Template.Fields["metadata"] = muster.StructOf(t, "finalizers: [test.invalid/hold]")
	c := u.Submit(request)

	for attempt, held := range [][]string{{"train-worker-0", "train-worker-1"}, {"train-worker-0-f1", "train-worker-1-f1"}} {
		awaitGivenUp(c, attempt)
		harness.Eventually(t, func(collect *assert.CollectT) {
			for _, pod := range c.OwnPods() {
				assert.NotNil(collect, pod.DeletionTimestamp)
			}
		})
		s.Process.Kill()
		require.Equal(t, held, muster.Names(c.OwnPods()), "the next attempt waits for these to go")
		for _, name := range held {
			u.PatchPod(name, `{"metadata": {"finalizers": null}}`)
		}
		s.Start(t)
	}

	status := c.Await(muster.Up)
	assert.Equal(t, []musterv1.State{muster.Init, muster.Up}, c.States())
	assert.Equal(t, []string{"primary CAUSE_IMAGE_NOT_FOUND", "private CAUSE_IMAGE_AUTH", "busybox CAUSE_UNSPECIFIED"}, attempts(status))
	assert.Nil(t, status.GetDiagnosis())
	assert.Equal(t, []string{"train-worker-0-f2", "train-worker-1-f2"}, muster.Names(c.OwnPods()))
	assert.Regexp(t, `Attempts: +primary: IMAGE_NOT_FOUND\. .*\n +private: IMAGE_AUTH\. .*\n +busybox: came up`, u.Run(0, "status", "train").Stdout.String())
	for _, pod := range c.OwnPods() {
		u.PatchPod(pod.Name, `{"metadata": {"finalizers": null}}`)
	}
}

func TestFailoverDoesNotWaitForEverOnAStuckPod(t *testing.T) {
	u := muster.NewUser(t)
	request := u.Request("train", `timeouts: {schedule: 5s}, fallbacks: [{name: any, patch: {metadata: null, spec: {nodeSelector: null}}}]`,
		muster.Group{Pod: "nodeSelector: {pool: spot}"})
	request.Spec.Groups[0].Template.Fields["metadata"] = muster.StructOf(t, "finalizers: [test.invalid/hold]")
	c := u.Submit(request)
	assert.Equal(t, []string{"primary CAUSE_SCHEDULING_NO_MATCHING_NODE", "any CAUSE_UNSPECIFIED"}, attempts(c.Await(muster.Up)))
	assert.Equal(t, []string{"train-worker-0", "train-worker-0-f1"}, muster.Names(c.OwnPods()))
	u.PatchPod("train-worker-0", `{"metadata": {"finalizers": null}}`)
	c.Terminate()
}

func TestFailoverFromARefusalEndsAtTheUsersOwnFault(t *testing.T) {
	u := muster.NewUser(t)
	setQuota(u, corev1.ResourceRequestsCPU, "100m")
	p := u.CLI(`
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
	require.Equal(t, 1, p.Wait(t), p.Text())
	assert.Regexp(t, `(?s)Gave up on primary: QUOTA_EXCEEDED.*Trying fallback small.*FAILED.*Cause: +SETUP_FAILED`, p.Stdout.String())
	assert.Equal(t, []string{"primary CAUSE_QUOTA_EXCEEDED", "small CAUSE_SETUP_FAILED"}, attempts(u.Get("train")))
	harness.Eventually(t, func(c *assert.CollectT) {
		pods, err := u.Pods().List(t.Context(), metav1.ListOptions{})
		require.NoError(c, err)
		assert.Empty(c, muster.Names(pods.Items))
	})
}
