package blueprint

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/podmuster/muster/internal/gang/podmeta"
)

const (
	startVolume = "muster-start"
	startDir    = markerDir + "/gang"
	startFile   = "start"
)

// addPeerWait returns the wrapper's step that waits until the launcher lets the pod go on.
// The kubelet brings that word as a file, so the pod needs neither credentials nor a network.
func addPeerWait(template *corev1.PodTemplateSpec) string {
	template.Annotations[podmeta.AnnotationTogether] = "true"
	mount(template, startVolume, startDir, corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{
		Items: []corev1.DownwardAPIVolumeFile{{
			Path: startFile, FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + podmeta.AnnotationStart + "']"},
		}},
	}})
	return `until [ -s ` + startDir + "/" + startFile + ` ]; do ` + shortSleep + " || sleep 1; done\n"
}
