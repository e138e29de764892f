package e2e

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/muster"
)

const quotaExceeded = musterv1.Cause_CAUSE_QUOTA_EXCEEDED

// setQuota returns once the quota is enforced.
func setQuota(u *muster.User, name corev1.ResourceName, hard string) {
	u.T.Helper()
	quotas := u.Kube.CoreV1().ResourceQuotas(u.Namespace)
	_, err := quotas.Create(u.T.Context(), &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: "team"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{name: resource.MustParse(hard)}},
	}, metav1.CreateOptions{})
	require.NoError(u.T, err)
	harness.Eventually(u.T, func(c *assert.CollectT) {
		quota, err := quotas.Get(u.T.Context(), "team", metav1.GetOptions{})
		require.NoError(c, err)
		assert.Contains(c, quota.Status.Used, name)
	})
}

func TestGangWaitsQuietlyForQuota(t *testing.T) {
	t.Parallel()
	var creates atomic.Int32
	u := muster.UserOf(t, muster.StartServer(t, tappedKubeconfig(t, func(r *http.Request) {
		if postsPod(r) {
			creates.Add(1)
		}
	})))
	setQuota(u, corev1.ResourcePods, "2")
	u.ForeignPod("theirs")

	c := u.Launch("patient", "", muster.Group{Replicas: 2})
	status := c.AwaitCause(quotaExceeded)
	assert.Equal(t, muster.Init, status.GetState())
	assert.Equal(t, waiting, status.GetDiagnosis().GetClass())
	assert.Contains(t, status.GetDiagnosis().GetMessage(), "team")
	assert.Nil(t, status.GetDiagnosis().GetGiveUpTime(), "it only waits for others")
	assert.Equal(t, []int32{2, 0, 0}, muster.Counts(status))
	assert.Equal(t, "False", muster.Condition(status, "PodsCreated").GetStatus())
	assert.Equal(t, "QuotaExceeded", muster.Condition(status, "PodsCreated").GetReason())

	// Its timeout is the span over which the calls are counted.
	u.Launch("hasty", "timeouts: {schedule: 8s}", muster.Group{Replicas: 2}).AwaitFailure(quotaExceeded)
	assert.LessOrEqual(t, creates.Load(), int32(8), "creates, with dry runs, by two gangs that waited")
	assert.Empty(t, muster.Names(c.OwnPods()), "a gang that waits holds no pods")
	assert.Equal(t, status.GetRevision(), u.Get("patient").GetRevision(), "no change, no event")

	require.NoError(t, u.Pods().Delete(t.Context(), "theirs", metav1.DeleteOptions{}))
	assert.Nil(t, c.Await(muster.Up).GetDiagnosis())
	assert.GreaterOrEqual(t, creates.Load(), int32(2), "the count sees creates")
}

func TestCompetingGangsTakeTurns(t *testing.T) {
	u := muster.NewUser(t)
	setQuota(u, corev1.ResourcePods, "3")
	// The room opens for both at the same moment.
	u.ForeignPod("one")
	u.ForeignPod("two")
	first, second := u.Launch("a", "", muster.Group{Replicas: 2}), u.Launch("b", "", muster.Group{Replicas: 2})
	first.AwaitCause(quotaExceeded)
	second.AwaitCause(quotaExceeded)
	require.NoError(t, u.Pods().DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))

	harness.Eventually(t, func(c *assert.CollectT) { assert.Contains(c, append(first.States(), second.States()...), muster.Up) })
	if u.Get("b").GetState() == muster.Up {
		first, second = second, first
	}
	assert.Equal(t, quotaExceeded, u.Get(second.Name).GetDiagnosis().GetCause())
	assert.Empty(t, muster.Names(second.OwnPods()))
	first.Terminate()
	second.Await(muster.Up)
}

func TestGangThatCanNeverFitFailsAtOnce(t *testing.T) {
	u := muster.NewUser(t)
	setQuota(u, corev1.ResourceRequestsMemory, "100Mi")
	c := u.Launch("big", "", muster.Group{Replicas: 3, Container: "resources: {limits: {memory: 40Mi}}"})
	diagnosis := c.AwaitFailure(quotaExceeded)
	assert.Equal(t, permanent, diagnosis.GetClass())
	assert.Regexp(t, `120Mi.*100Mi`, diagnosis.GetMessage())
}

func TestQuotaCountsLimitRangeDefaults(t *testing.T) {
	u := muster.NewUser(t)
	_, err := u.Kube.CoreV1().LimitRanges(u.Namespace).Create(t.Context(), &corev1.LimitRange{
		ObjectMeta: metav1.ObjectMeta{Name: "defaults"},
		Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{
			{Type: corev1.LimitTypeContainer, Default: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("40Mi")}},
		}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	setQuota(u, corev1.ResourceLimitsMemory, "100Mi")

	assert.Equal(t, permanent, u.Launch("three", "", muster.Group{Replicas: 3}).AwaitFailure(quotaExceeded).GetClass())
	u.Launch("two", "", muster.Group{Replicas: 2}).Await(muster.Up)
}
