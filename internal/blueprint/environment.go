package blueprint

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// neverProxied covers loopback, in-cluster names, the API server, and the private ranges from which
// pods and Services get their addresses. IPv6 ranges are left out: common clients cannot parse them.
const neverProxied = "localhost,127.0.0.1,::1,.svc,.cluster.local,$(KUBERNETES_SERVICE_HOST),10.0.0.0/8,172.16.0.0/12,192.168.0.0/16"

func (b *Blueprint) environment(group Group, rank int32) []corev1.EnvVar {
	head := b.groups[0]
	// The name stops at "svc", so that the pod's search path supplies whichever domain the cluster has.
	headName := fmt.Sprintf("%s.%s.%s.svc", b.hostname(head, 0), head.template.Spec.Subdomain, b.cluster.GetNamespace())
	return append([]corev1.EnvVar{
		{Name: "MUSTER_CLUSTER", Value: b.cluster.GetName()},
		{Name: "MUSTER_GROUP", Value: group.Name},
		{Name: "MUSTER_RANK", Value: strconv.Itoa(int(rank))},
		{Name: "MUSTER_GROUP_RANK", Value: strconv.Itoa(int(rank - group.FirstRank))},
		{Name: "MUSTER_SIZE", Value: strconv.Itoa(int(b.cluster.GetDesired()))},
		{Name: "MUSTER_HEAD", Value: headName},
	}, b.proxyEnvironment()...)
}

func (b *Blueprint) proxyEnvironment() []corev1.EnvVar {
	var variables []corev1.EnvVar
	set := func(name, value string) {
		if value != "" {
			variables = append(variables, corev1.EnvVar{Name: name, Value: value}, corev1.EnvVar{Name: strings.ToLower(name), Value: value})
		}
	}
	set("HTTP_PROXY", literal(b.proxy.GetHttpProxy()))
	set("HTTPS_PROXY", literal(b.proxy.GetHttpsProxy()))
	switch own := b.proxy.GetNoProxy(); {
	case own == "*":
		// Clients honour the wildcard only when it stands alone.
		set("NO_PROXY", own)
	case own != "" || len(variables) > 0:
		set("NO_PROXY", strings.TrimLeft(literal(own)+","+neverProxied+",."+ServiceName(b.cluster), ","))
	}
	return variables
}

// addEnvironment puts ours first, so that the template's own values can refer to them.
func addEnvironment(pod *corev1.PodSpec, variables []corev1.EnvVar) {
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			own := containers[i].Env
			added := slices.DeleteFunc(slices.Clone(variables), func(variable corev1.EnvVar) bool {
				return slices.ContainsFunc(own, func(set corev1.EnvVar) bool { return set.Name == variable.Name })
			})
			containers[i].Env = append(added, own...)
		}
	}
}

// literal protects text from the kubelet, which expands $(NAME) and turns $$ into $.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }
