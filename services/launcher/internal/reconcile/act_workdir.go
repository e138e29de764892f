package reconcile

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podmuster/muster/internal/gang/blueprint"
	"github.com/podmuster/muster/internal/kube"
)

// ensureWorkdir comes before any pod may start, in every run, so it also makes good a ConfigMap that someone deleted.
func (a *actor) ensureWorkdir(ctx context.Context) error {
	launched, err := a.launchedSpec()
	if err != nil || len(launched.GetWorkdir()) == 0 {
		return err
	}
	return kube.Do(ctx, func(ctx context.Context) error {
		existing := a.Client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace(a.namespace)
		if _, err := existing.Get(ctx, blueprint.WorkdirName(a.plan.Status), metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return err
		}
		service, err := a.Client.CoreV1().Services(a.namespace).Get(ctx, blueprint.ServiceName(a.plan.Status), metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return errPending
		} else if err != nil {
			return err
		}
		wanted := blueprint.Workdir(a.plan.Status, launched.GetWorkdir(), service)
		if _, err := a.Client.CoreV1().ConfigMaps(a.namespace).Create(ctx, wanted, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
			return err
		}
		return nil
	})
}
