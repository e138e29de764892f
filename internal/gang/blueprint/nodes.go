package blueprint

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// avoidNodes adds to a pod's own node affinity. A node that was lost and has come back may be the only room there is.
func avoidNodes(pod *corev1.PodSpec, lost, faulty []string) {
	if pod.NodeName != "" || len(lost)+len(faulty) == 0 {
		return
	}
	pod.Affinity = cmp.Or(pod.Affinity, &corev1.Affinity{})
	pod.Affinity.NodeAffinity = cmp.Or(pod.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	affinity := pod.Affinity.NodeAffinity
	if len(lost) > 0 {
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
			corev1.PreferredSchedulingTerm{Weight: 100, Preference: corev1.NodeSelectorTerm{MatchFields: noneOf(lost)}})
	}
	if len(faulty) > 0 {
		required := cmp.Or(affinity.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)})
		// A node needs to match only one term.
		for i := range required.NodeSelectorTerms {
			required.NodeSelectorTerms[i].MatchFields = append(required.NodeSelectorTerms[i].MatchFields, noneOf(faulty)...)
		}
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = required
	}
}

// noneOf has a requirement for each node, since one on a field takes a single value.
func noneOf(nodes []string) (all []corev1.NodeSelectorRequirement) {
	for _, node := range nodes {
		all = append(all, corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpNotIn, Values: []string{node}})
	}
	return all
}

// outlastEviction keeps Kubernetes from evicting a pod from an unreachable node before nodeLost is over.
func outlastEviction(pod *corev1.PodSpec, nodeLost time.Duration) {
	const kubernetesDefault, margin = 5 * time.Minute, time.Minute
	own := slices.ContainsFunc(pod.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == "" || t.Key == corev1.TaintNodeUnreachable) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoExecute)
	})
	if !own && nodeLost+margin > kubernetesDefault {
		pod.Tolerations = append(pod.Tolerations, corev1.Toleration{
			Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute,
			TolerationSeconds: new(int64((nodeLost + margin).Seconds())),
		})
	}
}
