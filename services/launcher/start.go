package launcher

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podmuster/muster/internal/gang/blueprint"
	"github.com/podmuster/muster/internal/gang/podmeta"
	"github.com/podmuster/muster/internal/kube"
)

// start lets the recorded pods of a whole gang run, once they have their DNS names.
func (p *pass) start(ctx context.Context) error {
	if err := p.ensureService(ctx); err != nil {
		return err
	}
	var gated []*corev1.Pod
	for _, slot := range p.plan.Slots {
		pod, ok := p.pods.Get(p.namespace(), slot.Name)
		switch {
		case !ok || string(pod.UID) != slot.UID:
		case !isGated(pod):
			delete(p.memo.lifted, pod.UID)
		case !p.memo.lifted[pod.UID]:
			gated = append(gated, pod)
		}
	}
	err := inParallel(gated, func(_ int, pod *corev1.Pod) error {
		if !p.stillWanted() {
			return errPending
		}
		return refusedBy(p.patch(ctx, pod, fmt.Sprintf(
			`{"metadata":{"uid":%q},"spec":{"schedulingGates":[{"name":%q,"$patch":"delete"}]}}`, pod.UID, podmeta.Gate)))
	})
	if err == nil {
		for _, pod := range gated {
			p.memo.lifted[pod.UID] = true
		}
	}
	return err
}

func isGated(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: podmeta.Gate})
}

// patch succeeds if the pod is gone. The patch must name the pod's UID, so that it fails on a namesake.
func (p *pass) patch(ctx context.Context, pod *corev1.Pod, patch string) error {
	_, err := kube.Call(ctx, func(ctx context.Context) (*corev1.Pod, error) {
		return p.podAPI().Patch(ctx, pod.Name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})
	})
	if apierrors.IsNotFound(err) || isNamesake(err) {
		return nil
	}
	return err
}

func isNamesake(err error) bool {
	cause, invalid := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	return invalid && cause.Field == "metadata.uid"
}

func (p *pass) ensureService(ctx context.Context) error {
	wanted := blueprint.Service(p.plan.Status)
	intact := func(service *corev1.Service) bool {
		return podmeta.ClusterUID(service) == p.uid && service.Spec.PublishNotReadyAddresses && maps.Equal(service.Spec.Selector, wanted.Spec.Selector)
	}
	if cached, ok := p.services.Get(wanted.Namespace, wanted.Name); ok && intact(cached) {
		return nil
	}
	services := p.client.CoreV1().Services(wanted.Namespace)
	err := kube.Do(ctx, func(ctx context.Context) error {
		service, err := services.Get(ctx, wanted.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			_, err = services.Create(ctx, wanted, metav1.CreateOptions{})
		case err != nil, intact(service):
		case podmeta.ClusterUID(service) != p.uid:
			err = apierrors.NewAlreadyExists(corev1.Resource("services"), wanted.Name)
		default:
			service.Spec.Selector, service.Spec.PublishNotReadyAddresses = wanted.Spec.Selector, true
			_, err = services.Update(ctx, service, metav1.UpdateOptions{})
		}
		return err
	})
	return refusedBy(err)
}
