// Package workload judges any owner of pods, such as a Job or a custom resource, as Muster would judge a launch.
// It is pure; package survey does the reading.
package workload

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// Snapshot is what Kubernetes shows at one moment. It may hold much that is not the workload's.
type Snapshot struct {
	// Root is the workload itself.
	Root *unstructured.Unstructured
	// Owners are whatever may stand between the root and its pods.
	Owners []*unstructured.Unstructured
	Pods   []*corev1.Pod
	// Events are by the UID of what they are about.
	Events map[types.UID][]*corev1.Event
	// Quotas and ServiceAccounts are by name, and nil if they were not read.
	Quotas          map[string]*corev1.ResourceQuota
	ServiceAccounts map[string]bool
}

// tree follows the owner references down from the root.
func (s Snapshot) tree() *owner {
	owners, pods := byOwner(s.Owners), byOwner(s.Pods)
	// References can form a cycle, and an object can have several.
	taken := map[types.UID]bool{s.Root.GetUID(): true}
	take := func(object metav1.Object) bool {
		first := !taken[object.GetUID()]
		taken[object.GetUID()] = true
		return first
	}
	var grow func(*unstructured.Unstructured) *owner
	grow = func(object *unstructured.Unstructured) *owner {
		o := &owner{Unstructured: object}
		for _, pod := range pods[object.GetUID()] {
			if take(pod) {
				o.pods = append(o.pods, pod)
			}
		}
		for _, child := range owners[object.GetUID()] {
			switch {
			case child.GroupVersionKind().GroupKind() == KueueWorkload:
				o.admission = child
			case take(child):
				o.children = append(o.children, grow(child))
			}
		}
		return o
	}
	root := grow(s.Root)
	if root.kind() == Pod {
		root.pods = slices.DeleteFunc(slices.Clone(s.Pods), func(pod *corev1.Pod) bool { return pod.UID != root.GetUID() })
	}
	return root
}

// byOwner lists each owner's objects, the oldest first.
func byOwner[T metav1.Object](objects []T) map[types.UID][]T {
	owned := map[types.UID][]T{}
	for _, object := range objects {
		for _, reference := range object.GetOwnerReferences() {
			owned[reference.UID] = append(owned[reference.UID], object)
		}
	}
	for _, siblings := range owned {
		slices.SortFunc(siblings, func(a, b T) int {
			return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
		})
	}
	return owned
}
