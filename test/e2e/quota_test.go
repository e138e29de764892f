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
)

const quotaExceeded = musterv1.Cause_CAUSE_QUOTA_EXCEEDED

// setQuota returns once the quota is enforced.
func (u *user) setQuota(name corev1.ResourceName, hard string) {
	u.t.Helper()
	quotas := u.kube.CoreV1().ResourceQuotas(u.namespace)
	_, err := quotas.Create(u.t.Context(), &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: "team"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{name: resource.MustParse(hard)}},
	}, metav1.CreateOptions{})
	require.NoError(u.t, err)
	eventually(u.t, func(c *assert.CollectT) {
		quota, err := quotas.Get(u.t.Context(), "team", metav1.GetOptions{})
		require.NoError(c, err)
		assert.Contains(c, quota.Status.Used, name)
	})
}

func TestGangWaitsQuietlyForQuota(t *testing.T) {
	t.Parallel()
	var creates atomic.Int32
	u := userOf(t, ownServer(t, tappedKubeconfig(t, func(r *http.Request) {
		if createsPod(r) {
			creates.Add(1)
		}
	})))
	u.setQuota(corev1.ResourcePods, "2")
	u.foreignPod("theirs")

	c := u.launch("patient", "", group{replicas: 2})
	status := c.awaitCause(quotaExceeded)
	assert.Equal(t, initial, status.GetState())
	assert.Equal(t, waiting, status.GetDiagnosis().GetClass())
	assert.Contains(t, status.GetDiagnosis().GetMessage(), "team")
	assert.NotNil(t, status.GetDiagnosis().GetGiveUpTime())
	assert.Equal(t, []int32{2, 0, 0}, counts(status))
	assert.Equal(t, "False", condition(status, "PodsCreated").GetStatus())
	assert.Equal(t, "QuotaExceeded", condition(status, "PodsCreated").GetReason())

	// Its timeout is the span over which the calls are counted.
	u.launch("hasty", "timeouts: {schedule: 8s}", group{replicas: 2}).awaitFailure(quotaExceeded)
	assert.LessOrEqual(t, creates.Load(), int32(8), "creates, with dry runs, by two gangs that waited")
	assert.Empty(t, names(c.ownPods()), "a gang that waits holds no pods")
	assert.Equal(t, status.GetRevision(), u.get("patient").GetRevision(), "no change, no event")

	require.NoError(t, u.pods().Delete(t.Context(), "theirs", metav1.DeleteOptions{}))
	assert.Nil(t, c.await(up).GetDiagnosis())
	assert.GreaterOrEqual(t, creates.Load(), int32(2), "the count sees creates")
}

func TestCompetingGangsTakeTurns(t *testing.T) {
	u := newUser(t)
	u.setQuota(corev1.ResourcePods, "3")
	// The room opens for both at the same moment.
	u.foreignPod("one")
	u.foreignPod("two")
	first, second := u.launch("a", "", group{replicas: 2}), u.launch("b", "", group{replicas: 2})
	first.awaitCause(quotaExceeded)
	second.awaitCause(quotaExceeded)
	require.NoError(t, u.pods().DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))

	eventually(t, func(c *assert.CollectT) { assert.Contains(c, append(first.states(), second.states()...), up) })
	if u.get("b").GetState() == up {
		first, second = second, first
	}
	assert.Equal(t, quotaExceeded, u.get(second.name).GetDiagnosis().GetCause())
	assert.Empty(t, names(second.ownPods()))
	first.terminate()
	second.await(up)
}

func TestGangThatCanNeverFitFailsAtOnce(t *testing.T) {
	u := newUser(t)
	u.setQuota(corev1.ResourceRequestsMemory, "100Mi")
	c := u.launch("big", "", group{replicas: 3, container: "resources: {limits: {memory: 40Mi}}"})
	diagnosis := c.awaitFailure(quotaExceeded)
	assert.Equal(t, permanent, diagnosis.GetClass())
	assert.Regexp(t, `120Mi.*100Mi`, diagnosis.GetMessage())
}

func TestQuotaCountsLimitRangeDefaults(t *testing.T) {
	u := newUser(t)
	_, err := u.kube.CoreV1().LimitRanges(u.namespace).Create(t.Context(), &corev1.LimitRange{
		ObjectMeta: metav1.ObjectMeta{Name: "defaults"},
		Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{
			{Type: corev1.LimitTypeContainer, Default: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("40Mi")}},
		}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	u.setQuota(corev1.ResourceLimitsMemory, "100Mi")

	assert.Equal(t, permanent, u.launch("three", "", group{replicas: 3}).awaitFailure(quotaExceeded).GetClass())
	u.launch("two", "", group{replicas: 2}).await(up)
}
