package blueprint

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
)

// Image is an image that a gang pulls, with the first place where it is used.
type Image struct {
	Name string
	// Container is empty for an image volume.
	Container string
	// Pod says which credentials the pull has.
	Pod *corev1.PodSpec
}

// Unpinned lists the images that have no digest in the log, once each.
func (b *Blueprint) Unpinned() []Image {
	var images []Image
	seen := map[string]bool{}
	for _, group := range b.groups {
		for container, image := range pulledBy(&group.template.Spec) {
			if !seen[*image] && b.digests[*image] == "" {
				seen[*image], images = true, append(images, Image{*image, container, &group.template.Spec})
			}
		}
	}
	return images
}

// Pinned returns a blueprint with other digests.
func (b *Blueprint) Pinned(digests map[string]string) *Blueprint {
	pinned := *b
	pinned.digests = digests
	return &pinned
}

// pin keeps the tag, for people to read and for the default pull policy.
func (b *Blueprint) pin(pod *corev1.PodSpec) {
	for _, image := range pulledBy(pod) {
		if digest := b.digests[*image]; digest != "" {
			*image += "@" + digest
		}
	}
}

// pulledBy leaves out an image that is never pulled: no registry knows what the node has.
func pulledBy(pod *corev1.PodSpec) iter.Seq2[string, *string] {
	return func(yield func(string, *string) bool) {
		for container := range containersOf(pod) {
			if container.ImagePullPolicy != corev1.PullNever && !yield(container.Name, &container.Image) {
				return
			}
		}
		for _, volume := range pod.Volumes {
			if source := volume.Image; source != nil && source.PullPolicy != corev1.PullNever && !yield("", &source.Reference) {
				return
			}
		}
	}
}

// containersOf yields the init containers, and then the others.
func containersOf(pod *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
			for i := range containers {
				if !yield(&containers[i]) {
					return
				}
			}
		}
	}
}
