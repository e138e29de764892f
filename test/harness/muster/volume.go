package muster

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/node"
)

// ClaimVolume makes a claim, and waits until it is bound to a new folder. The affinity may be nil.
func (u *User) ClaimVolume(name string, affinity *corev1.VolumeNodeAffinity) {
	u.T.Helper()
	volume, claims := u.Namespace+"-"+name, u.Kube.CoreV1().PersistentVolumeClaims(u.Namespace)
	size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
	_, err := u.Kube.CoreV1().PersistentVolumes().Create(u.T.Context(), &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: volume},
		Spec: corev1.PersistentVolumeSpec{
			// A class of its own keeps other tests' claims off it.
			Capacity: size, AccessModes: modes, StorageClassName: volume, NodeAffinity: affinity,
			PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: node.SharedFolder(u.T).HostPath},
		},
	}, metav1.CreateOptions{})
	require.NoError(u.T, err)
	_, err = claims.Create(u.T.Context(), &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: modes, StorageClassName: &volume, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	}, metav1.CreateOptions{})
	require.NoError(u.T, err)
	harness.Eventually(u.T, func(collect *assert.CollectT) {
		claim, err := claims.Get(u.T.Context(), name, metav1.GetOptions{})
		require.NoError(collect, err)
		assert.Equal(collect, corev1.ClaimBound, claim.Status.Phase)
	})
}
