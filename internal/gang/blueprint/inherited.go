package blueprint

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podmuster/muster/internal/gang/podmeta"
)

// inheritance is the value of podmeta.AnnotationInherited.
type inheritance struct {
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
	// Digest covers the values too.
	Digest string `json:"digest"`
}

// markOwned ties a template to the MusterCluster that launched it, before the cluster's labels are merged in.
func (b *Blueprint) markOwned(template *corev1.PodTemplateSpec) {
	resource := b.cluster.GetResource()
	if resource == nil {
		return
	}
	template.OwnerReferences = append(template.OwnerReferences, metav1.OwnerReference{
		APIVersion: podmeta.ResourceAPIVersion, Kind: podmeta.ResourceKind, Name: b.cluster.GetName(), UID: types.UID(resource.GetUid()),
		Controller: new(metav1.GetControllerOfNoCopy(template) == nil),
	})
	labels, annotations := without(b.cluster.GetLabels(), template.Labels), without(b.cluster.GetAnnotations(), template.Annotations)
	// fmt prints maps in key order.
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", labels, annotations))
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, podmeta.AnnotationInherited, asJSON(inheritance{
		Labels: slices.Sorted(maps.Keys(labels)), Annotations: slices.Sorted(maps.Keys(annotations)), Digest: fmt.Sprintf("%x", digest[:8]),
	}))
}

// Relabel returns the patch that gives the pod at a rank the cluster's present labels and annotations,
// or "" if it has them. It removes only what the pod got from the cluster.
func (b *Blueprint) Relabel(pod *corev1.Pod, rank int32) string {
	template := b.groupOf(rank).template
	had, has := pod.Annotations[podmeta.AnnotationInherited], template.Annotations[podmeta.AnnotationInherited]
	if had == has {
		return ""
	}
	before, after := inheritanceIn(had), inheritanceIn(has)
	return asJSON(map[string]any{"metadata": map[string]any{
		"uid":         pod.UID,
		"labels":      values(slices.Concat(before.Labels, after.Labels), template.Labels),
		"annotations": values(slices.Concat(before.Annotations, after.Annotations, []string{podmeta.AnnotationInherited}), template.Annotations),
	}})
}

// inheritanceIn is empty if someone has removed or spoiled the annotation.
func inheritanceIn(annotation string) (i inheritance) {
	if json.Unmarshal([]byte(annotation), &i) != nil {
		return inheritance{}
	}
	return i
}

// values has nil, which deletes it, for each key that is not wanted.
func values(keys []string, wanted map[string]string) map[string]any {
	patch := map[string]any{}
	for _, key := range keys {
		if value, ok := wanted[key]; ok {
			patch[key] = value
		} else {
			patch[key] = nil
		}
	}
	return patch
}

func without(all, overridden map[string]string) map[string]string {
	all = maps.Clone(all)
	maps.DeleteFunc(all, func(key, _ string) bool {
		_, ok := overridden[key]
		return ok
	})
	return all
}

// asJSON takes only strings, and maps and slices of them, which always encode.
func asJSON(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}
