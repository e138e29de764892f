package nodes

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/podmeta"
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/muster"
	"github.com/podmuster/muster/test/harness/node"
)

const (
	impatient = "timeouts: {placement: 2s}"
	lateGate  = "schedulingGates: [{name: example.com/late}], "
)

// partlyPlace launches two pods of 2 GPUs that are placed at once, and a third that a gate holds until the
// returned function is called.
func partlyPlace(u *muster.User, name, pod string) (*muster.Cluster, func()) {
	return placeAllBut(u, name, muster.Group{Replicas: 2, GPUs: 2}, muster.Group{GPUs: 2, Pod: pod})
}

func placeAllBut(u *muster.User, name string, early, late muster.Group) (*muster.Cluster, func()) {
	late.Name, late.Pod = "late", lateGate+late.Pod
	c := u.Launch(name, impatient, early, late)
	harness.Eventually(u.T, func(collect *assert.CollectT) {
		assert.Len(collect, slices.DeleteFunc(c.OwnPods(), func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" }), int(early.Replicas))
	})
	return c, func() { u.PatchPod(name+"-late-0", `{"spec": {"schedulingGates": null}}`) }
}

func TestTheYoungerOfTwoStuckGangsGivesBack(t *testing.T) {
	t.Parallel()
	server := muster.StartServer(t, node.Kubeconfig(t))
	u := muster.UserOf(t, server)
	u.AddWorkers(2, node.GPUs(4))
	tenant := *u
	tenant.Namespace = node.Namespace(t)
	old, ungate := partlyPlace(u, "secret-project", "")
	young, _ := partlyPlace(&tenant, "young", "")
	kept := old.OwnPods()
	ungate()

	waiting := awaitMessage(young, "an older gang in another namespace")
	assert.NotContains(t, waiting.String(), "secret-project")
	server.Process.Kill()
	server.Start(t)

	old.Await(muster.Up)
	for i, pod := range old.OwnPods() {
		assert.Equal(t, kept[i].UID, pod.UID)
	}
	young.Until("a new run", func(s *musterv1.Cluster) bool { return s.GetCurrent() == 0 })
	young.Until("its pods", func(s *musterv1.Cluster) bool { return s.GetCurrent() == 3 })
	old.Terminate()
	tenant.PatchPod("young-late-0-n1", `{"spec": {"schedulingGates": null}}`)
	young.Await(muster.Up)
	assert.Equal(t, []musterv1.State{muster.Init, muster.Up}, young.States())
}

func TestAGangGivesBackOnlyToOneThatCanUseTheRoom(t *testing.T) {
	u := muster.NewUser(t)
	u.AddWorkers(3, node.GPUs(4))
	picky, ungatePicky := partlyPlace(u, "picky", "nodeSelector: {pool: none}")
	old, ungateOld := partlyPlace(u, "old", "")
	young, _ := partlyPlace(u, "young", "")
	ungatePicky()
	picky.AwaitCause(musterv1.Cause_CAUSE_SCHEDULING_NO_MATCHING_NODE)
	ungateOld()

	awaitMessage(young, `the older gang "old"`)
	old.Await(muster.Up)
	assert.ElementsMatch(t, []string{"old-worker-0", "old-worker-1", "old-late-0"}, muster.Names(old.OwnPods()))
}

// volumeOn returns the volumes of a pod that can run on only one node.
func volumeOn(u *muster.User, worker *node.Worker) string {
	u.ClaimVolume(worker.Name, &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{worker.Name}}},
	}}}})
	return fmt.Sprintf("volumes: [{name: data, persistentVolumeClaim: {claimName: %s}}]", worker.Name)
}

