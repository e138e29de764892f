package room

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podmuster/muster/internal/gang/podmeta"
)

const zone = corev1.LabelTopologyZone

func in(name string, pods ...*corev1.Pod) Node {
	n := node(pods...)
	n.Labels[zone] = name
	return n
}

// unsurveyed is a node that is known only by its labels.
func unsurveyed(n Node) Node {
	n.Status = corev1.NodeStatus{}
	return n
}

func podsOf(cluster string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{podmeta.LabelClusterUID: cluster}}
}

func near(cluster string) edit {
	return func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: zone, LabelSelector: podsOf(cluster)}},
		}}
	}
}

func apartFrom(cluster, key string) edit {
	return func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: podsOf(cluster)}},
		}}
	}
}

type constraint = corev1.TopologySpreadConstraint

func spreading(edits ...func(*constraint)) edit {
	return func(p *corev1.Pod) {
		c := constraint{MaxSkew: 1, TopologyKey: zone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: podsOf("old")}
		for _, change := range edits {
			change(&c)
		}
		p.Spec.TopologySpreadConstraints = []constraint{c}
	}
}

func TestWhetherRoomInAZoneIsOfUse(t *testing.T) {
	soft := func(c *constraint) { c.WhenUnsatisfiable = corev1.ScheduleAnyway }
	threeZones := func(c *constraint) { c.MinDomains = new(int32(3)) }
	honourTaints := func(c *constraint) { c.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor) }
	byGroup := func(c *constraint) { c.MatchLabelKeys = []string{podmeta.LabelGroup} }
	late := func(p *corev1.Pod) { p.Labels[podmeta.LabelGroup] = "late" }
	elsewhere := func(p *corev1.Pod) { p.Namespace = "other" }
	tainted, otherPool := in("b"), in("b")
	tainted.Spec.Taints, otherPool.Labels["pool"] = []corev1.Taint{{Key: "team", Effect: corev1.TaintEffectNoSchedule}}, "b"
	placed := pod("old", 0)

	// The young gang fills a node in zone a.
	for name, tc := range map[string]struct {
		pending *corev1.Pod
		others  []Node
		needed  bool
	}{
		"its gang is in that zone":          {pod("old", 4, near("old")), []Node{in("a", placed)}, true},
		"its gang is in another":            {pod("old", 4, near("old")), []Node{in("b", placed)}, false},
		"it is the first of its kind":       {pod("old", 4, near("old")), nil, true},
		"what it needs is nowhere":          {pod("old", 4, near("cache")), nil, false},
		"or in another namespace":           {pod("old", 4, near("cache")), []Node{in("a", pod("cache", 0, elsewhere))}, false},
		"it needs the holder itself":        {pod("old", 4, near("young")), nil, false},
		"it shuns a pod in that zone":       {pod("old", 4, apartFrom("noisy", zone)), []Node{in("a", pod("noisy", 0))}, false},
		"it shuns one in another":           {pod("old", 4, apartFrom("noisy", zone)), []Node{in("b", pod("noisy", 0))}, true},
		"a pod in that zone shuns it":       {pod("old", 4), []Node{in("a", pod("shy", 0, apartFrom("old", zone)))}, false},
		"that zone has fewer of its pods":   {pod("old", 4, spreading()), []Node{in("b", placed)}, true},
		"that zone has more":                {pod("old", 4, spreading()), []Node{in("a", placed), in("b")}, false},
		"but the spread is only a wish":     {pod("old", 4, spreading(soft)), []Node{in("a", placed), in("b")}, true},
		"but those are of another group":    {pod("old", 4, late, spreading(byGroup)), []Node{in("a", placed), in("b")}, true},
		"the empty zone is another pool's":  {pod("old", 4, selecting("a"), spreading()), []Node{in("a", placed), otherPool}, true},
		"a tainted zone counts":             {pod("old", 4, spreading()), []Node{in("a", placed), tainted}, false},
		"unless taints are honoured":        {pod("old", 4, spreading(honourTaints)), []Node{in("a", placed), tainted}, true},
		"the zones are even":                {pod("old", 4, spreading()), []Node{in("a", placed), in("b", placed)}, true},
		"but fewer than the pod insists on": {pod("old", 4, spreading(threeZones)), []Node{in("a", placed), in("b", placed)}, false},
	} {
		layout := Layout{Nodes: []Node{in("a", pod("young", 4))}}
		for _, other := range tc.others {
			layout.Nodes = append(layout.Nodes, unsurveyed(other))
		}
		assert.Equal(t, tc.needed, len(Needed([]*corev1.Pod{tc.pending}, layout, []string{"young"})) > 0, name)
	}
}

func TestSpreadPodsTakeTheZonesInTurn(t *testing.T) {
	each := pod("old", 1, spreading())
	layout := Layout{Nodes: []Node{in("a", pod("young", 4)), in("b", pod("young", 2), pod("", 2))}}
	assert.Equal(t, 5, placeable([]*corev1.Pod{each, each, each, each, each, each}, layout, []string{"young"}))
}

func TestAVolumeTiesAPodToItsZone(t *testing.T) {
	pending := pod("old", 4)
	pending.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	inA := &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: zone, Operator: corev1.NodeSelectorOpIn, Values: []string{"a"}}}}},
	}}}}
	layout := Layout{Nodes: []Node{in("a", pod("middle", 4)), in("b", pod("young", 4))}}
	assert.Equal(t, []string{"young"}, Needed([]*corev1.Pod{pending}, layout, []string{"middle", "young"}), "an unbound claim suits any node")
	layout.Volumes = map[types.NamespacedName]*corev1.PersistentVolume{{Namespace: "ml", Name: "data"}: inA}
	assert.Equal(t, []string{"middle"}, Needed([]*corev1.Pod{pending}, layout, []string{"middle", "young"}))
}

func TestWhichRulesNeedMoreThanOneNode(t *testing.T) {
	assert.Empty(t, WideRules(pod("old", 0, apartFrom("old", corev1.LabelHostname))))
	for _, rule := range []edit{near("old"), apartFrom("old", zone), spreading()} {
		assert.Len(t, WideRules(pod("old", 0, rule)), 1)
	}
}
