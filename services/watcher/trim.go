package watcher

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podmuster/muster/internal/gang/podmeta"
)

var labelsRead = []string{podmeta.LabelClusterUID, podmeta.LabelCluster, podmeta.KueueLabelManaged, podmeta.KueueLabelQueue, podmeta.KueueLabelGroup}

// trimPod drops what no diagnosis reads. That is most of a pod, and all that may hold secrets.
func trimPod(pod *corev1.Pod) {
	pod.OwnerReferences = nil
	maps.DeleteFunc(pod.Labels, func(key, _ string) bool { return !slices.Contains(labelsRead, key) })
	maps.DeleteFunc(pod.Annotations, func(key, _ string) bool { return !strings.HasPrefix(key, podmeta.Prefix) })

	spec := &pod.Spec
	spec.Tolerations, spec.Affinity, spec.NodeSelector, spec.TopologySpreadConstraints = nil, nil, nil, nil
	spec.Volumes = trimVolumes(spec.Volumes)
	spec.SecurityContext, spec.ImagePullSecrets, spec.DNSConfig, spec.HostAliases, spec.EphemeralContainers = nil, nil, nil, nil, nil
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			container := &containers[i]
			container.Env, container.EnvFrom, container.Args, container.VolumeMounts = nil, nil, nil, nil
			container.SecurityContext, container.Resources.Requests = nil, nil
			if len(container.Command) > 1 {
				container.Command = []string{container.Command[0]}
			}
		}
	}
	pod.Status.PodIPs, pod.Status.HostIPs = nil, nil
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			status := &statuses[i]
			status.ImageID, status.VolumeMounts, status.Resources, status.AllocatedResources, status.User = "", nil, nil, nil, nil
		}
	}
}

// trimVolumes keeps the names of those that a driver or a registry must provide without a claim.
func trimVolumes(volumes []corev1.Volume) (kept []corev1.Volume) {
	for _, volume := range volumes {
		if volume.Image != nil || volume.CSI != nil || volume.NFS != nil || volume.ISCSI != nil {
			kept = append(kept, corev1.Volume{Name: volume.Name, VolumeSource: corev1.VolumeSource{Image: volume.Image}})
		}
	}
	return kept
}

func trimEvent(event *corev1.Event) {
	event.ObjectMeta = metav1.ObjectMeta{
		Namespace: event.Namespace, Name: event.Name, UID: event.UID,
		ResourceVersion: event.ResourceVersion, CreationTimestamp: event.CreationTimestamp,
	}
	event.Source, event.Action, event.ReportingController, event.ReportingInstance = corev1.EventSource{}, "", "", ""
	// There it is the pod that the scheduler made room for.
	if event.Reason != "Preempted" {
		event.Related = nil
	}
}
