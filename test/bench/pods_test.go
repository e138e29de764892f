package bench

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/gang/blueprint"
	"github.com/podmuster/muster/internal/gang/podmeta"
	"github.com/podmuster/muster/internal/kube"
	"github.com/podmuster/muster/test/harness/node"
)

func (b *bench) watchedSite() *site {
	s := b.newSite(node.Kubeconfig(b))
	s.watchPods()
	s.watchClusters()
	return s
}

// latency times one write at a time, from just before it is sent until each of the two watches has it.
func latency(b *bench) {
	s, pods := b.watchedSite(), b.size(500)
	s.waiting("gang", pods, "Always")
	s.inParallel(pods, func(rank int) error { return s.report("gang", rank, ready) })
	s.when("gang STATE_UP")
	var ours, floors []time.Duration
	for i := range 2 * pods {
		container, readyPods := unready, pods-i-1
		if i >= pods {
			container, readyPods = ready, i-pods+1
		}
		// Let the last write's outputs settle.
		time.Sleep(10 * time.Millisecond)
		s.clock.forget()
		began := time.Now()
		require.NoError(b, s.report("gang", i%pods, container))
		ours, floors = append(ours, s.when("gang shows %d", readyPods).Sub(began)), append(floors, s.when("gang ready %d", readyPods).Sub(began))
	}
	what := fmt.Sprintf("Status write → `WatchClusters`, in a cluster of %d pods", pods)
	b.compareTimes(what+": median", median(ours), median(floors), 1.5)
	b.compareTimes(what+": p99", percentile(ours, 0.99), percentile(floors, 0.99), 3)
	b.report("The disk's fsync: median", "", brief(s.fsync()), "", "")
}

// launchAndRelease times Muster and a bare client by turns, each until the same bare watch has seen the last pod.
func launchAndRelease(b *bench) {
	s, pods := b.watchedSite(), b.size(500)
	var exist, ungated, deleted, bareExist, bareDeleted, likeExist, likeUngated, likeDeleted []time.Duration
	launching, deleting, likeLaunching, bareDeleting := cpuTimes{}, cpuTimes{}, cpuTimes{}, cpuTimes{}
	deleteAll := func(gang string) time.Duration {
		began := time.Now()
		s.inParallel(pods, func(i int) error { return s.pods.Delete(b.Context(), podName(gang, i), metav1.DeleteOptions{}) })
		return s.when("%s deleted %d", gang, pods).Sub(began)
	}
	for round := range b.rounds {
		gang, bare, like := fmt.Sprint("gang", round), fmt.Sprint("bare", round), fmt.Sprint("like", round)
		s.rest()
		began := time.Now()
		s.createBare(bare, pods)
		bareExist = append(bareExist, s.when("%s exist %d", bare, pods).Sub(began))
		s.rest()
		bareDeleting.during(func() { bareDeleted = append(bareDeleted, deleteAll(bare)) })

		s.rest()
		likeLaunching.during(func() {
			began = time.Now()
			s.imitate(like, pods)
			likeExist, likeUngated = append(likeExist, s.when("%s exist %d", like, pods).Sub(began)), append(likeUngated, s.when("%s ungated %d", like, pods).Sub(began))
		})
		s.rest()
		began = time.Now()
		s.imitateRelease(like, pods)
		likeDeleted = append(likeDeleted, s.when("%s deleted %d", like, pods).Sub(began))

		s.rest()
		launching.during(func() {
			began = time.Now()
			s.waiting(gang, pods, "Never")
			exist, ungated = append(exist, s.when("%s exist %d", gang, pods).Sub(began)), append(ungated, s.when("%s ungated %d", gang, pods).Sub(began))
		})
		s.rest()
		deleting.during(func() {
			require.NoError(b, s.report(gang, 0, hopeless))
			deleted = append(deleted, s.when("%s deleted %d", gang, pods).Sub(s.when("%s STATE_FAILED", gang)))
		})
	}
	b.compareTimes(fmt.Sprintf("`LaunchCluster` → %d pods exist", pods), median(exist), median(bareExist), 1.3)
	b.compareTimes("`LaunchCluster` → their gates are lifted", median(ungated), median(likeUngated), 1.15)
	b.compareTimes(fmt.Sprintf("FAILED → %d pods deleted", pods), median(deleted), median(bareDeleted), 1.3)
	b.compareTimes("Pods exist, beside a bare client that creates Muster's pods", median(exist), median(likeExist), 0)
	b.compareTimes("Pods deleted, beside one that deletes Muster's pods", median(deleted), median(likeDeleted), 0)
	b.reportCPU("until the gates are lifted", launching, likeLaunching)
	b.reportCPU("deletion", deleting, bareDeleting)
}

