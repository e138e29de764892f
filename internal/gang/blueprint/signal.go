package blueprint

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podmuster/muster/internal/gang/podmeta"
)

const (
	// signalMarker is set while the kubelet takes the signal to be ready.
	signalMarker = markerDir + "/signalled"
	// signalProbe fails at once, and only once, when a restart has begun setup afresh.
	signalProbe = "[ -s " + setupMarker + " ] || [ ! -s " + signalMarker + " ] || { true >" + signalMarker + "; " + heldBack + "}; " +
		awaitSetup + "echo >" + signalMarker
	// awaitUnsignalled keeps a second setup from running under the first one's signal. It does not count on the sidecar being well.
	awaitUnsignalled = "script signal 'i=0; while [ -s " + signalMarker + " ] && [ $((i+=1)) -le 10 ]; do sleep 1; done' || exit\n"
	// idleUntilStopped has a trap, because process 1 gets no signal without one.
	idleUntilStopped = "trap 'exit 0' TERM INT QUIT; while :; do sleep 2147483647 & wait; done"
)

// signalNeeds is enough for a shell and a probe.
var signalNeeds = corev1.ResourceList{
	corev1.ResourceCPU:              resource.MustParse("50m"),
	corev1.ResourceMemory:           resource.MustParse("32Mi"),
	corev1.ResourceEphemeralStorage: resource.MustParse("16Mi"),
}

// noGPUs is for Muster's own containers. CUDA images ask for every GPU of the node, unless the device plugin says otherwise.
var noGPUs = corev1.EnvVar{Name: "NVIDIA_VISIBLE_DEVICES", Value: "void"}

// addSignal adds a sidecar that is ready once setup has finished, for a pod whose own probes leave no other
// way to say so. It has the first container's image, which has a shell and costs no further download.
// The result is the wrapper's step before setup.
func addSignal(template *corev1.PodTemplateSpec) string {
	scripted := &template.Spec.Containers[0]
	probe := shellProbe(signalProbe, 5)
	probe.FailureThreshold = 1
	template.Annotations[podmeta.AnnotationSignal] = podmeta.SignalContainer
	template.Spec.InitContainers = append(template.Spec.InitContainers, corev1.Container{
		Name: podmeta.SignalContainer, Image: scripted.Image, ImagePullPolicy: scripted.ImagePullPolicy,
		RestartPolicy:   new(corev1.ContainerRestartPolicyAlways),
		Command:         []string{shell, "-c", literal(idleUntilStopped)},
		Env:             []corev1.EnvVar{noGPUs},
		ReadinessProbe:  probe,
		VolumeMounts:    []corev1.VolumeMount{{Name: markerVolume, MountPath: markerDir}},
		SecurityContext: unprivileged(scripted.SecurityContext),
		Resources:       corev1.ResourceRequirements{Requests: needsAmong(scripted.Resources.Requests), Limits: needsAmong(scripted.Resources.Limits)},
	})
	return awaitUnsignalled
}

// unprivileged keeps the user, and whatever Pod Security asks for.
func unprivileged(context *corev1.SecurityContext) *corev1.SecurityContext {
	if context = context.DeepCopy(); context != nil {
		context.Privileged = nil
		if context.Capabilities != nil {
			context.Capabilities.Add = nil
		}
	}
	return context
}

// needsAmong names what the user's container names, since a quota may insist on that, and the pod's QoS class rests on it.
func needsAmong(named corev1.ResourceList) corev1.ResourceList {
	needs := corev1.ResourceList{}
	for name, amount := range signalNeeds {
		if _, ok := named[name]; ok {
			needs[name] = amount
		}
	}
	return needs
}
