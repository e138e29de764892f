package blueprint

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podmuster/muster/internal/gang/podmeta"
)

// NeverProxied covers loopback, in-cluster names and link-local addresses. Many clients cannot read a range,
// so the addresses at which clouds hand out credentials are also spelled out.
const NeverProxied = "localhost,127.0.0.1,::1,.svc,.cluster.local," +
	"169.254.0.0/16,169.254.169.254,169.254.170.2,169.254.170.23,metadata.google.internal"

// proxyEnvironment lets each of the spec's settings override the site's.
func (b *Blueprint) proxyEnvironment() []corev1.EnvVar {
	own, site := b.proxy, b.site.Proxy
	direct := strings.TrimSpace(cmp.Or(own.GetNoProxy(), site.GetNoProxy()))
	if strings.TrimSpace(own.GetNoProxy()) == "*" {
		site = nil
	}
	var variables []corev1.EnvVar
	set := func(name, value string, source *corev1.EnvVarSource) {
		if value != "" || source != nil {
			variables = append(variables,
				corev1.EnvVar{Name: name, Value: value, ValueFrom: source}, corev1.EnvVar{Name: strings.ToLower(name), Value: value, ValueFrom: source})
		}
	}
	if secret := own.GetSecretName(); secret != "" {
		for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY"} {
			set(name, "", &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: secret}, Key: name}})
		}
	} else {
		set("HTTP_PROXY", literal(cmp.Or(own.GetHttpProxy(), site.GetHttpProxy())), nil)
		set("HTTPS_PROXY", literal(cmp.Or(own.GetHttpsProxy(), site.GetHttpsProxy())), nil)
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
