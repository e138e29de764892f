package room

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podmuster/muster/internal/gang/podmeta"
)

const gpu = "nvidia.com/gpu"

type edit = func(*corev1.Pod)

func pod(cluster string, gpus int64, edits ...edit) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ml", Labels: map[string]string{podmeta.LabelClusterUID: cluster}}}
	p.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{gpu: *resource.NewQuantity(gpus, resource.DecimalSI)}}}}
	for _, change := range edits {
		change(p)
	}
	return p
}

func node(pods ...*corev1.Pod) Node {
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"pool": "a", corev1.LabelHostname: "n"}}}
	n.Status.Allocatable = corev1.ResourceList{gpu: resource.MustParse("4"), corev1.ResourcePods: resource.MustParse("10")}
	return Node{n, pods}
}

func selecting(pool string) edit {
	return func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"pool": pool} }
}

func unschedulable(words string) edit {
	return func(p *corev1.Pod) {
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable", Message: words}}
	}
}

func TestWhoMustGo(t *testing.T) {
	port := func(p *corev1.Pod) { p.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 29500}} }
	alone := func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{}},
		}}}
	}
	claims := func(p *corev1.Pod) { p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} }
	tainted := node(pod("young", 4))
	tainted.Spec.Taints = []corev1.Taint{{Key: "team", Effect: corev1.TaintEffectNoSchedule}}
	tolerant := func(p *corev1.Pod) { p.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}} }
	one := func(p *corev1.Pod) []*corev1.Pod { return []*corev1.Pod{p} }
	for name, tc := range map[string]struct {
		pending []*corev1.Pod
		nodes   []Node
		want    []string
	}{
		"the youngest is enough":         {one(pod("old", 2)), []Node{node(pod("middle", 4)), node(pod("young", 4))}, []string{"young"}},
		"two share the node":             {one(pod("old", 4)), []Node{node(pod("middle", 2), pod("young", 2))}, []string{"middle", "young"}},
		"each frees a place":             {[]*corev1.Pod{pod("old", 4), pod("old", 4)}, []Node{node(pod("middle", 4)), node(pod("young", 4))}, []string{"middle", "young"}},
		"only the middle one helps":      {one(pod("old", 4)), []Node{node(pod("middle", 4)), node(pod("young", 2), pod("", 2))}, []string{"middle"}},
		"room is free already":           {one(pod("old", 2)), []Node{node(pod("young", 2))}, nil},
		"too large for any node":         {one(pod("old", 8)), []Node{node(pod("young", 4))}, nil},
		"others hold what it lacks":      {one(pod("old", 2)), []Node{node(pod("young", 0), pod("", 4))}, nil},
		"it wants another pool":          {one(pod("old", 2, selecting("b"))), []Node{node(pod("young", 4))}, nil},
		"a taint keeps it off":           {one(pod("old", 2)), []Node{tainted}, nil},
		"unless it tolerates that":       {one(pod("old", 2, tolerant)), []Node{tainted}, []string{"young"}},
		"a host port":                    {one(pod("old", 0, port)), []Node{node(pod("middle", 0, port), pod("young", 0))}, []string{"middle"}},
		"its own anti-affinity":          {one(pod("old", 0, alone)), []Node{node(pod("young", 0))}, []string{"young"}},
		"the holder's anti-affinity":     {one(pod("old", 0)), []Node{node(pod("young", 0, alone))}, []string{"young"}},
		"devices that are held by claim": {one(pod("old", 0, claims, unschedulable("cannot allocate all claims"))), []Node{node(pod("young", 0, claims))}, []string{"young"}},
	} {
		assert.ElementsMatch(t, tc.want, Needed(tc.pending, Layout{Nodes: tc.nodes}, []string{"middle", "young"}), name)
	}
}

func TestWhichPodsWantRoom(t *testing.T) {
	full := unschedulable("0/2 nodes are available: 2 Insufficient nvidia.com/gpu.")
	assert.True(t, Wants(pod("old", 2, full)))
	assert.False(t, Wants(pod("old", 2)), "the scheduler has yet to try")
	assert.False(t, Wants(pod("old", 2, unschedulable(`persistentvolumeclaim "data" not found`))))
	const otherZone = "1 node(s) didn't match PersistentVolume's node affinity"
	assert.True(t, Wants(pod("old", 2, unschedulable("0/2 nodes are available: 1 Insufficient nvidia.com/gpu, "+otherZone))))
	assert.False(t, Wants(pod("old", 2, unschedulable("0/1 nodes are available: "+otherZone))), "no node is in the volume's zone")
	assert.False(t, Wants(pod("old", 2, full, func(p *corev1.Pod) { p.Status.NominatedNodeName = "n" })))
}

func TestWithoutNodesTheSchedulersWordDecides(t *testing.T) {
	pending := []*corev1.Pod{pod("old", 2, selecting("a"), unschedulable("2 Insufficient nvidia.com/gpu."))}
	assert.True(t, SeemsToNeed(pending, []*corev1.Pod{pod("young", 1)}))
	assert.False(t, SeemsToNeed(pending, []*corev1.Pod{pod("young", 1, selecting("b"))}))
	assert.False(t, SeemsToNeed([]*corev1.Pod{pod("old", 2, unschedulable("2 Insufficient cpu."))}, []*corev1.Pod{pod("young", 1)}))
}
