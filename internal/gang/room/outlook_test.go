package room

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/podmeta"
)

// The scheduler's messages in this file are model-labelled.
var lacksGPUs = unschedulable("0/2 nodes are available: 2 Insufficient nvidia.com/gpu.")

func inGroup(name string) edit {
	return func(p *corev1.Pod) { p.Labels[podmeta.LabelGroup] = name }
}

func TestWhetherAGangFitsOnceOthersHaveFinished(t *testing.T) {
	times := func(count int, p *corev1.Pod) []*corev1.Pod { return slices.Repeat([]*corev1.Pod{p}, count) }
	nearACache := func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "cache"}}},
		}}}
	}
	withDaemon := node(pod("", 1))
	for name, tc := range map[string]struct {
		gang  []*corev1.Pod
		nodes []Node
		fits  bool
	}{
		"all of both nodes":            {times(4, pod("a", 2, lacksGPUs)), []Node{node(), node()}, true},
		"one pod too many":             {times(5, pod("a", 2, lacksGPUs)), []Node{node(), node()}, false},
		"a pod larger than any node":   {times(1, pod("a", 5, lacksGPUs)), []Node{node(), node()}, false},
		"a DaemonSet never finishes":   {times(1, pod("a", 4, lacksGPUs)), []Node{withDaemon}, false},
		"only another pool would do":   {times(1, pod("a", 1, lacksGPUs, selecting("b"))), []Node{node()}, false},
		"beside somebody else's pod":   {times(1, pod("a", 4, lacksGPUs, nearACache)), []Node{node()}, true},
		"a small head before a worker": {[]*corev1.Pod{pod("a", 1, inGroup("head")), pod("a", 4, lacksGPUs)}, []Node{node(), withDaemon}, true},
	} {
		assert.Equal(t, tc.fits, Outlook(tc.gang, Layout{Nodes: tc.nodes}) == musterv1.Outlook_OUTLOOK_ROOM_IN_USE, name)
	}
}

func TestWhatOthersFinishingCanMend(t *testing.T) {
	const claim = `persistentvolumeclaim "data" not found`
	for words, mends := range map[string]bool{
		"1 Insufficient cpu, 1 node(s) didn't match Pod's node affinity/selector": true,
		"2 node(s) didn't have free ports for the requested pod ports":            true,
		"2 node(s) didn't match pod anti-affinity rules":                          true,
		"2 node(s) didn't match Pod's node affinity/selector":                     false,
		"2 node(s) had untolerated taint {gpu: true}":                             false,
		claim: false,
	} {
		gang := []*corev1.Pod{pod("a", 1, lacksGPUs), pod("a", 1), pod("a", 1, unschedulable(words))}
		assert.Equal(t, mends, LacksOnlyRoom(gang), words)
		assert.Equal(t, words == claim, RestartOutlook(gang) == musterv1.Outlook_OUTLOOK_NO_ROOM, words)
	}
	assert.False(t, LacksOnlyRoom([]*corev1.Pod{pod("a", 1)}), "no scheduler has answered")
}

func TestWithoutTheNodesOnlyAPodThatIsTooLargeHasNoRoom(t *testing.T) {
	for preemption, want := range map[string]musterv1.Outlook{
		"2 Preemption is not helpful for scheduling":                                                 musterv1.Outlook_OUTLOOK_NO_ROOM,
		"1 Preemption is not helpful for scheduling, 1 No preemption victims found for incoming pod": musterv1.Outlook_OUTLOOK_ROOM_IN_USE,
	} {
		words := fmt.Sprintf("0/2 nodes are available: 2 Insufficient cpu. preemption: 0/2 nodes are available: %s.", preemption)
		assert.Equal(t, want, OutlookByScheduler([]*corev1.Pod{pod("a", 1, unschedulable(words))}))
	}
}
