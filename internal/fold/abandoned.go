package fold

import (
	"fmt"
	"slices"
	"time"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/store/storev1"
	"github.com/podmuster/muster/internal/text"
)

// abandonedKept bounds a record. A pod that has dropped out is still removed, once it is overdue.
const abandonedKept = 256

// abandon notes pods that may still be running although they are given up.
func (r *Record) abandon(at moment, pods []*musterv1.AbandonedPod) bool {
	if r.rules() < recoveryRules || len(pods) == 0 {
		return false
	}
	all := slices.Clone(r.stored.Abandoned)
	for _, pod := range pods[max(len(pods)-abandonedKept, 0):] {
		if !slices.ContainsFunc(all, func(known *storev1.Abandoned) bool { return known.Pod.GetUid() == pod.GetUid() }) {
			all = append(all, &storev1.Abandoned{Pod: pod, Time: at.time})
		}
	}
	if len(all) == len(r.stored.Abandoned) {
		return false
	}
	r.setAbandoned(at, all[max(len(all)-abandonedKept, 0):])
	return true
}

func (r *Record) reachable(at moment, nodes []string) bool {
	rest := slices.DeleteFunc(slices.Clone(r.stored.Abandoned), func(known *storev1.Abandoned) bool {
		return slices.Contains(nodes, known.Pod.GetNode()) && known.Time <= at.time
	})
	if len(rest) == len(r.stored.Abandoned) {
		return false
	}
	r.stored.ReachableSequence = at.sequence
	r.setAbandoned(at, rest)
	return true
}

func (r *Record) setAbandoned(at moment, all []*storev1.Abandoned) {
	status := r.revise(at)
	r.stored.Abandoned, status.Abandoned = all, nil
	if len(all) == 0 {
		return
	}
	latest := all[len(all)-1].Pod
	message := fmt.Sprintf("Pod %s may still be running on node %s, which has not confirmed that it stopped", latest.GetName(), latest.GetNode())
	if len(all) > 1 {
		message += fmt.Sprintf(", and so may %s", text.Count(len(all)-1, "other pod"))
	}
	status.Abandoned = &musterv1.Diagnosis{
		Cause: musterv1.Cause_CAUSE_NODE_LOST, Class: musterv1.Class_CLASS_TRANSIENT, Pod: latest.GetName(), Node: latest.GetNode(), Message: message + ".",
		Hint: "Its kubelet ends it when the node is back. If it must not write to shared storage until then, power the node off.",
	}
}

// lostNodes adds the latest nodes with an abandoned pod to those that a restart remembers. Kubernetes may not have
// noticed yet that such a node is dead, and would place the next pod in the room that has just come free there.
func (r *Record) lostNodes() []string {
	var silent []string
	for _, known := range slices.Backward(r.stored.Abandoned) {
		node := known.Pod.GetNode()
		listed := slices.Contains(silent, node) || slices.Contains(r.stored.Recovery.GetLostNodes(), node)
		if node != "" && !listed && len(silent) < nodesAvoided {
			silent = append(silent, node)
		}
	}
	return slices.Concat(r.stored.Recovery.GetLostNodes(), silent)
}

// AbandonedOn returns, by node, when a pod was last abandoned there.
func (r *Record) AbandonedOn() map[string]time.Time {
	nodes := map[string]time.Time{}
	for _, known := range r.stored.Abandoned {
		nodes[known.Pod.GetNode()] = time.Unix(0, known.Time)
	}
	return nodes
}

// AbandonedBefore returns the pods that the last launch under a cluster's name had abandoned, unless the cluster lists or has
// listed some itself. They may still be running, and the name now shows only this cluster.
func (f *Fleet) AbandonedBefore(uid string) (pods []*musterv1.AbandonedPod) {
	record := f.byUID[uid]
	if record == nil || len(record.stored.Abandoned) > 0 || record.stored.ReachableSequence != 0 {
		return nil
	}
	name, _ := f.names.Get(&lineage{key: KeyOf(record.Status())})
	if name.latest() != record || len(name.launches) == 1 {
		return nil
	}
	previous := name.launches[len(name.launches)-2]
	for _, known := range previous.stored.Abandoned {
		pods = append(pods, known.Pod)
	}
	return pods
}
