package crd

import (
	"cmp"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podmuster/muster/internal/kube"
)

// policy follows the admission policy that checks the rights of a resource's author. The zero
// policy is always in force.
type policy struct {
	name           string
	rules, binding *kube.Cache[object]
}

// objection says why the author of a resource may not have been checked, or is empty. An error means
// that it is too early to tell.
func (p *policy) objection(o object) (string, error) {
	if p.name == "" {
		return "", nil
	}
	if err := cmp.Or(p.rules.Current(), p.binding.Current()); err != nil {
		return "", err
	}
	rules, hasRules := p.rules.Get("", p.name)
	binding, hasBinding := p.binding.Get("", p.name)
	if !hasRules || !hasBinding || !denies(rules, binding) {
		return fmt.Sprintf("ValidatingAdmissionPolicy %s, which checks the author's rights, is not in force. "+
			"Once the operator has installed it, delete this resource and apply it again.", p.name), nil
	}
	created := o.GetCreationTimestamp().Time
	if o.GetGeneration() == 1 && (created.Before(rules.GetCreationTimestamp().Time) || created.Before(binding.GetCreationTimestamp().Time)) {
		return fmt.Sprintf("This resource is older than ValidatingAdmissionPolicy %s, which checks the author's rights. "+
			"Delete it and apply it again.", p.name), nil
	}
	return "", nil
}

func denies(rules, binding object) bool {
	onFailure, _, _ := unstructured.NestedString(rules.Object, "spec", "failurePolicy")
	bound, _, _ := unstructured.NestedString(binding.Object, "spec", "policyName")
	actions, _, _ := unstructured.NestedStringSlice(binding.Object, "spec", "validationActions")
	return onFailure == string(admissionv1.Fail) && bound == rules.GetName() && slices.Contains(actions, string(admissionv1.Deny))
}
