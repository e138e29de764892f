package durability

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	v1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/services"
	"github.com/podmuster/muster/services/watcher"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/node"
)

func TestAForbiddenNamespaceBlindsTheWatcherOnlyThere(t *testing.T) {
	s := newSite(t)
	other := *s
	other.namespace = node.Namespace(t)
	limited := rest.CopyConfig(s.kubernetes)
	limited.Impersonate.UserName = "watcher-" + s.namespace
	allow := func(namespace string) {
		_, err := node.Client(t).RbacV1().RoleBindings(namespace).Create(t.Context(), &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "watcher"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: limited.Impersonate.UserName}},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	allow(s.namespace)
	s.launcher(s.kubernetes, 0)
	s.start(watcher.Name, func(ctx context.Context, env services.Env) error {
		return watcher.Run(ctx, watcher.Config{Env: env, Kubernetes: limited, Namespaces: []string{s.namespace, other.namespace}})
	}).AwaitReady(t)

	s.launch("train")
	other.launch("train")
	harness.Eventually(t, func(c *assert.CollectT) { assert.Nil(c, s.await("train", v1.State_STATE_UP).GetStaleness()) })
	assert.Contains(t, other.await("train", v1.State_STATE_INIT).GetStaleness().GetReason(), "forbidden")
	assert.NotContains(t, s.awaitStaleness("no rights in 1 namespace").GetReason(), other.namespace)

	allow(other.namespace)
	other.await("train", v1.State_STATE_UP)
	s.awaitStaleness(noReason)
}
