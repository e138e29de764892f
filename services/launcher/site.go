package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/blueprint"
	"github.com/podmuster/muster/internal/gang/spec"
	"github.com/podmuster/muster/internal/kube"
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

// serviceRangesTTL is long because Service ranges are seldom added.
const serviceRangesTTL = 5 * time.Minute

// site adds to the operator's settings the parts that Kubernetes holds.
type site struct {
	Site
	client kubernetes.Interface
	// resolver is nil if images are not resolved.
	resolver *registry.Resolver

	mu            sync.Mutex
	serviceRanges []string
	rangesRead    time.Time
}

func newSite(config Site, client kubernetes.Interface) (*site, error) {
	s := &site{Site: config, client: client}
	if s.ClusterRanges == nil {
		s.ClusterRanges = DefaultClusterRanges()
	}
	resolver, err := registry.New(registry.Config{Timeout: config.ResolveTimeout, Skip: config.SkipResolving, Allow: config.ResolveAllow})
	if config.ResolveDigests {
		s.resolver = resolver
	}
	problems := []error{err, spec.ValidateProxy(s.flags(), "--http-proxy", "--https-proxy", "--no-proxy"), spec.ValidatePodConfig(config.PodConfig)}
	namespace, name, _ := strings.Cut(config.ProxySecret, "/")
	if config.ProxySecret != "" && len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		problems = append(problems, errors.New("--proxy-secret: must be NAMESPACE/NAME"))
	}
	for _, text := range s.ClusterRanges {
		if _, err := netip.ParsePrefix(text); err != nil {
			problems = append(problems, fmt.Errorf("--cluster-ranges: %q is not a range such as 10.244.0.0/16", text))
		}
	}
	return s, errors.Join(problems...)
}

func (s *site) flags() *musterv1.Proxy {
	return &musterv1.Proxy{HttpProxy: s.HTTPProxy, HttpsProxy: s.HTTPSProxy, NoProxy: s.NoProxy}
}

// settings are the site's at one moment.
type settings struct {
	blueprint.Site
	serviceRanges []string
}

// settings reads the Secret each time, so that a new password needs no restart. Its errors are refusals.
func (s *site) settings(ctx context.Context, own *musterv1.Proxy) (now settings, err error) {
	now.PodConfig = s.PodConfig
	if now.Proxy, err = s.proxy(ctx); err != nil {
		return now, err
	}
	if hasProxy(now.Proxy) || hasProxy(own) {
		now.serviceRanges, err = s.readServiceRanges(ctx)
	}
	now.ClusterRanges = slices.Concat(now.serviceRanges, s.ClusterRanges)
	return now, refusedBy(err)
}

func hasProxy(proxy *musterv1.Proxy) bool {
	return cmp.Or(proxy.GetHttpProxy(), proxy.GetHttpsProxy(), proxy.GetNoProxy(), proxy.GetSecretName()) != ""
}

func (s *site) proxy(ctx context.Context) (*musterv1.Proxy, error) {
	if s.ProxySecret == "" {
		return s.flags(), nil
	}
	namespace, name, _ := strings.Cut(s.ProxySecret, "/")
	secret, err := kube.Call(ctx, func(ctx context.Context) (*corev1.Secret, error) {
		return s.client.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	})
	if apierrors.IsNotFound(err) {
		return nil, s.badSecret("it does not exist")
	}
	if err != nil {
		return nil, refusedBy(err)
	}
	// A Secret made from a file ends in a newline.
	value := func(key string) string {
		return strings.TrimSpace(cmp.Or(string(secret.Data[key]), string(secret.Data[strings.ToLower(key)])))
	}
	stored := &musterv1.Proxy{HttpProxy: value("HTTP_PROXY"), HttpsProxy: value("HTTPS_PROXY"), NoProxy: value("NO_PROXY")}
	if !hasProxy(stored) {
		return nil, s.badSecret("it has none of the keys HTTP_PROXY, HTTPS_PROXY and NO_PROXY")
	}
	if err := spec.ValidateProxy(stored, "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"); err != nil {
		return nil, s.badSecret(err.Error())
	}
	return &musterv1.Proxy{
		HttpProxy: cmp.Or(s.HTTPProxy, stored.HttpProxy), HttpsProxy: cmp.Or(s.HTTPSProxy, stored.HttpsProxy), NoProxy: cmp.Or(s.NoProxy, stored.NoProxy),
	}, nil
}

func (s *site) badSecret(why string) error {
	return &refusal{diagnosis: &musterv1.Diagnosis{
		Cause: musterv1.Cause_CAUSE_CONFIG_INVALID, Class: musterv1.Class_CLASS_BLOCKED,
		Message: fmt.Sprintf("The launcher cannot use its proxy Secret %s: %s.", s.ProxySecret, why),
		Hint:    "Ask Muster's operator to mend that Secret, or the launcher's --proxy-secret.",
	}}
}

// readServiceRanges finds none if the API server is too old to say, or will not.
func (s *site) readServiceRanges(ctx context.Context) ([]string, error) {
	s.mu.Lock()
	ranges, fresh := s.serviceRanges, time.Since(s.rangesRead) < serviceRangesTTL
	s.mu.Unlock()
	if fresh {
		return ranges, nil
	}
	list, err := kube.Call(ctx, func(ctx context.Context) (*networkingv1.ServiceCIDRList, error) {
		return s.client.NetworkingV1().ServiceCIDRs().List(ctx, metav1.ListOptions{})
	})
	switch {
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err):
		ranges = nil
	case err != nil:
		return nil, err
	default:
		ranges = ipv4Ranges(list.Items)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serviceRanges, s.rangesRead = ranges, time.Now()
	return ranges, nil
}

// ipv4Ranges leaves out IPv6, because common clients fail on such a range in NO_PROXY.
func ipv4Ranges(all []networkingv1.ServiceCIDR) (ranges []string) {
	for _, each := range all {
		for _, text := range each.Spec.CIDRs {
			if prefix, err := netip.ParsePrefix(text); err == nil && prefix.Addr().Is4() {
				ranges = append(ranges, text)
			}
		}
	}
	return ranges
}

// registryProxy is for the launcher's own calls. A spec cannot choose it, and ClusterRanges do not apply:
// a registry at a private address may well be behind the proxy.
func (s settings) registryProxy() func(*url.URL) (*url.URL, error) {
	config := httpproxy.FromEnvironment()
	if s.Proxy.GetHttpProxy() != "" || s.Proxy.GetHttpsProxy() != "" {
		config = &httpproxy.Config{HTTPProxy: s.Proxy.GetHttpProxy(), HTTPSProxy: s.Proxy.GetHttpsProxy()}
	}
	config.NoProxy = strings.Join(append([]string{config.NoProxy, s.Proxy.GetNoProxy(), blueprint.NeverProxied}, s.serviceRanges...), ",")
	return config.ProxyFunc()
}
