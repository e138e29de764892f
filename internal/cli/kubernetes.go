package cli

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/podmuster/muster/internal/kube"
	"github.com/podmuster/muster/internal/kube/kubeconfig"
)

// userAPI is the user's own way to Kubernetes.
type userAPI struct {
	kubernetes.Interface
	config *rest.Config
}

// kubernetes connects with the user's own credentials.
func (o *options) kubernetes() (userAPI, error) {
	config, err := kubeconfig.REST(o.Kubeconfig, o.Context)
	if err != nil {
		return userAPI{}, err
	}
	config.WarningHandler = rest.NoWarnings{}
	api, err := kube.NewClient(config, "cli")
	if err != nil {
		return userAPI{}, fmt.Errorf("read the kubeconfig: %w", err)
	}
	return userAPI{api, config}, nil
}

func (k userAPI) pod(ctx context.Context, namespace, name string) (*corev1.Pod, error) {
	pod, err := kube.Call(ctx, func(ctx context.Context) (*corev1.Pod, error) {
		return k.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	})
	if err != nil {
		return nil, fmt.Errorf("read the pod: %w", err)
	}
	return pod, nil
}

func (k userAPI) pods(ctx context.Context, namespace, selector string) (pods []*corev1.Pod, _ error) {
	keep := func(pod *corev1.Pod) { pods = append(pods, pod) }
	if err := kube.ListEach(ctx, k.CoreV1().Pods(namespace).List, metav1.ListOptions{LabelSelector: selector}, keep); err != nil {
		return nil, fmt.Errorf("list the pods: %w", err)
	}
	return pods, nil
}
