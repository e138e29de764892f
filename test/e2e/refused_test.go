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
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/muster"
	"github.com/podmuster/muster/test/harness/node"
)

// enforceRestricted applies the strictest Pod Security profile to the namespace.
func enforceRestricted(u *muster.User) {
	u.T.Helper()
	_, err := u.Kube.CoreV1().Namespaces().Patch(u.T.Context(), u.Namespace, types.MergePatchType,
		[]byte(`{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`), metav1.PatchOptions{})
	require.NoError(u.T, err)
	// Admission reads the label from a cache.
	harness.Eventually(u.T, func(c *assert.CollectT) {
		_, err := u.Pods().Create(u.T.Context(), muster.IdlePod("unrestricted"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		assert.ErrorContains(c, err, "PodSecurity")
	})
}

func TestPodSecurityDenial(t *testing.T) {
	u := muster.NewUser(t)
	enforceRestricted(u)
	diagnosis := u.Launch("root", "", muster.Group{Replicas: 3}).AwaitFailure(musterv1.Cause_CAUSE_ADMISSION_DENIED)
	assert.Equal(t, permanent, diagnosis.GetClass())
	assert.Contains(t, diagnosis.GetMessage(), "runAsNonRoot")
	assert.Equal(t, "AdmissionDenied", muster.Condition(u.Get("root"), "PodsCreated").GetReason())
}

func TestMissingNamespace(t *testing.T) {
	u := muster.NewUser(t)
	u.Namespace += "-missing"
	diagnosis := u.Launch("lost", "timeouts: {blocked: 2s}", muster.Group{}).AwaitFailure(musterv1.Cause_CAUSE_NAMESPACE_UNAVAILABLE)
	assert.Contains(t, diagnosis.GetMessage(), u.Namespace)
}

func TestInvalidPodInALaterGroupStartsNoOther(t *testing.T) {
	u := muster.NewUser(t)
	changes, err := u.Pods().Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	require.NoError(t, err)
	defer changes.Stop()

	c := u.Launch("invalid", "", muster.Group{Name: "head"}, muster.Group{Container: "volumeMounts: [{name: undeclared, mountPath: /data}]"})
	diagnosis := c.AwaitFailure(musterv1.Cause_CAUSE_SPEC_INVALID)
	assert.Equal(t, permanent, diagnosis.GetClass())
	assert.Contains(t, diagnosis.GetMessage(), "undeclared")

	// Once this pod shows, the watch has told of all before it.
	u.ForeignPod("last")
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
	u := muster.NewUser(t)
	theirs := u.ForeignPod("taken-worker-1")
	c := u.Launch("taken", "timeouts: {blocked: 2s}", muster.Group{Replicas: 3})
	assert.Contains(t, c.AwaitFailure(musterv1.Cause_CAUSE_NAME_CONFLICT).GetMessage(), theirs.Name)
	c.Terminate()
	assert.Equal(t, theirs.ResourceVersion, u.Pod(theirs.Name).ResourceVersion)
}

func TestSomeoneElsesServiceIsNeverTouched(t *testing.T) {
	u := muster.NewUser(t)
	theirs, err := u.Services().Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "muster-taken"}, Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	c := u.Launch("taken", "timeouts: {blocked: 2s}", muster.Group{})
	assert.Contains(t, c.AwaitFailure(musterv1.Cause_CAUSE_NAME_CONFLICT).GetMessage(), theirs.Name)
	c.Terminate()
	after, err := u.Services().Get(t.Context(), theirs.Name, metav1.GetOptions{})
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

	kubeconfig := node.EditedKubeconfig(t, func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) { user.Impersonate = role.Name })
	u := muster.UserOf(t, muster.StartServer(t, kubeconfig))
	diagnosis := u.Launch("denied", "timeouts: {blocked: 2s}", muster.Group{}).AwaitFailure(musterv1.Cause_CAUSE_FORBIDDEN)
	assert.Equal(t, blocked, diagnosis.GetClass())
	assert.Contains(t, diagnosis.GetMessage(), role.Name)
}