func TestAGangGivesBackOnlyToOneThatItsNodeIsCloseEnoughFor(t *testing.T) {
	u := muster.NewUser(t)
	workers := u.AddWorkers(2, node.GPUs(4))
	on := func(worker, gpus int) muster.Group {
		return muster.Group{Replicas: 1, GPUs: gpus, Pod: fmt.Sprintf("nodeSelector: {%s: %s}", corev1.LabelHostname, workers[worker].Name)}
	}
	nearItself := fmt.Sprintf("affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: %s, labelSelector: {matchLabels: {%s: near}}}]}}",
		corev1.LabelHostname, podmeta.LabelCluster)
	near, ungateNear := placeAllBut(u, "near", on(0, 2), muster.Group{GPUs: 4, Pod: nearItself})
	stored, ungateStored := placeAllBut(u, "stored", on(0, 0), muster.Group{GPUs: 4, Pod: volumeOn(u, workers[0])})
	// The scheduler blames its volume, because the first node has room for it.
	old, ungateOld := placeAllBut(u, "old", on(0, 0), muster.Group{GPUs: 2, Pod: volumeOn(u, workers[1])})
	young, _ := placeAllBut(u, "young", on(1, 4), muster.Group{})
	ungateNear()
	ungateStored()
	near.AwaitCause(musterv1.Cause_CAUSE_SCHEDULING_INSUFFICIENT_RESOURCES)
	stored.AwaitCause(musterv1.Cause_CAUSE_SCHEDULING_INSUFFICIENT_RESOURCES)
	ungateOld()

	awaitMessage(young, `the older gang "old"`)
	old.Await(muster.Up)
}

func TestGangsGetQuotaInTheOrderOfTheirLaunch(t *testing.T) {
	u := muster.NewUser(t)
	u.AddWorkers(2, node.GPUs(4))
	quotas := u.Kube.CoreV1().ResourceQuotas(u.Namespace)
	_, err := quotas.Create(t.Context(), &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: "team"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"requests." + node.GPU: resource.MustParse("2")}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	harness.Eventually(t, func(collect *assert.CollectT) {
		quota, err := quotas.Get(t.Context(), "team", metav1.GetOptions{})
		require.NoError(collect, err)
		assert.NotEmpty(collect, quota.Status.Used)
	})

	var line []*muster.Cluster
	for i, pods := range []int32{1, 2, 1, 2} {
		line = append(line, u.Launch(fmt.Sprint("gang", 9-i), "", muster.Group{Replicas: pods, GPUs: 1}))
	}
	assert.EqualValues(t, 1, awaitMessage(line[2], `1 gang ahead in line, led by "gang8"`).GetAhead(), "it would fit")
	awaitMessage(line[3], "2 gangs ahead")
	u.Launch("no-gpus", "", muster.Group{}).Await(muster.Up)

	for i, c := range line {
		c.Await(muster.Up)
		for _, later := range line[i+1:] {
			assert.Empty(t, later.OwnPods())
		}
		c.Terminate()
	}
}

func awaitUnlimitedWait(c *muster.Cluster) *musterv1.Diagnosis {
	c.T.Helper()
	return c.Until("a wait without limit", func(s *musterv1.Cluster) bool {
		return s.GetDiagnosis().GetClass() == musterv1.Class_CLASS_WAITING && s.GetDiagnosis().GetGiveUpTime() == nil
	}).GetDiagnosis()
}

func TestOnlyAGangThatWaitsForOthersWaitsWithoutLimit(t *testing.T) {
	u := muster.NewUser(t)
	u.AddWorkers(1, node.GPUs(4))
	holder := u.Launch("holder", "", muster.Group{GPUs: 4})
	holder.Await(muster.Up)
	tooMany := u.Launch("too-many", "", muster.Group{Replicas: 2, GPUs: 3})
	limited := u.Launch("limited", "timeouts: {schedule: 600s}", muster.Group{GPUs: 4})
	patient := u.Launch("patient", "", muster.Group{Replicas: 2, GPUs: 2})
	assert.Contains(t, awaitUnlimitedWait(patient).GetHint(), "fits once other work has finished")

	// The clock starts again when the launcher has found that there is no room.
	first := tooMany.AwaitCause(musterv1.Cause_CAUSE_SCHEDULING_INSUFFICIENT_RESOURCES).GetDiagnosis().GetGiveUpTime().AsTime()
	tooMany.Until("the launcher's verdict", func(s *musterv1.Cluster) bool {
		return s.GetDiagnosis().GetGiveUpTime().AsTime().Sub(first) > 3*time.Second
	})
	assert.NotNil(t, u.Get("limited").GetDiagnosis().GetGiveUpTime())
	tooMany.Terminate()
	limited.Terminate()
	holder.Terminate()
	patient.Await(muster.Up)
}
