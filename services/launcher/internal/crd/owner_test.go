package crd

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/podmeta"
)

func TestWhoOwnsAResource(t *testing.T) {
	applied := resource(t, "metadata: {uid: r1}\nspec: {}")
	launched := &musterv1.Cluster{Resource: &musterv1.Resource{Uid: "r1"}}
	mirrorOf := func(epoch string) object {
		mirror := newMirror(&musterv1.Cluster{}, epoch)
		mirror.SetUID("r2")
		return mirror
	}
	for name, test := range map[string]struct {
		resource   object
		shown      status
		knowsShown bool
		latest     *musterv1.Cluster
		want       owner
	}{
		"a new one":                       {resource: applied, want: nobody},
		"claimed here":                    {resource: applied, shown: status{Epoch: "here"}, want: thisMuster},
		"claimed elsewhere":               {resource: applied, shown: status{Epoch: "there"}, want: anotherMuster},
		"launched, with no status yet":    {resource: applied, latest: launched, want: thisMuster},
		"its cluster has expired":         {resource: applied, shown: status{Epoch: "here", ClusterUID: "c1"}, want: thisMuster},
		"its cluster is in the backup":    {resource: applied, shown: status{Epoch: "there", ClusterUID: "c1"}, knowsShown: true, want: thisMuster},
		"another's, of a name known here": {resource: applied, shown: status{Epoch: "there", ClusterUID: "c1"}, latest: &musterv1.Cluster{}, want: anotherMuster},
		"a new mirror of ours":            {resource: mirrorOf("here"), want: thisMuster},
		"a new mirror of another's":       {resource: mirrorOf("there"), want: anotherMuster},
		"an author cannot name the owner": {resource: resource(t, "metadata: {uid: r1, annotations: {podmuster.io/epoch: here}}\nspec: {}"), want: nobody},
		"not even with a mirror's label": {
			resource: resource(t, "metadata: {uid: r1, labels: {podmuster.io/mirror: 'true'}, annotations: {podmuster.io/epoch: here}}\nspec: {}"), want: nobody,
		},
	} {
		assert.Equal(t, test.want, ownerOf(test.resource, test.shown, "here", test.knowsShown, test.latest), name)
	}
}

func TestTheChartMakesTheSignsOfAnInstall(t *testing.T) {
	manifest, err := os.ReadFile("../../../../deploy/muster.yaml")
	require.NoError(t, err)
	for _, sign := range signsOfInstall {
		assert.Contains(t, string(manifest), "\nmetadata:\n  name: "+sign.name+"\n")
	}
}

func TestWhichClusterAResourceInherits(t *testing.T) {
	applied := resource(t, "spec: {}")
	deleted := resource(t, "metadata: {deletionTimestamp: '2026-01-01T00:00:10Z'}\nspec: {}")
	launchedAt := func(second int) *musterv1.Cluster {
		return &musterv1.Cluster{Uid: "new", CreateTime: timestamppb.New(time.Date(2026, 1, 1, 0, 0, second, 0, time.UTC))}
	}
	showsOld := status{ClusterUID: "old"}.withVerdict(applied, launched, "here")

	assert.True(t, inherits(applied, showsOld, launchedAt(5)))
	assert.True(t, inherits(deleted, showsOld, launchedAt(5)), "the status had yet to show it")
	assert.True(t, inherits(deleted, status{ClusterUID: "new"}, launchedAt(10)))
	assert.False(t, inherits(deleted, showsOld, launchedAt(11)), "it came after the deletion")
	assert.False(t, inherits(deleted, status{}.withVerdict(applied, nameTaken, "here"), launchedAt(5)), "the resource was turned down")
	assert.False(t, inherits(newMirror(launchedAt(5), "here"), status{ClusterUID: "new"}, launchedAt(5)), "deleting a mirror stops nothing")
}

func TestAResourceGoesWithoutItsOwnerOnlyIfNoPodRunsOn(t *testing.T) {
	deleted := resource(t, "metadata: {uid: r1}")
	pod := func(cluster string, owners ...metav1.OwnerReference) []corev1.Pod {
		return []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{podmeta.LabelClusterUID: cluster}, OwnerReferences: owners}}}
	}
	own := metav1.OwnerReference{UID: "r1"}
	up := status{ClusterUID: "c1", State: "STATE_UP"}
	stopping := status{ClusterUID: "c1", State: "STATE_TERMINATING"}

	assert.True(t, mayGoWithoutOwner(deleted, up, pod("c1", own)), "Kubernetes deletes it")
	assert.False(t, mayGoWithoutOwner(deleted, up, pod("c1")), "nobody would delete a replacement's pod")
	assert.False(t, mayGoWithoutOwner(deleted, stopping, pod("c1", own)), "it may be saving its work")
	assert.True(t, mayGoWithoutOwner(deleted, stopping, pod("c2")))

	stopped := pod("c1")
	stopped[0].Status.Phase = corev1.PodFailed
	assert.True(t, mayGoWithoutOwner(deleted, stopping, stopped))
}
