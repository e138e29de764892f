package blueprint

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/podmeta"
)

const (
	// workdirName names the init container and the volume with the copy.
	workdirName = podmeta.WorkdirContainer
	workdirPath = "/" + workdirName
	archiveName = "muster-archive"
	archivePath = "/." + archiveName
	archiveKey  = "workdir.tar.gz"
)

// WorkdirName names the ConfigMap that carries a cluster's workdir. A later launch never meets an earlier one's.
func WorkdirName(cluster *musterv1.Cluster) string { return workdirName + "-" + cluster.GetUid() }

// Workdir returns that ConfigMap.
func Workdir(cluster *musterv1.Cluster, archive []byte, service *corev1.Service) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cluster.GetNamespace(), Name: WorkdirName(cluster), Labels: ownLabels(cluster),
			OwnerReferences: OwnedBy(service),
		},
		Immutable:  new(true),
		BinaryData: map[string][]byte{archiveKey: archive},
	}
}

// addWorkdir unpacks in an init container, which works for an image's own entry point too. That has the first
// container's image, user and resources, so it adds no download and nothing to what the pod asks for.
func addWorkdir(template *corev1.PodTemplateSpec, launch Launch) {
	if len(launch.Spec.GetWorkdir()) == 0 {
		return
	}
	mount(template, workdirName, workdirPath, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	pod := &template.Spec
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: archiveName, VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: WorkdirName(launch.Cluster)}},
	}})
	first := &pod.Containers[0]
	first.WorkingDir = workdirPath
	pod.InitContainers = slices.Insert(pod.InitContainers, 0, corev1.Container{
		Name: workdirName, Image: first.Image, ImagePullPolicy: first.ImagePullPolicy,
		Command:         []string{"tar", "-x", "-z", "-o", "-f", archivePath + "/" + archiveKey, "-C", workdirPath},
		Env:             []corev1.EnvVar{noGPUs},
		VolumeMounts:    []corev1.VolumeMount{{Name: workdirName, MountPath: workdirPath}, {Name: archiveName, MountPath: archivePath, ReadOnly: true}},
		SecurityContext: unprivileged(first.SecurityContext),
		Resources:       corev1.ResourceRequirements{Requests: withoutDevices(first.Resources.Requests), Limits: withoutDevices(first.Resources.Limits)},
	})
}

func withoutDevices(resources corev1.ResourceList) corev1.ResourceList {
	resources = resources.DeepCopy()
	maps.DeleteFunc(resources, func(name corev1.ResourceName, _ resource.Quantity) bool {
		return name != corev1.ResourceCPU && name != corev1.ResourceMemory && name != corev1.ResourceEphemeralStorage
	})
	return resources
}
