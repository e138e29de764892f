package crd

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podmuster/muster/internal/kube"
)

func (r *reconciler) createMirror(ctx context.Context) error {
	var dismissed bool
	r.edit(r.key, func(e *expectations) {
		if dismissed = e.dismissed == r.latest.GetUid(); !dismissed {
			e.dismissed = ""
		}
	})
	// A resource that was deleted stays deleted. So does the mirror of a cluster that is over, which frees the name.
	if r.latest == nil || r.latest.GetResource() != nil || dismissed && r.released ||
		len(r.Namespaces) > 0 && !slices.Contains(r.Namespaces, r.key.Namespace) {
		return nil
	}
	err := r.write(ctx, func(ctx context.Context) (object, error) {
		return r.api().Create(ctx, newMirror(r.latest, r.epoch), metav1.CreateOptions{})
	})
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	if err != nil {
		return err
	}
	return r.updateStatus(ctx, r.shown.withCluster(r.latest, r.epoch))
}

func (r *reconciler) updateMirror(ctx context.Context) error {
	if r.latest == nil {
		return kube.Do(ctx, func(ctx context.Context) error {
			return r.api().Delete(ctx, r.key.Name, *metav1.NewRVDeletionPrecondition(r.resource.GetResourceVersion()))
		})
	}
	if labels := mirrorLabels(r.latest); r.shown.ClusterUID != r.latest.GetUid() && !maps.Equal(labels, r.resource.GetLabels()) {
		if err := r.update(ctx, func(o object) { o.SetLabels(labels) }); err != nil {
			return err
		}
	}
	return r.updateStatus(ctx, r.shown.withCluster(r.latest, r.epoch))
}
