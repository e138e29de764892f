package reconcile

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podmuster/muster/internal/gang/blueprint"
	"github.com/podmuster/muster/internal/gang/podmeta"
)

const kueueFinalizer = "kueue.x-k8s.io/managed"

// dropFinalizers lets go of deleted pods that Kueue would keep in the hope of a replacement.
func (d *decision) dropFinalizers() *action {
	return onPods(dropFinalizers, where(d.cached, func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp != nil && slices.Contains(pod.Finalizers, kueueFinalizer) && (!d.plan.Active || d.isStray(pod))
	}))
}

func (a *actor) dropFinalizer(ctx context.Context, pod *corev1.Pod) error {
	return a.patch(ctx, pod, fmt.Sprintf(`{"metadata":{"uid":%q,"$deleteFromPrimitiveList/finalizers":[%q]}}`, pod.UID, kueueFinalizer))
}

// checkQueue finds out, before any pod exists, whether Kueue would hold it.
func (a *actor) checkQueue(ctx context.Context, plans *blueprint.Blueprint, missing []podmeta.Place) result {
	return result{refusal: a.createPod(ctx, plans.Pod(missing[0]), metav1.DryRunAll).refusal}
}
