package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	tick     = 250 * time.Millisecond
	patience = time.Minute
)

// namespace is the one that the demo works in. The demo asks Kubernetes about it directly, so that
// it does not have to take Muster's word.
type namespace struct {
	name string
	core corev1client.CoreV1Interface
}

func newNamespace(ctx context.Context, kubeconfig string) (*namespace, error) {
	// Not the deferred loader, which answers an empty file with the cluster that this process runs in.
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}).Load()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", kubeconfig, err)
	}
	config.Timeout = 30 * time.Second
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	// Not interrupted: without the answer, the demo would not know which name to remove.
	created, err := core.Namespaces().Create(context.WithoutCancel(ctx),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "muster-demo-"}}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("create a namespace: %w", err)
	}
	fmt.Printf("Working in the new namespace %s, in context %q (%s).\n", created.Name, file.CurrentContext, config.Host)
	return &namespace{created.Name, core}, nil
}

func (n *namespace) awaitUsable(ctx context.Context) error {
	return await(ctx, "the default service account", func(ctx context.Context) error {
		_, err := n.core.ServiceAccounts(n.name).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

// pods fails if there are none.
func (n *namespace) pods(ctx context.Context) ([]corev1.Pod, error) {
	list, err := n.core.Pods(n.name).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	if len(list.Items) == 0 {
		return nil, errors.New("there should be pods, but Kubernetes has none")
	}
	return list.Items, nil
}

func (n *namespace) expectReady(ctx context.Context, want int) error {
	pods, err := n.pods(ctx)
	if err != nil {
		return err
	}
	ready := 0
	for _, pod := range pods {
		for _, c := range pod.Status.Conditions {
			if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
				ready++
			}
		}
	}
	if ready != want || len(pods) != want {
		return fmt.Errorf("there should be %d ready pods, but Kubernetes has %d of %d", want, ready, len(pods))
	}
	fmt.Printf("\nKubernetes agrees: %d pods are ready.\n", ready)
	return nil
}

func (n *namespace) awaitNoPods(ctx context.Context) error {
	err := await(ctx, "the pods to be released", func(ctx context.Context) error {
		pods, err := n.core.Pods(n.name).List(ctx, metav1.ListOptions{})
		if err == nil && len(pods.Items) > 0 {
			return fmt.Errorf("pod %s is still there", pods.Items[0].Name)
		}
		return err
	})
	if err == nil {
		fmt.Println("\nKubernetes agrees: no pod is left.")
	}
	return err
}

// remove takes no context, because it has to run after Ctrl-C too.
func (n *namespace) remove() error {
	fmt.Printf("\nRemoving namespace %s.\n", n.name)
	return await(context.Background(), "namespace "+n.name+" to go", func(ctx context.Context) error {
		ns, err := n.core.Namespaces().Get(ctx, n.name, metav1.GetOptions{})
		if err == nil && ns.DeletionTimestamp == nil {
			err = n.core.Namespaces().Delete(ctx, n.name, metav1.DeleteOptions{})
		}
		switch {
		case apierrors.IsNotFound(err):
			return nil
		case err != nil:
			return err
		}
		return errors.New("it is still terminating")
	})
}

// await calls obstacle until it returns nil. If that takes too long, it reports the last one.
func await(ctx context.Context, what string, obstacle func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, tick, patience, true, func(context.Context) (bool, error) {
		last = obstacle(ctx)
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("gave up waiting for %s: %w", what, last)
	}
	return nil
}
