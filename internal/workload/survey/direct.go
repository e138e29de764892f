package survey

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/podmuster/muster/internal/kube"
)

// direct asks the API server each time.
type direct struct{ survey *Survey }

func (d direct) objects(ctx context.Context, k kind, name string) ([]*unstructured.Unstructured, error) {
	if name == "" {
		return listAll[*unstructured.Unstructured](ctx, d.survey.resource(k).List, metav1.ListOptions{})
	}
	object, err := kube.Call(ctx, func(ctx context.Context) (*unstructured.Unstructured, error) {
		return d.survey.resource(k).Get(ctx, name, metav1.GetOptions{})
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return []*unstructured.Unstructured{object}, err
}

func (d direct) pods(ctx context.Context) ([]*corev1.Pod, error) {
	return listAll[*corev1.Pod](ctx, d.survey.client.CoreV1().Pods(d.survey.namespace).List, d.survey.pods)
}

func (d direct) events(ctx context.Context) ([]*corev1.Event, error) {
	return listAll[*corev1.Event](ctx, d.survey.client.CoreV1().Events(d.survey.namespace).List, metav1.ListOptions{})
}

func listAll[T kube.Object, L runtime.Object](
	ctx context.Context, list func(context.Context, metav1.ListOptions) (L, error), options metav1.ListOptions,
) (all []T, err error) {
	err = kube.ListEach(ctx, list, options, func(object T) { all = append(all, object) })
	return all, err
}
