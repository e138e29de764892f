package blueprint

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/podmeta"
)

func TestEachRunIsOnePodGroup(t *testing.T) {
	const once = `spec: {restartPolicy: Never, containers: [{name: main, image: app.invalid}]}`
	site := Site{PodConfig: &corev1.PodTemplateSpec{}}
	site.PodConfig.Labels = map[string]string{podmeta.KueueLabelPriority: "site", podmeta.KueueLabelManaged: "true"}
	queued := func(queue *musterv1.Queue, workers string) *Blueprint {
		groups := []*musterv1.Group{group(t, "head", 1, once), group(t, "worker", 2, workers)}
		return drawAt(t, site, Launch{Spec: &musterv1.ClusterSpec{Groups: groups}, Queue: queue})
	}

	b := queued(&musterv1.Queue{Name: "team"}, once)
	pod := b.Pod(podmeta.Place{Rank: 2, Generation: 1})
	assert.Subset(t, pod.Labels, map[string]string{podmeta.KueueLabelQueue: "team", podmeta.KueueLabelGroup: "train-uid-0"})
	assert.Subset(t, pod.Annotations, map[string]string{podmeta.KueueAnnotationCount: "3", podmeta.KueueAnnotationRetriable: "false"})
	assert.NotContains(t, pod.Labels, podmeta.KueueLabelPriority)
	assert.False(t, podmeta.KueueManages(pod), "only Kueue may say so")
	assert.NotContains(t, pod.Annotations, podmeta.KueueAnnotationServing)
	assert.Equal(t, "train-uid-1", b.Pod(podmeta.Place{Run: 1}).Labels[podmeta.KueueLabelGroup])

	b.cluster.Name, b.cluster.Uid = strings.Repeat("a", 56), "0b0e5a4e-5a0b-4d0e-9d3c-6f1d2c3b4a59"
	assert.Empty(t, validation.IsDNS1123Label(b.Pod(podmeta.Place{Run: 1<<32 - 1}).Labels[podmeta.KueueLabelGroup]))

	head := queued(&musterv1.Queue{Name: "team", PriorityClass: "high"}, strings.Replace(once, "Never", "OnFailure", 1)).Pod(podmeta.Place{})
	assert.Equal(t, "high", head.Labels[podmeta.KueueLabelPriority])
	assert.Equal(t, "true", head.Annotations[podmeta.KueueAnnotationServing])

	assert.NotContains(t, queued(nil, once).Pod(podmeta.Place{}).Labels, podmeta.KueueLabelGroup)
}