// imitate makes the launcher's calls for a gang, as many at a time, on pods that Muster does not watch.
func (s *site) imitate(gang string, pods int) {
	status := &v1.Cluster{Namespace: s.namespace, Name: gang, Uid: gang, Desired: int32(pods)}
	plans := must(blueprint.New(blueprint.Launch{Cluster: status, Spec: specOf(pods, "Never", 0)}, blueprint.Site{}))
	disown := func(labels map[string]string) {
		delete(labels, podmeta.LabelClusterUID)
		labels["imitation"] = gang
	}
	require.NoError(s, kube.InParallel(make([]int, pods), func(rank, _ int) error {
		pod := plans.Pod(podmeta.Place{Rank: int32(rank)})
		disown(pod.Labels)
		_, err := s.pods.Create(s.Context(), pod, metav1.CreateOptions{})
		return err
	}))
	service := blueprint.Service(status)
	disown(service.Labels)
	disown(service.Spec.Selector)
	must(s.kube.CoreV1().Services(s.namespace).Create(s.Context(), service, metav1.CreateOptions{}))
	lift := fmt.Appendf(nil, `{"spec":{"schedulingGates":[{"name":%q,"$patch":"delete"}]}}`, podmeta.Gate)
	require.NoError(s, kube.InParallel(make([]int, pods), func(rank, _ int) error {
		_, err := s.pods.Patch(s.Context(), podName(gang, rank), types.StrategicMergePatchType, lift, metav1.PatchOptions{})
		return err
	}))
}

// imitateRelease makes the launcher's calls to delete the pods of imitate.
func (s *site) imitateRelease(gang string, pods int) {
	require.NoError(s, kube.InParallel(make([]int, pods), func(rank, _ int) error {
		return s.pods.Delete(s.Context(), podName(gang, rank), metav1.DeleteOptions{})
	}))
	letGo := fmt.Appendf(nil, `{"metadata":{"$deleteFromPrimitiveList/finalizers":[%q]}}`, podmeta.Finalizer)
	require.NoError(s, kube.InParallel(make([]int, pods), func(rank, _ int) error {
		_, err := s.pods.Patch(s.Context(), podName(gang, rank), types.StrategicMergePatchType, letGo, metav1.PatchOptions{})
		return err
	}))
}

// rest lets the control plane finish with one measurement before the next, and refills the launcher's rate limit.
func (s *site) rest() { time.Sleep(s.lasting(time.Second)) }

// burst writes ten states for each pod. Only the last is ready, so UP is the final state of them all.
func burst(b *bench) {
	const changesEach = 10
	s, pods := b.watchedSite(), b.size(500)
	write := func(gang string) time.Time {
		s.rest()
		began := time.Now()
		for step := range changesEach {
			container := []string{unready, creating}[step%2]
			if step == changesEach-1 {
				container = ready
			}
			s.inParallel(pods, func(rank int) error { return s.report(gang, rank, container) })
		}
		return began
	}
	var ours, same, apart []time.Duration
	for round := range min(b.rounds, 3) {
		gang, bare := fmt.Sprint("gang", round), fmt.Sprint("bare", round)
		s.createBare(bare, pods)
		began := write(bare)
		apart = append(apart, s.when("%s ready %d", bare, pods).Sub(began))
		s.waiting(gang, pods, "Always")
		began = write(gang)
		ours, same = append(ours, s.when("%s STATE_UP", gang).Sub(began)), append(same, s.when("%s ready %d", gang, pods).Sub(began))
	}
	what := fmt.Sprintf("%d pod changes → the final state", pods*changesEach)
	b.compareTimes(what, median(ours), median(same), 1.2)
	b.compareTimes(what+", beside a run with Muster idle", median(ours), median(apart), 0)
}
