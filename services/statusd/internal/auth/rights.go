package auth

import (
	"context"
	"fmt"
	"path"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Right is something that Kubernetes may let a user do with every pod of a namespace.
type Right struct {
	verb, subresource string
}

// The rights that Muster's methods need.
var (
	CreatePods = Right{verb: "create"}
	DeletePods = Right{verb: "delete"}
	GetPods    = Right{verb: "get"}
	ListPods   = Right{verb: "list"}
	WatchPods  = Right{verb: "watch"}
	ReadLogs   = Right{verb: "get", subresource: "log"}
)

func (r Right) String() string { return r.verb + " " + path.Join("pods", r.subresource) }

// May reports whether the caller has a right in a namespace, or in all of them if it is empty.
func (c *Caller) May(ctx context.Context, right Right, namespace string) (bool, error) {
	who, err := c.identify(ctx)
	if err != nil {
		return false, err
	}
	return c.reviewer.decisions.get(ctx, who.key+right.String()+" in "+namespace, func(ctx context.Context) (bool, error) {
		question := authorizationv1.SubjectAccessReviewSpec{
			User: who.user.Username, UID: who.user.UID, Groups: who.user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: namespace, Verb: right.verb, Version: "v1", Resource: "pods", Subresource: right.subresource,
			},
		}
		for name, values := range who.user.Extra {
			question.Extra[name] = authorizationv1.ExtraValue(values)
		}
		review, err := c.reviewer.client.AuthorizationV1().SubjectAccessReviews().Create(ctx,
			&authorizationv1.SubjectAccessReview{Spec: question}, metav1.CreateOptions{})
		if err != nil {
			return false, fmt.Errorf("ask Kubernetes whether the caller may %s: %w", right, err)
		}
		// An evaluation error is a plain no: RBAC reports one for any binding whose role is missing.
		return review.Status.Allowed, nil
	})
}
