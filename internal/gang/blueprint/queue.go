package blueprint

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podmuster/muster/internal/gang/podmeta"
)

// groupNamePrefix is what a label's 63 characters leave of the cluster's name, beside a UID and a run.
const groupNamePrefix = 19

// enqueue makes a pod a member of its run's pod group. It replaces what the site's pod config says to Kueue.
func (b *Blueprint) enqueue(pod *corev1.Pod, run uint32) {
	if b.queue == nil {
		return
	}
	for _, key := range podmeta.KueueLabels {
		delete(pod.Labels, key)
	}
	for _, key := range podmeta.KueueAnnotations {
		delete(pod.Annotations, key)
	}
	name, last := b.cluster.GetName(), b.groups[len(b.groups)-1]
	pod.Labels[podmeta.KueueLabelQueue] = b.queue.GetName()
	pod.Labels[podmeta.KueueLabelGroup] = fmt.Sprintf("%.*s-%s-%d", groupNamePrefix, name, strings.ReplaceAll(b.cluster.GetUid(), "-", ""), run)
	if class := b.queue.GetPriorityClass(); class != "" {
		pod.Labels[podmeta.KueueLabelPriority] = class
	}
	pod.Annotations[podmeta.KueueAnnotationCount] = strconv.Itoa(int(last.FirstRank + last.Replicas))
	pod.Annotations[podmeta.KueueAnnotationRetriable] = "false"
	// If every pod is lost at once, Kueue would finish the Workload, and never admit the replacements.
	if slices.ContainsFunc(b.groups, Group.isReplaceable) {
		pod.Annotations[podmeta.KueueAnnotationServing] = "true"
	}
}

// IsQueuedByHand reports whether a template, or the site's pod config, tells Kueue the pods' queue or their group.
func (b *Blueprint) IsQueuedByHand() bool {
	return slices.ContainsFunc(b.groups, func(g Group) bool {
		return g.template.Labels[podmeta.KueueLabelQueue] != "" || g.template.Labels[podmeta.KueueLabelGroup] != ""
	})
}

func (g Group) isReplaceable() bool {
	return g.template.Spec.RestartPolicy != corev1.RestartPolicyNever
}
