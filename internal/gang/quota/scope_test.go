package quota

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

func TestScopes(t *testing.T) {
	pods := []struct{ name, spec string }{
		{"plain", "containers: [{name: main}]"},
		{"timed", "activeDeadlineSeconds: 60, priorityClassName: low"},
		{"sized", "priorityClassName: high, initContainers: [{name: first, resources: {limits: {memory: 1Gi}}}]"},
	}
	class := func(term string) string {
		return "scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: " + term + "}]}"
	}
	for spec, want := range map[string][]string{
		"":                                         {"plain", "timed", "sized"},
		"scopes: [Terminating]":                    {"timed"},
		"scopes: [NotBestEffort]":                  {"sized"},
		"scopes: [NotTerminating, BestEffort]":     {"plain"},
		"scopes: [CrossNamespacePodAffinity]":      nil,
		class("In, values: [high]"):                {"sized"},
		class("NotIn, values: [high]"):             {"plain", "timed"},
		class("Exists"):                            {"timed", "sized"},
		class("DoesNotExist"):                      {"plain"},
		class("Exists") + ", scopes: [BestEffort]": {"timed"},
	} {
		quota := parse[corev1.ResourceQuota](t, "spec: {"+spec+"}, status: {hard: {pods: 0}}")
		var charged []string
		for _, pod := range pods {
			if Check([]*corev1.ResourceQuota{quota}, []Demand{{Pod: podOf(t, pod.spec), Missing: 1}}) != nil {
				charged = append(charged, pod.name)
			}
		}
		assert.Equal(t, want, charged, spec)
	}
}
