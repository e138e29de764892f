package crd

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/podmeta"
	"github.com/podmuster/muster/internal/kube"
)

// ownerPatience is how long another Muster gets to answer the deletion of its resource. It outlasts a restart.
const ownerPatience = time.Minute

// stopIfAbandoned stops a cluster whose resource is being deleted, or is gone.
func (r *reconciler) stopIfAbandoned(ctx context.Context) error {
	if r.latest == nil || stopped(r.latest) {
		return nil
	}
	if r.holdsLatest() {
		if r.resource.GetDeletionTimestamp() == nil {
			return nil
		}
		return r.terminate(ctx)
	}
	if r.latest.GetResource() == nil {
		return nil
	}
	// The cache may only be behind.
	actual, err := kube.Call(ctx, func(ctx context.Context) (object, error) { return r.api().Get(ctx, r.key.Name, metav1.GetOptions{}) })
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	if !launchedBy(actual, r.latest) {
		return r.terminate(ctx)
	}
	r.resource = actual
	r.shown, err = statusIn(actual)
	r.readFleet()
	return err
}

// finalize lets a resource go once its pods have.
func (r *reconciler) finalize(ctx context.Context) error {
	if r.owner != thisMuster {
		return r.finalizeForAnother(ctx)
	}
	if r.holdsLatest() {
		if !r.released {
			return r.updateStatus(ctx, r.shown.withCluster(r.latest, r.epoch))
		}
		// A mirror must not take the resource's place.
		r.edit(r.key, func(e *expectations) { e.dismissed = r.latest.GetUid() })
	}
	return r.removeFinalizer(ctx)
}

// finalizeForAnother lets a resource go whose owner does not answer, since that may never come back.
func (r *reconciler) finalizeForAnother(ctx context.Context) error {
	if !slices.Contains(r.resource.GetFinalizers(), finalizer) {
		return nil
	}
	due := r.resource.GetDeletionTimestamp().Add(ownerPatience)
	if time.Now().Before(due) {
		r.queue.AddAt(r.key.String(), due)
		return nil
	}
	if takes, err := r.takesResources(ctx); !takes || err != nil {
		return err
	}
	pods, err := kube.Call(ctx, func(ctx context.Context) (*corev1.PodList, error) {
		return r.Client.CoreV1().Pods(r.key.Namespace).List(ctx, metav1.ListOptions{LabelSelector: podmeta.LabelCluster + "=" + r.key.Name})
	})
	if err != nil {
		return err
	}
	if !mayGoWithoutOwner(r.resource, r.shown, pods.Items) {
		r.queue.AddAt(r.key.String(), time.Now().Add(ownerPatience))
		return nil
	}
	r.Logger.Warn("letting a deleted resource go, whose own Muster has not answered", zap.Stringer("cluster", r.key), zap.String("epoch", r.shown.Epoch))
	return r.removeFinalizer(ctx)
}

// mayGoWithoutOwner reports whether another Muster's resource can go without leaving pods to run on.
func mayGoWithoutOwner(o object, shown status, pods []corev1.Pod) bool {
	ownerIsStoppingPods := shown.State == name(musterv1.State_STATE_TERMINATING)
	for _, pod := range pods {
		// A pod that has stopped may stay listed, since only its own Muster removes its finalizer.
		hasStopped := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		if hasStopped || podmeta.ClusterUID(&pod) != shown.ClusterUID {
			continue
		}
		// Kubernetes deletes a resource's own pods after it, but not those of a cluster that replaced its own.
		goesWithResource := slices.ContainsFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == o.GetUID() })
		if ownerIsStoppingPods || !goesWithResource {
			return false
		}
	}
	return true
}

func (r *reconciler) removeFinalizer(ctx context.Context) error {
	if !slices.Contains(r.resource.GetFinalizers(), finalizer) {
		return nil
	}
	return r.update(ctx, func(o object) {
		o.SetFinalizers(slices.DeleteFunc(o.GetFinalizers(), func(name string) bool { return name == finalizer }))
	})
}
