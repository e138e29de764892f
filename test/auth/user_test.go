package auth

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/test/harness"
)

// user is a ServiceAccount, or anyone else whom RBAC can name.
type user struct {
	name, token string
	account     *corev1.ServiceAccount
	subject     rbacv1.Subject
}

func (w *world) unique() string { return fmt.Sprintf("%s-%d", w.a, w.users.Add(1)) }

// user returns a new ServiceAccount with no rights.
func (w *world) user() *user {
	account, err := w.kube.CoreV1().ServiceAccounts(w.a).Create(w.t.Context(),
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: w.unique()}}, metav1.CreateOptions{})
	require.NoError(w.t, err)
	u := &user{
		name: "system:serviceaccount:" + w.a + ":" + account.Name, account: account,
		subject: rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: w.a, Name: account.Name},
	}
	u.token = w.token(u)
	return u
}

func (w *world) token(u *user, audiences ...string) string {
	issued, err := w.kube.CoreV1().ServiceAccounts(w.a).CreateToken(w.t.Context(), u.account.Name,
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: audiences}}, metav1.CreateOptions{})
	require.NoError(w.t, err)
	return issued.Status.Token
}

func group(name string) *user {
	return &user{subject: rbacv1.Subject{Kind: rbacv1.GroupKind, Name: name}}
}

// userWith returns a new ServiceAccount with verbs on the pods of namespace a.
func (w *world) userWith(verbs ...string) *user {
	u := w.user()
	w.grant(u, w.a, verbs...)
	return u
}

// grant gives verbs on pods, in a namespace or in all. "log" stands for get on pods/log.
func (w *world) grant(u *user, namespace string, verbs ...string) (revoke func()) {
	var rules []rbacv1.PolicyRule
	for _, verb := range verbs {
		rule := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{verb}}
		if verb == "log" {
			rule.Resources, rule.Verbs = []string{"pods/log"}, []string{"get"}
		}
		rules = append(rules, rule)
	}
	return w.bind(u, namespace, rules...)
}

// bind returns once the API server applies the rules.
func (w *world) bind(u *user, namespace string, rules ...rbacv1.PolicyRule) (revoke func()) {
	rbac, meta, ctx := w.kube.RbacV1(), metav1.ObjectMeta{Name: w.unique()}, context.WithoutCancel(w.t.Context())
	_, err := rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}, metav1.CreateOptions{})
	require.NoError(w.t, err)
	subjects, role := []rbacv1.Subject{u.subject}, rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name}
	unbind := rbac.RoleBindings(namespace).Delete
	if namespace == "" {
		unbind = rbac.ClusterRoleBindings().Delete
		_, err = rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: role}, metav1.CreateOptions{})
	} else {
		_, err = rbac.RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: role}, metav1.CreateOptions{})
	}
	require.NoError(w.t, err)
	w.t.Cleanup(func() {
		for _, remove := range []func(context.Context, string, metav1.DeleteOptions) error{unbind, rbac.ClusterRoles().Delete} {
			if err := remove(ctx, meta.Name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
				assert.NoError(w.t, err)
			}
		}
	})
	w.awaitVerdict(u, namespace, rules[0], true)
	return func() {
		require.NoError(w.t, unbind(ctx, meta.Name, metav1.DeleteOptions{}))
		w.awaitVerdict(u, namespace, rules[0], false)
	}
}

func (w *world) awaitVerdict(u *user, namespace string, rule rbacv1.PolicyRule, want bool) {
	resource, subresource, _ := strings.Cut(rule.Resources[0], "/")
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: u.name, Groups: []string{u.subject.Name},
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: resource, Subresource: subresource,
			Name: strings.Join(rule.ResourceNames, ""),
		},
	}}
	harness.Eventually(w.t, func(c *assert.CollectT) {
		answer, err := w.kube.AuthorizationV1().SubjectAccessReviews().Create(w.t.Context(), review, metav1.CreateOptions{})
		require.NoError(c, err)
		assert.Equal(c, want, answer.Status.Allowed)
	})
}

func without(verbs []string, verb string) []string {
	return slices.DeleteFunc(slices.Clone(verbs), func(other string) bool { return other == verb })
}

// presenting returns an HTTP client that sends a token, unless it is empty.
func presenting(t *testing.T, transport *http.Transport, token string) *http.Client {
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Timeout: harness.Patience, Transport: harness.RoundTripper(func(request *http.Request) (*http.Response, error) {
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		return transport.RoundTrip(request)
	})}
}

func (s *server) as(u *user) musterv1connect.ClusterServiceClient {
	return musterv1connect.NewClusterServiceClient(presenting(s.t, &http.Transport{}, u.token), "http://"+s.address)
}
