package main

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/manifest"
	"github.com/podmuster/muster/internal/gang/spec"
)

func TestJudgeRejectsAWrongRecovery(t *testing.T) {
	lost := loss{cause: musterv1.Cause_CAUSE_NODE_LOST, node: "n1"}
	for complaint, spoil := range map[string]func(*musterv1.Cluster){
		"another cluster": func(c *musterv1.Cluster) { c.Uid = "b" },
		"state":           func(c *musterv1.Cluster) { c.State = musterv1.State_STATE_DEGRADED },
		"2 restarts":      func(c *musterv1.Cluster) { c.Restarts = 2 },
		"cause":           func(c *musterv1.Cluster) { c.LastRestart.Cause = musterv1.Cause_CAUSE_CONTAINER_FAILED },
		"blames":          func(c *musterv1.Cluster) { c.LastRestart.Node = "n2" },
	} {
		before := &musterv1.Cluster{Uid: "a"}
		after := &musterv1.Cluster{Uid: "a", State: musterv1.State_STATE_UP, Restarts: 1, LastRestart: &musterv1.Diagnosis{Cause: lost.cause, Node: "n1"}}
		require.NoError(t, lost.judge(before, after))
		spoil(after)
		assert.ErrorContains(t, lost.judge(before, after), complaint)
	}

	pods := func(uid types.UID, node string) []corev1.Pod {
		return []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{UID: uid}, Spec: corev1.PodSpec{NodeName: node}}}
	}
	assert.NoError(t, lost.judgePods(pods("a", "n1"), pods("b", "n2")))
	assert.ErrorContains(t, lost.judgePods(pods("a", "n2"), pods("a", "n2")), "before the restart")
	assert.ErrorContains(t, lost.judgePods(pods("a", "n1"), pods("b", "n1")), "lost node")
}

func TestOnlyTheDemosOwnWorkersAreKilled(t *testing.T) {
	assert.ErrorContains(t, workers{"worker-2"}.kill(t.Context(), "worker-1"), "not one that the demo added")
}

func TestAnExampleStaysValidOnTheWorkers(t *testing.T) {
	example, err := os.ReadFile("../../examples/recovery.yaml")
	require.NoError(t, err)
	admitted, err := workers{"worker-7"}.admit(example)
	require.NoError(t, err)
	request, err := manifest.ReadLaunch(bytes.NewReader(admitted), "default")
	require.NoError(t, err)
	assert.NoError(t, spec.ValidateLaunch(request))
	assert.Contains(t, request.String(), "worker-7")
}
