package tunnel

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// role is the chart's Role with the rights that a tunnel needs.
const role = "muster-tunnel"

var notInAName = regexp.MustCompile(`[^a-z0-9]+`)

// mayNotForward asks Kubernetes, because client-go keeps only the text of a refused port-forward.
func (r *replicas) mayNotForward(ctx context.Context, pod string) bool {
	question := &authorizationv1.SelfSubjectAccessReview{}
	question.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Namespace: r.namespace, Verb: "create", Resource: "pods", Subresource: "portforward", Name: pod,
	}
	answer, err := r.access.SelfSubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
	return err == nil && !answer.Status.Allowed
}

// howToGetIn ends a sentence with the command that would admit this user.
func (r *replicas) howToGetIn(ctx context.Context) string {
	user := "USER"
	review, err := r.identity.SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err == nil {
		user = review.Status.UserInfo.Username
	}
	binding := role + "-" + strings.Trim(notInAName.ReplaceAllString(strings.ToLower(user), "-"), "-")
	quotedUser := "'" + strings.ReplaceAll(user, "'", `'\''`) + "'"
	return fmt.Sprintf("ask its operator for rights to pods in your namespace, or if you have them, to run:\n"+
		"  kubectl -n %s create rolebinding %s --role %s --user %s", r.namespace, binding, role, quotedUser)
}
