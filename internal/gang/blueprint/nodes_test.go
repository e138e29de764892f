package blueprint

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/podmeta"
)

func TestARestartAvoidsBadNodesWithinItsOwnAffinity(t *testing.T) {
	pod := drawAt(t, Site{}, Launch{LostNodes: []AvoidedNode{{"lost", "uid-lost"}}, FaultyNodes: []AvoidedNode{{"bad", "uid-bad"}, {Name: "worse"}}, Renames: 2, Spec: &musterv1.ClusterSpec{
		Groups: []*musterv1.Group{group(t, "w", 1, `spec:
  containers: [{name: main}]
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
    {matchExpressions: [{key: pool, operator: In, values: [a]}]}, {matchExpressions: [{key: pool, operator: In, values: [b]}]}]}}}`)},
	}}).Pod(podmeta.Place{})
	assert.Equal(t, []string{"train-w-0-n2", "train-w-0"}, []string{pod.Name, pod.Spec.Hostname})

	node := func(name, pool string) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pool": pool, podmeta.NodeLabelUID: "uid-" + name}}}
	}
	for n, want := range map[*corev1.Node]bool{node("good", "a"): true, node("lost", "b"): true, node("bad", "a"): false, node("worse", "b"): false, node("other", "c"): false} {
		allowed, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(n)
		require.NoError(t, err)
		assert.Equal(t, want, allowed, n.Name)
	}
	preferred, err := nodeaffinity.NewPreferredSchedulingTerms(pod.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	require.NoError(t, err)
	assert.Greater(t, preferred.Score(node("good", "a")), preferred.Score(node("lost", "b")))
}

// Karpenter passes over a pod with matchFields, or with a requirement on the hostname label.
func TestARestartThatAvoidsNodesCanStillGetANewOne(t *testing.T) {
	affinity := drawAt(t, Site{}, Launch{
		LostNodes: []AvoidedNode{{"lost", "1"}}, FaultyNodes: []AvoidedNode{{"bad", "2"}, {"worse", "3"}},
		Spec: &musterv1.ClusterSpec{Groups: []*musterv1.Group{group(t, "w", 1, plain)}},
	}).Pod(podmeta.Place{}).Spec.Affinity.NodeAffinity
	noneOf := func(uids ...string) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: podmeta.NodeLabelUID, Operator: corev1.NodeSelectorOpNotIn, Values: uids}}}
	}
	assert.Equal(t, noneOf("1"), affinity.PreferredDuringSchedulingIgnoredDuringExecution[0].Preference)
	assert.Equal(t, []corev1.NodeSelectorTerm{noneOf("2", "3")}, affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms)
}

func TestAutoscalersLeaveAPodAloneUnlessItsTemplateSaysOtherwise(t *testing.T) {
	pod := draw(t, nil, group(t, "w", 1, plain)).Pod(podmeta.Place{})
	assert.Subset(t, pod.Annotations, map[string]string{"karpenter.sh/do-not-disrupt": "true", "cluster-autoscaler.kubernetes.io/safe-to-evict": "false"})
	pod = draw(t, nil, group(t, "w", 1, "metadata: {annotations: {karpenter.sh/do-not-disrupt: 'false'}}\n"+plain)).Pod(podmeta.Place{})
	assert.Equal(t, "false", pod.Annotations["karpenter.sh/do-not-disrupt"])
}

func TestALongNodeLostOutlastsKubernetesEviction(t *testing.T) {
	tolerations := func(nodeLost time.Duration, template string) []corev1.Toleration {
		return drawAt(t, Site{}, Launch{
			Timeouts: &musterv1.Timeouts{NodeLost: durationpb.New(nodeLost)}, Spec: &musterv1.ClusterSpec{Groups: []*musterv1.Group{group(t, "w", 1, template)}},
		}).Pod(podmeta.Place{}).Spec.Tolerations
	}
	assert.Empty(t, tolerations(30*time.Second, plain))
	assert.EqualValues(t, 3660, *tolerations(time.Hour, plain)[0].TolerationSeconds)
	assert.Len(t, tolerations(time.Hour, "spec: {containers: [{name: main}], tolerations: [{operator: Exists}]}"), 1)
}
