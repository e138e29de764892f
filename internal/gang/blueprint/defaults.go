package blueprint

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/podmuster/muster/internal/gang/spec"
)

// overDefaults merges a template, given both typed and as written, over the site's pod config.
func overDefaults(config, own *corev1.PodTemplateSpec, written map[string]any) (*corev1.PodTemplateSpec, error) {
	defaults := config.DeepCopy()
	var every corev1.Container
	if i := indexOf(defaults.Spec.Containers, spec.EveryContainer); i >= 0 {
		every = defaults.Spec.Containers[i]
		defaults.Spec.Containers = slices.Delete(defaults.Spec.Containers, i, i+1)
	}
	// A container with no image only adds to the template's of that name, if there is one.
	defaults.Spec.InitContainers = slices.DeleteFunc(defaults.Spec.InitContainers, unmatched(own.Spec.InitContainers))
	defaults.Spec.Containers = slices.DeleteFunc(defaults.Spec.Containers, unmatched(own.Spec.Containers))

	// The site's init containers prepare for the template's, and the template's first container stays first.
	initOrder := slices.Concat(besides(defaults.Spec.InitContainers, own.Spec.InitContainers, sameName), own.Spec.InitContainers)
	order := slices.Concat(own.Spec.Containers, besides(defaults.Spec.Containers, own.Spec.Containers, sameName))
	base := &corev1.PodTemplateSpec{}
	for _, container := range initOrder {
		base.Spec.InitContainers = append(base.Spec.InitContainers, named(every, container.Name))
	}
	for _, container := range order {
		base.Spec.Containers = append(base.Spec.Containers, named(every, container.Name))
	}

	tree, err := runtime.DefaultUnstructuredConverter.ToUnstructured(defaults)
	if err != nil {
		return nil, err
	}
	if defaults, err = overlay(base, defaults, spec.WithoutNulls(tree)); err != nil {
		return nil, err
	}
	merged, err := overlay(defaults, own, written)
	if err != nil {
		return nil, err
	}
	sortLike(merged.Spec.InitContainers, initOrder)
	sortLike(merged.Spec.Containers, order)
	return merged, nil
}

// overlay is a strategic merge of top, given both typed and as a patch, in which some lists add up. A plain
// merge would replace the tolerations, blend two sources of one volume or variable, and reorder variables.
func overlay(base, top *corev1.PodTemplateSpec, patch map[string]any) (*corev1.PodTemplateSpec, error) {
	tree, err := runtime.DefaultUnstructuredConverter.ToUnstructured(base)
	if err != nil {
		return nil, err
	}
	if tree, err = spec.Merge(spec.WithoutNulls(tree), patch); err != nil {
		return nil, err
	}
	merged, err := spec.DecodeTemplate(tree)
	if err != nil {
		return nil, err
	}
	pod := &merged.Spec
	pod.Tolerations = added(base.Spec.Tolerations, top.Spec.Tolerations, same)
	pod.Volumes = added(base.Spec.Volumes, top.Spec.Volumes, func(a, b corev1.Volume) bool { return a.Name == b.Name })
	for container := range containersOf(pod) {
		under, over := containerNamed(&base.Spec, container.Name), containerNamed(&top.Spec, container.Name)
		container.Env = added(under.Env, over.Env, func(a, b corev1.EnvVar) bool { return a.Name == b.Name })
		container.EnvFrom = added(under.EnvFrom, over.EnvFrom, same)
		container.VolumeMounts = added(under.VolumeMounts, over.VolumeMounts, func(a, b corev1.VolumeMount) bool { return a.MountPath == b.MountPath })
	}
	return merged, nil
}

// added returns the defaults that own does not replace, and then own.
func added[T any](defaults, own []T, replaces func(a, b T) bool) []T {
	return slices.Concat(besides(defaults, own, replaces), own)
}

func besides[T any](all, others []T, alike func(a, b T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(a T) bool {
		return slices.ContainsFunc(others, func(b T) bool { return alike(a, b) })
	})
}

func same[T any](a, b T) bool { return equality.Semantic.DeepEqual(a, b) }

func sameName(a, b corev1.Container) bool { return a.Name == b.Name }

func indexOf(containers []corev1.Container, name string) int {
	return slices.IndexFunc(containers, func(container corev1.Container) bool { return container.Name == name })
}

func unmatched(own []corev1.Container) func(corev1.Container) bool {
	return func(container corev1.Container) bool {
		return container.Image == "" && indexOf(own, container.Name) < 0
	}
}

func named(container corev1.Container, name string) corev1.Container {
	container.Name = name
	return container
}

func containerNamed(pod *corev1.PodSpec, name string) corev1.Container {
	for container := range containersOf(pod) {
		if container.Name == name {
			return *container
		}
	}
	return corev1.Container{}
}

func sortLike(containers, order []corev1.Container) {
	slices.SortStableFunc(containers, func(a, b corev1.Container) int { return indexOf(order, a.Name) - indexOf(order, b.Name) })
}
