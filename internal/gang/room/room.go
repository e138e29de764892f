// Package room works out whether a gang could use the room that others hold on some nodes. It is pure.
package room

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/podmuster/muster/diagnose"
	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/podmeta"
)

// Node is a node with the pods that will stay on it.
type Node struct {
	*corev1.Node
	Pods []*corev1.Pod
}

// Wants reports whether a pod is pending for a reason that other pods' going could remove.
func Wants(pod *corev1.Pod) bool {
	cause := diagnose.Pod(pod, nil, time.Time{}).Diagnosis.GetCause()
	// A pod with a nominated node is about to get the room of those that it preempts.
	return pod.Status.NominatedNodeName == "" &&
		(cause == musterv1.Cause_CAUSE_SCHEDULING_INSUFFICIENT_RESOURCES || cause == musterv1.Cause_CAUSE_SCHEDULING_NO_MATCHING_NODE)
}

// Holds reports whether a pod keeps its room on a node.
func Holds(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

// Needed returns those of the holders that must go for the most pending pods to be placed. The holders are
// cluster UIDs, and the earlier ones are the first to be spared.
func Needed(pending []*corev1.Pod, nodes []Node, holders []string) []string {
	needed, best := holders, placeable(pending, nodes, holders)
	for _, holder := range holders {
		if fewer := slices.DeleteFunc(slices.Clone(needed), func(uid string) bool { return uid == holder }); placeable(pending, nodes, fewer) >= best {
			needed = fewer
		}
	}
	return needed
}

// placeable counts the pending pods that fit, each on the first node that has room once some clusters have gone.
func placeable(pending []*corev1.Pod, nodes []Node, gone []string) (count int) {
	left := slices.Clone(pending)
	for _, node := range nodes {
		space := newSpace(node.Node)
		for _, pod := range node.Pods {
			if !slices.Contains(gone, podmeta.ClusterUID(pod)) {
				space.take(pod)
			}
		}
		// A group's pods are alike, so one that does not fit answers for the rest.
		full := map[string]bool{}
		left = slices.DeleteFunc(left, func(pod *corev1.Pod) bool {
			group := pod.Labels[podmeta.LabelGroup]
			if full[group] = full[group] || !space.fits(pod); !full[group] {
				space.take(pod)
			}
			return !full[group]
		})
	}
	return len(pending) - len(left)
}

// SeemsToNeed is for a launcher that may not read nodes. It goes by the scheduler's word for what a pending pod
// lacks, and takes the held pods' nodes to suit it unless the two select different ones.
func SeemsToNeed(pending, held []*corev1.Pod) bool {
	return slices.ContainsFunc(pending, func(wanting *corev1.Pod) bool {
		return slices.ContainsFunc(held, func(holding *corev1.Pod) bool {
			for label, value := range wanting.Spec.NodeSelector {
				if other, ok := holding.Spec.NodeSelector[label]; ok && other != value {
					return false
				}
			}
			return slices.ContainsFunc(slices.Collect(maps.Keys(requestsOf(holding))), func(name corev1.ResourceName) bool {
				return schedulerSays(wanting, "Insufficient "+string(name))
			})
		})
	})
}

func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
}

func schedulerSays(pod *corev1.Pod, words string) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && strings.Contains(c.Message, words)
	})
}
