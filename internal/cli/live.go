package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/podmuster/muster/diagnose"
	"github.com/podmuster/muster/internal/kube"
	"github.com/podmuster/muster/internal/kubeconfig"
)

// live explains a pod with the user's own credentials. Events and logs only sharpen the answer, so
// it carries on without them.
func (o *explainOptions) live(cmd *cobra.Command, name string, now time.Time) ([]finding, error) {
	config, err := kubeconfig.REST(o.kubeconfig, o.context)
	if err != nil {
		return nil, err
	}
	namespace, err := o.resolveNamespace()
	if err != nil {
		return nil, err
	}
	config.Timeout = callTimeout
	config.WarningHandler = rest.NoWarnings{}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}

	ctx := cmd.Context()
	pod, err := client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("pod %q not found in %s namespace; if Muster has released it, `muster status` still has the cause", name, namespace)
	} else if err != nil {
		return nil, fmt.Errorf("read the pod: %w", err)
	}

	var events []*corev1.Event
	list, err := client.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(pod.UID)})
	if err != nil {
		say(cmd.ErrOrStderr(), "warning: cannot read the pod's Events, so a cause may be missed: %v", err)
	} else {
		for i := range list.Items {
			events = append(events, &list.Items[i])
		}
	}

	report := diagnose.Pod(pod, events, now)
	if previous, ok := diagnose.LogSource(pod, report.Diagnosis); ok {
		output, err := kube.LogTail(ctx, client, pod, report.Diagnosis.GetContainer(), previous)
		if err != nil {
			say(cmd.ErrOrStderr(), "warning: cannot read the container's log: %v", err)
		}
		report.Diagnosis = diagnose.WithPodLog(pod, report.Diagnosis, output)
	}
	return []finding{{pod, report}}, ctx.Err()
}
