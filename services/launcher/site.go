package launcher

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podmuster/muster/services/launcher/internal/registry"
)

// Site is what an operator says once, for every launch. None of it is written to the log.
type Site struct {
	// HTTPProxy, HTTPSProxy and NoProxy apply to every container, and to the launcher's calls to registries.
	HTTPProxy, HTTPSProxy, NoProxy string
	// ProxySecret is NAMESPACE/NAME. Its keys HTTP_PROXY, HTTPS_PROXY and NO_PROXY stand in for the fields that are empty.
	ProxySecret string
	// ClusterRanges are addresses that pods reach without the proxy. Nil means DefaultClusterRanges.
	ClusterRanges []string
	// PodConfig is merged under every template. It may be nil.
	PodConfig *corev1.PodTemplateSpec

	// ResolveDigests pins every image to a digest before any pod is created.
	ResolveDigests bool
	// ResolveTimeout bounds the resolution of one image. 0 means 10 seconds.
	ResolveTimeout time.Duration
	// SkipResolving lists registries to leave alone. ResolveAllow, unless empty, lists the only hosts to contact.
	SkipResolving, ResolveAllow []string
}

// DefaultResolveTimeout is the Site.ResolveTimeout that 0 stands for.
const DefaultResolveTimeout = registry.DefaultTimeout

// DefaultClusterRanges are the private IPv4 ranges, because no API says where every network plugin puts its pods.
func DefaultClusterRanges() []string {
	return []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"}
}
