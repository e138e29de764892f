package quota

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func allowing(name corev1.ResourceName, amount string, spec corev1.ResourceQuotaSpec) []*corev1.ResourceQuota {
	q := &corev1.ResourceQuota{Spec: spec, Status: corev1.ResourceQuotaStatus{Hard: corev1.ResourceList{name: resource.MustParse(amount)}}}
	q.Name = "limited"
	return []*corev1.ResourceQuota{q}
}

func TestAScopeThatAdmissionMayChangeProvesNothing(t *testing.T) {
	for _, spec := range []corev1.ResourceQuotaSpec{
		{Scopes: []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeBestEffort}},
		{ScopeSelector: &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{
			{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: corev1.ScopeSelectorOpNotIn, Values: []string{"batch"}},
		}}},
	} {
		refused := func(demand Demand) bool {
			demand.Pod, demand.Missing = &corev1.Pod{}, 1
			return Check(allowing(corev1.ResourcePods, "0", spec), []Demand{demand}) != nil
		}
		assert.True(t, refused(Demand{}))
		assert.False(t, refused(Demand{Unadmitted: true, Refusal: "exceeded quota: other, requested: pods=1"}))
		assert.True(t, refused(Demand{Unadmitted: true, Refusal: "exceeded quota: limited, requested: pods=1"}))
	}
}

func TestAPodsOwnClaimsAreCounted(t *testing.T) {
	disk := corev1.PersistentVolumeClaimSpec{StorageClassName: new("fast")}
	disk.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("10Gi")}
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		Volumes:        []corev1.Volume{{VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: disk}}}}},
		ResourceClaims: []corev1.PodResourceClaim{{ResourceClaimTemplateName: new("gpu")}, {ResourceClaimName: new("shared")}},
	}}
	for name, forTwo := range map[corev1.ResourceName]string{
		"requests.storage": "20Gi", "persistentvolumeclaims": "2", "count/persistentvolumeclaims": "2",
		"fast.storageclass.storage.k8s.io/requests.storage": "20Gi", "count/resourceclaims.resource.k8s.io": "2",
	} {
		quotas := allowing(name, forTwo, corev1.ResourceQuotaSpec{})
		assert.Nil(t, Check(quotas, []Demand{{Pod: pod, Missing: 2}}), name)
		assert.NotNil(t, Check(quotas, []Demand{{Pod: pod, Missing: 3}}), name)
	}
}
