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

func (v *visit) createMirror(ctx context.Context) error {
	var dismissed bool
	v.edit(v.key, func(n *note) {
		if dismissed = n.dismissed == v.latest.GetUid(); !dismissed {
			n.dismissed = ""
		}
	})
	// A resource that was deleted stays deleted. So does the mirror of a cluster that is over, which frees the name.
	if v.latest == nil || v.latest.GetResource() != nil || dismissed && v.released ||
		len(v.Namespaces) > 0 && !slices.Contains(v.Namespaces, v.key.Namespace) {
		return nil
	}
	err := v.write(ctx, func(ctx context.Context) (object, error) {
		return v.api().Create(ctx, newMirror(v.latest), metav1.CreateOptions{})
	})
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	if err != nil {
		return err
	}
	return v.show(ctx, v.shown.showing(v.latest, v.epoch))
}

func (v *visit) updateMirror(ctx context.Context) error {
	if v.latest == nil && !v.foreign {
		return kube.Do(ctx, func(ctx context.Context) error {
			return v.api().Delete(ctx, v.key.Name, *metav1.NewRVDeletionPrecondition(v.resource.GetResourceVersion()))
		})
	}
	if !v.isNewer() {
		return nil
	}
	if labels := mirrorLabels(v.latest); v.shown.ClusterUID != v.latest.GetUid() && !maps.Equal(labels, v.resource.GetLabels()) {
		if err := v.update(ctx, func(o object) { o.SetLabels(labels) }); err != nil {
			return err
		}
	}
	return v.show(ctx, v.shown.showing(v.latest, v.epoch))
}
