package room

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// A Rule selects the pods that decide in which domains, such as zones or racks, another pod may be placed.
type Rule struct {
	Selector labels.Selector
	// Namespaces may hold metav1.NamespaceAll.
	Namespaces []string
	// key is the nodes' label whose values are the domains.
	key string
}

func (r Rule) selects(pod *corev1.Pod) bool {
	return (slices.Contains(r.Namespaces, pod.Namespace) || slices.Contains(r.Namespaces, metav1.NamespaceAll)) && r.Selector.Matches(labels.Set(pod.Labels))
}

// WideRules returns those of a pod's rules that cannot be judged from one node and its pods.
func WideRules(pod *corev1.Pod) []Rule {
	rules := slices.DeleteFunc(antiAffinity(pod), func(r Rule) bool { return r.key == corev1.LabelHostname })
	for _, constraint := range hardSpread(pod) {
		rules = append(rules, spreadRule(pod, constraint))
	}
	return append(rules, affinity(pod)...)
}

func affinity(pod *corev1.Pod) []Rule {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAffinity == nil {
		return nil
	}
	return rulesOf(pod, pod.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
}

func antiAffinity(pod *corev1.Pod) []Rule {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return nil
	}
	return rulesOf(pod, pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
}

func rulesOf(pod *corev1.Pod, terms []corev1.PodAffinityTerm) (rules []Rule) {
	for _, term := range terms {
		namespaces := term.Namespaces
		if term.NamespaceSelector != nil {
			// The launcher may not read namespaces' labels.
			namespaces = []string{metav1.NamespaceAll}
		} else if len(namespaces) == 0 {
			namespaces = []string{pod.Namespace}
		}
		rules = append(rules, Rule{selectorOf(term.LabelSelector), namespaces, term.TopologyKey})
	}
	return rules
}

func hardSpread(pod *corev1.Pod) []corev1.TopologySpreadConstraint {
	return slices.DeleteFunc(slices.Clone(pod.Spec.TopologySpreadConstraints), func(c corev1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable != corev1.DoNotSchedule
	})
}

func spreadRule(pod *corev1.Pod, constraint corev1.TopologySpreadConstraint) Rule {
	selector := selectorOf(constraint.LabelSelector)
	// Before Kubernetes 1.34 the API server leaves this to the scheduler.
	for _, key := range constraint.MatchLabelKeys {
		if same, err := labels.NewRequirement(key, selection.Equals, []string{pod.Labels[key]}); err == nil && metav1.HasLabel(pod.ObjectMeta, key) {
			selector = selector.Add(*same)
		}
	}
	return Rule{selector, []string{pod.Namespace}, constraint.TopologyKey}
}

func selectorOf(written *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(written)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// tally counts the pods that a rule selects, by domain.
type tally struct {
	Rule
	pods map[string]int
}

func (t tally) add(node *corev1.Node, pods int) {
	if domain, ok := node.Labels[t.key]; ok {
		t.pods[domain] += pods
	}
}

func (t tally) covers(node *corev1.Node) bool { return metav1.HasLabel(node.ObjectMeta, t.key) }

func (t tally) beside(node *corev1.Node) bool {
	return t.covers(node) && t.pods[node.Labels[t.key]] > 0
}

func tallies(rules ...Rule) (all []tally) {
	for _, rule := range rules {
		all = append(all, tally{rule, map[string]int{}})
	}
	return all
}

// spread has an entry for every domain that counts, with or without pods.
type spread struct {
	tally
	constraint corev1.TopologySpreadConstraint
	nodes      map[*corev1.Node]bool
}

func (s spread) allows(pod *corev1.Pod, node *corev1.Node) bool {
	if !s.covers(node) {
		return false
	}
	skew := s.pods[node.Labels[s.key]]
	if s.selects(pod) {
		skew++
	}
	if least := s.constraint.MinDomains; len(s.pods) > 0 && (least == nil || len(s.pods) >= int(*least)) {
		skew -= slices.Min(slices.Collect(maps.Values(s.pods)))
	}
	return skew <= int(s.constraint.MaxSkew)
}

// topology is where other pods let one pod go, as the scheduler has it.
type topology struct {
	pod         *corev1.Pod
	near, apart []tally
	spreads     []spread
	// shunned holds the domains from which others' anti-affinity keeps the pod, by key.
	shunned map[string]tally
}

func newTopology(pod *corev1.Pod, nodes []Node) *topology {
	t := &topology{pod: pod, near: tallies(affinity(pod)...), apart: tallies(antiAffinity(pod)...), shunned: map[string]tally{}}
	constraints := hardSpread(pod)
	for _, constraint := range constraints {
		s := spread{tallies(spreadRule(pod, constraint))[0], constraint, map[*corev1.Node]bool{}}
		for _, node := range nodes {
			lacksKey := slices.ContainsFunc(constraints, func(c corev1.TopologySpreadConstraint) bool { return !metav1.HasLabel(node.ObjectMeta, c.TopologyKey) })
			if !lacksKey && (!honours(constraint.NodeAffinityPolicy, true) || selects(pod, node.Node)) &&
				(!honours(constraint.NodeTaintsPolicy, false) || tolerates(pod, node.Node)) {
				s.nodes[node.Node] = true
				s.add(node.Node, 0)
			}
		}
		t.spreads = append(t.spreads, s)
	}
	return t
}

func honours(policy *corev1.NodeInclusionPolicy, byDefault bool) bool {
	return policy == nil && byDefault || policy != nil && *policy == corev1.NodeInclusionPolicyHonor
}

// count takes note of a pod on a node.
func (t *topology) count(other *corev1.Pod, node *corev1.Node) {
	if t.attracts(other) {
		for _, near := range t.near {
			near.add(node, 1)
		}
	}
	for _, apart := range t.apart {
		if apart.selects(other) {
			apart.add(node, 1)
		}
	}
	for _, s := range t.spreads {
		if s.nodes[node] && s.selects(other) {
			s.add(node, 1)
		}
	}
	for _, rule := range antiAffinity(other) {
		if rule.selects(t.pod) {
			if _, known := t.shunned[rule.key]; !known {
				t.shunned[rule.key] = tallies(rule)[0]
			}
			t.shunned[rule.key].add(node, 1)
		}
	}
}

// attracts is true only of a pod that meets every term of the affinity.
func (t *topology) attracts(other *corev1.Pod) bool {
	return !slices.ContainsFunc(t.near, func(near tally) bool { return !near.selects(other) })
}

func (t *topology) allows(node *corev1.Node) bool {
	// The first of some pods that attract each other may go anywhere.
	first := t.attracts(t.pod) && !slices.ContainsFunc(t.near, func(near tally) bool { return len(near.pods) > 0 })
	return !slices.ContainsFunc(t.near, func(near tally) bool { return !near.covers(node) || !first && !near.beside(node) }) &&
		!slices.ContainsFunc(slices.AppendSeq(slices.Clone(t.apart), maps.Values(t.shunned)), func(apart tally) bool { return apart.beside(node) }) &&
		!slices.ContainsFunc(t.spreads, func(s spread) bool { return !s.allows(t.pod, node) })
}
