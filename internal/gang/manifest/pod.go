package manifest

import (
	"google.golang.org/protobuf/types/known/structpb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/spec"
)

// fromPod makes a one-pod cluster. Of the metadata it keeps what a person writes, so that the
// output of `kubectl get pod -o yaml` can be launched.
func fromPod(tree map[string]any) (*musterv1.LaunchClusterRequest, error) {
	delete(tree, "status")
	if err := spec.CheckShape[corev1.Pod](tree); err != nil {
		return nil, err
	}
	var meta metav1.ObjectMeta
	if err := convert(tree["metadata"], &meta); err != nil {
		return nil, err
	}

	template := map[string]any{}
	if pod, ok := tree["spec"].(map[string]any); ok {
		if policy, _ := pod["restartPolicy"].(string); policy == "" {
			pod["restartPolicy"] = string(corev1.RestartPolicyAlways)
		}
		template["spec"] = pod
	}
	// Annotations go in the template: they can change how the pod runs, so they are part of the spec.
	delete(meta.Annotations, corev1.LastAppliedConfigAnnotation)
	if len(meta.Annotations) > 0 {
		template["metadata"] = map[string]any{"annotations": meta.Annotations}
	}

	group := &musterv1.Group{Name: "main", Template: &structpb.Struct{}}
	return &musterv1.LaunchClusterRequest{
		Namespace: meta.Namespace,
		Name:      meta.Name,
		Labels:    meta.Labels,
		Spec:      &musterv1.ClusterSpec{Groups: []*musterv1.Group{group}},
	}, convert(template, group.GetTemplate())
}
