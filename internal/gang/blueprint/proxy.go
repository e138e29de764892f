package blueprint

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/podmeta"
)

// NeverProxied covers loopback, in-cluster names and link-local addresses. Many clients cannot read a range,
// so the addresses at which clouds hand out credentials are also spelled out.
const NeverProxied = "localhost,127.0.0.1,::1,.svc,.cluster.local," +
	"169.254.0.0/16,169.254.169.254,169.254.170.2,169.254.170.23,metadata.google.internal"

// proxyVariables are the names of the two URLs, as variables and as the keys of a Secret.
var proxyVariables = []string{"HTTP_PROXY", "HTTPS_PROXY"}

// proxyURLs lets each of the spec's URLs override the site's. The result is by variable.
func proxyURLs(own, site *musterv1.Proxy) map[string]string {
	if own.GetSecretName() != "" {
		return nil
	}
	if strings.TrimSpace(own.GetNoProxy()) == "*" {
		site = nil
	}
	return map[string]string{
		"HTTP_PROXY":  cmp.Or(own.GetHttpProxy(), site.GetHttpProxy()),
		"HTTPS_PROXY": cmp.Or(own.GetHttpsProxy(), site.GetHttpsProxy()),
	}
}

// hasCredentials counts a user's name alone too, since that is often a token.
func hasCredentials(proxyURL string) bool { return strings.Contains(proxyURL, "@") }

// ProxySecretName names the Secret that carries a cluster's proxy URLs. A later launch never meets an earlier one's.
func ProxySecretName(cluster *musterv1.Cluster) string { return "muster-proxy-" + cluster.GetUid() }

// ProxySecret returns that Secret, or nil if no URL has credentials. The caller makes the cluster's Service its owner.
func ProxySecret(cluster *musterv1.Cluster, own, site *musterv1.Proxy) *corev1.Secret {
	urls := proxyURLs(own, site)
	if !hasCredentials(urls["HTTP_PROXY"]) && !hasCredentials(urls["HTTPS_PROXY"]) {
		return nil
	}
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster.GetNamespace(), Name: ProxySecretName(cluster), Labels: ownLabels(cluster)},
		StringData: urls,
	}
}

// proxyEnvironment takes a URL with credentials from a Secret, since many more people may read a pod.
func (b *Blueprint) proxyEnvironment() []corev1.EnvVar {
	direct := strings.TrimSpace(cmp.Or(b.proxy.GetNoProxy(), b.site.Proxy.GetNoProxy()))
	var variables []corev1.EnvVar
	set := func(name, value string, source *corev1.EnvVarSource) {
		if value != "" || source != nil {
			variables = append(variables,
				corev1.EnvVar{Name: name, Value: value, ValueFrom: source}, corev1.EnvVar{Name: strings.ToLower(name), Value: value, ValueFrom: source})
		}
	}
	urls := proxyURLs(b.proxy, b.site.Proxy)
	for _, name := range proxyVariables {
		switch {
		case b.proxy.GetSecretName() != "":
			set(name, "", fromSecret(b.proxy.GetSecretName(), name))
		case hasCredentials(urls[name]):
			set(name, "", fromSecret(ProxySecretName(b.cluster), name))
		default:
			set(name, literal(urls[name]), nil)
		}
	}
	switch {
	case direct == "*":
		// Clients honour the wildcard only when it stands alone.
		set("NO_PROXY", direct, nil)
	case direct != "" || len(variables) > 0:
		hosts := slices.Concat([]string{literal(direct), NeverProxied, "$(KUBERNETES_SERVICE_HOST)", "." + ServiceName(b.cluster)}, b.site.ClusterRanges)
		set("NO_PROXY", strings.TrimLeft(strings.Join(hosts, ","), ","), nil)
	}
	return variables
}

func fromSecret(name, key string) *corev1.EnvVarSource {
	return &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: name}, Key: key}}
}

// markProxied lets a diagnosis tell the containers that have a proxy from those that a webhook adds later.
func markProxied(pod *corev1.Pod) {
	var names []string
	for container := range containersOf(&pod.Spec) {
		if slices.ContainsFunc(container.Env, setsProxy) {
			names = append(names, container.Name)
		}
	}
	if len(names) > 0 {
		pod.Annotations[podmeta.AnnotationProxied] = strings.Join(names, ",")
	}
}

func setsProxy(variable corev1.EnvVar) bool {
	return (strings.EqualFold(variable.Name, "HTTP_PROXY") || strings.EqualFold(variable.Name, "HTTPS_PROXY")) &&
		(variable.Value != "" || variable.ValueFrom != nil)
}
