package quota

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

const (
	fits    = musterv1.Class_CLASS_UNSPECIFIED
	notNow  = musterv1.Class_CLASS_WAITING
	notEver = musterv1.Class_CLASS_PERMANENT
)

// parse takes the inside of a YAML flow mapping.
func parse[T any](t *testing.T, fields string) *T {
	t.Helper()
	object := new(T)
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+fields+"}"), object))
	return object
}

func podOf(t *testing.T, spec string) *corev1.Pod {
	t.Helper()
	pod := parse[corev1.Pod](t, "spec: {"+spec+"}")
	DefaultRequests(pod)
	return pod
}

func quotaOf(t *testing.T, name, status string) *corev1.ResourceQuota {
	t.Helper()
	return parse[corev1.ResourceQuota](t, "metadata: {name: "+name+"}, status: {"+status+"}")
}

func TestCheck(t *testing.T) {
	pod := podOf(t, "containers: [{name: main, resources: {requests: {cpu: 500m}, limits: {cpu: 2, memory: 1Gi, gpu.invalid/card: 1}}}]")
	for status, tc := range map[string]struct {
		existing, missing int64
		want              musterv1.Class
	}{
		"hard: {pods: 4}, used: {pods: 1}":       {0, 3, fits},
		"hard: {pods: 4}, used: {pods: 2}":       {0, 3, notNow},
		"hard: {count/pods: 2}":                  {0, 3, notEver},
		"hard: {pods: 3}, used: {pods: 2}":       {2, 1, fits},
		"hard: {pods: 3}, used: {pods: 3}":       {2, 1, notNow},
		"hard: {pods: 2}, used: {pods: 2}":       {2, 1, notEver},
		"hard: {cpu: 1500m}":                     {0, 3, fits},
		"hard: {requests.cpu: 1499m}":            {0, 3, notEver},
		"hard: {limits.cpu: 5}":                  {0, 3, notEver},
		"hard: {memory: 3Gi}, used: {memory: 1}": {0, 3, notNow},
		"hard: {requests.gpu.invalid/card: 2}":   {0, 3, notEver},
		"hard: {limits.gpu.invalid/card: 2}":     {0, 3, fits},
		// An exhausted resource that the gang does not use.
		"hard: {secrets: 1, requests.ephemeral-storage: 1}, used: {secrets: 2, requests.ephemeral-storage: 2}": {0, 3, fits},
	} {
		quota := quotaOf(t, "team", status)
		before := quota.DeepCopy()
		diagnosis := Check([]*corev1.ResourceQuota{quota}, []Demand{{Pod: pod, Existing: tc.existing, Missing: tc.missing}})
		assert.Equal(t, tc.want, diagnosis.GetClass(), status)
		assert.Equal(t, before, quota, "the quota belongs to a cache")
	}
}

func TestGroupsAddUpAndInitContainersCount(t *testing.T) {
	const one = "resources: {requests: {cpu: 1}}"
	gang := []Demand{
		{Pod: podOf(t, "initContainers: [{name: big, resources: {requests: {cpu: 3}}}], containers: [{name: main, "+one+"}]"), Missing: 1},
		{Pod: podOf(t, "initContainers: [{name: sidecar, restartPolicy: Always, "+one+"}], containers: [{name: main, "+one+"}]"), Missing: 2},
	}
	assert.Nil(t, Check([]*corev1.ResourceQuota{quotaOf(t, "team", "hard: {cpu: 7}")}, gang))
	assert.NotNil(t, Check([]*corev1.ResourceQuota{quotaOf(t, "team", "hard: {cpu: 6999m}")}, gang))
}

func TestWhichQuotaLeads(t *testing.T) {
	gang := []Demand{{Pod: podOf(t, ""), Missing: 2}}
	const full = "hard: {pods: 2}, used: {pods: 1}"
	alpha, beta, gamma := quotaOf(t, "alpha", full), quotaOf(t, "beta", full), quotaOf(t, "gamma", "hard: {pods: 1}")
	assert.Contains(t, Check([]*corev1.ResourceQuota{beta, alpha}, gang).GetMessage(), "alpha", "the order of a cache makes no difference")
	assert.Contains(t, Check([]*corev1.ResourceQuota{alpha, gamma}, gang).GetMessage(), "gamma")
}

func TestClaimsThatDifferOnlyInTheirVolumesAreNotEqual(t *testing.T) {
	plain := &corev1.Pod{}
	withVolume := &corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{
		Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{}},
	}}}}}
	claim := func(pod *corev1.Pod) Claim { return ClaimOf("gang", []Demand{{Pod: pod, Missing: 1}}) }
	assert.True(t, claim(withVolume).Equal(claim(withVolume)))
	assert.False(t, claim(plain).Equal(claim(withVolume)))
}
