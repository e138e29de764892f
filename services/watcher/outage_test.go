package watcher

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// nodesIn returns nodes of a zone whose readiness last changed at some Unix times.
func nodesIn(zone string, seconds ...int64) (all []*corev1.Node) {
	for _, each := range seconds {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelTopologyZone: zone, "pool": "gpu"}}}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, LastTransitionTime: metav1.Unix(each, 0)}}
		trimNode(node)
		all = append(all, node)
	}
	return all
}

func TestANodesClockRunsOnlyWhileAnotherIsReachable(t *testing.T) {
	assert.Zero(t, contactTime(nil))
	assert.Equal(t, time.Unix(1500, 0), contactTime(nodesIn("a", 2000, 1500)), "the outage of them all ended then")
}

func TestANodesClockStopsDuringAnOutageOfItsZone(t *testing.T) {
	elsewhere := nodesIn("b", 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)
	for name, tc := range map[string]struct {
		reachable []int64
		silent    int
		want      time.Time
	}{
		"two of three are too few":      {[]int64{5}, 2, time.Unix(5, 0)},
		"three of six are under 55%":    {[]int64{5, 5, 5}, 3, time.Unix(5, 0)},
		"three of five":                 {[]int64{5, 5}, 3, time.Time{}},
		"eleven of twenty":              {[]int64{5, 5, 5, 5, 5, 5, 5, 5, 5}, 11, time.Time{}},
		"it ends when enough are back":  {[]int64{2000, 5, 1500, 1400}, 1, time.Unix(1500, 0)},
		"a whole zone is down for real": {nil, 5, time.Unix(1, 0)},
	} {
		reachable := append(nodesIn("a", tc.reachable...), elsewhere...)
		unreachable := nodesIn("a", make([]int64, tc.silent)...)
		assert.Equal(t, tc.want, zoneContactTime(zone{name: "a"}, contactTime(reachable), reachable, unreachable), name)
	}
}
