package e2e

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness/node"
)

// enforceRestricted applies the strictest Pod Security profile to the namespace.
func (u *user) enforceRestricted() {
	u.t.Helper()
	_, err := u.kube.CoreV1().Namespaces().Patch(u.t.Context(), u.namespace, types.MergePatchType,
		[]byte(`{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`), metav1.PatchOptions{})
	require.NoError(u.t, err)
	// Admission reads the label from a cache.
	eventually(u.t, func(c *assert.CollectT) {
		_, err := u.pods().Create(u.t.Context(), idlePod("unrestricted"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		assert.ErrorContains(c, err, "PodSecurity")
	})
}

func TestPodSecurityDenial(t *testing.T) {
	u := newUser(t)
	u.enforceRestricted()
	diagnosis := u.launch("root", "", group{replicas: 3}).awaitFailure(musterv1.Cause_CAUSE_ADMISSION_DENIED)
	assert.Equal(t, permanent, diagnosis.GetClass())
	assert.Contains(t, diagnosis.GetMessage(), "runAsNonRoot")
	assert.Equal(t, "AdmissionDenied", condition(u.get("root"), "PodsCreated").GetReason())
}

func TestMissingNamespace(t *testing.T) {
	u := newUser(t)
	u.namespace += "-missing"
	diagnosis := u.launch("lost", "timeouts: {blocked: 2s}", group{}).awaitFailure(musterv1.Cause_CAUSE_NAMESPACE_UNAVAILABLE)
	assert.Contains(t, diagnosis.GetMessage(), u.namespace)
}

func TestInvalidPodInALaterGroupStartsNoOther(t *testing.T) {
	u := newUser(t)
	changes, err := u.pods().Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	require.NoError(t, err)
	defer changes.Stop()

	c := u.launch("invalid", "", group{name: "head"}, group{container: "volumeMounts: [{name: undeclared, mountPath: /data}]"})
	diagnosis := c.awaitFailure(musterv1.Cause_CAUSE_SPEC_INVALID)
	assert.Equal(t, permanent, diagnosis.GetClass())
	assert.Contains(t, diagnosis.GetMessage(), "undeclared")

	// Once this pod shows, the watch has told of all before it.
	u.foreignPod("last")
	for change := range changes.ResultChan() {
		pod, ok := change.Object.(*corev1.Pod)
		require.True(t, ok, "%v", change.Object)
		if pod.Name == "last" {
			return
		}
		assert.NotEmpty(t, pod.Spec.SchedulingGates, "no pod starts until all exist")
	}
	t.Fatal("the watch ended early")
}

func TestSomeoneElsesPodIsNeverTouched(t *testing.T) {
	u := newUser(t)
	theirs := u.foreignPod("taken-worker-1")
	c := u.launch("taken", "timeouts: {blocked: 2s}", group{replicas: 3})
	assert.Contains(t, c.awaitFailure(musterv1.Cause_CAUSE_NAME_CONFLICT).GetMessage(), theirs.Name)
	c.terminate()
	assert.Equal(t, theirs.ResourceVersion, u.pod(theirs.Name).ResourceVersion)
}

func TestSomeoneElsesServiceIsNeverTouched(t *testing.T) {
	u := newUser(t)
	theirs, err := u.services().Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "muster-taken"}, Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	c := u.launch("taken", "timeouts: {blocked: 2s}", group{})
	assert.Contains(t, c.awaitFailure(musterv1.Cause_CAUSE_NAME_CONFLICT).GetMessage(), theirs.Name)
	c.terminate()
	after, err := u.services().Get(t.Context(), theirs.Name, metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, theirs.ResourceVersion, after.ResourceVersion)
}

func TestServerThatMayNotCreatePods(t *testing.T) {
	t.Parallel()
	rbac := node.Client(t).RbacV1()
	role, err := rbac.ClusterRoles().Create(t.Context(), &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "muster-reader-"},
		Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"pods", "services", "events", "resourcequotas"}, Verbs: []string{"get", "list", "watch"}},
		},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, rbac.ClusterRoles().Delete(context.Background(), role.Name, metav1.DeleteOptions{}))
	})
	_, err = rbac.ClusterRoleBindings().Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: role.Name}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, rbac.ClusterRoleBindings().Delete(context.Background(), role.Name, metav1.DeleteOptions{}))
	})

	kubeconfig := editedKubeconfig(t, func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) { user.Impersonate = role.Name })
	u := userOf(t, ownServer(t, kubeconfig))
	diagnosis := u.launch("denied", "timeouts: {blocked: 2s}", group{}).awaitFailure(musterv1.Cause_CAUSE_FORBIDDEN)
	assert.Equal(t, blocked, diagnosis.GetClass())
	assert.Contains(t, diagnosis.GetMessage(), role.Name)
}
