package blueprint

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/podmeta"
)

func TestARelabelledPodEqualsANewOne(t *testing.T) {
	template, err := structpb.NewStruct(map[string]any{
		"metadata": map[string]any{"labels": map[string]any{"tier": "own"}},
		"spec":     map[string]any{"containers": []any{map[string]any{"name": "main", "image": "registry.invalid/app"}}},
	})
	require.NoError(t, err)
	labelled := func(labels, annotations map[string]string) *Blueprint {
		cluster := &musterv1.Cluster{Name: "c", Labels: labels, Annotations: annotations, Resource: &musterv1.Resource{Uid: "r"}}
		b, err := New(Launch{Cluster: cluster, Spec: &musterv1.ClusterSpec{Groups: []*musterv1.Group{{Name: "w", Replicas: new(int32(1)), Template: template}}}}, Site{})
		require.NoError(t, err)
		return b
	}
	before := labelled(map[string]string{"team": "a", "old": "x", "tier": "all"}, map[string]string{"note": "1"})
	after := labelled(map[string]string{"team": "b"}, map[string]string{"other": `"2"`})
	pod := before.Pod(podmeta.Place{})
	assert.Empty(t, before.Relabel(pod, 0))

	data, err := strategicpatch.StrategicMergePatch([]byte(asJSON(pod)), []byte(after.Relabel(pod, 0)), pod)
	require.NoError(t, err)
	var patched corev1.Pod
	require.NoError(t, json.Unmarshal(data, &patched))
	assert.Equal(t, after.Pod(podmeta.Place{}).ObjectMeta, patched.ObjectMeta)
	assert.Equal(t, "own", patched.Labels["tier"])
	assert.Empty(t, after.Relabel(&patched, 0))
}
