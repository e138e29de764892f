package bench

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/kube"
	"github.com/podmuster/muster/test/harness/node"
)

// restart runs real pods. Only a cluster's first restart has no back-off, so each round has its own.
func restart(b *bench) {
	s, pods := b.watchedSite(), b.size(8)
	var restarts, floors, launches, stops []time.Duration
	for round := range b.rounds {
		fresh, gang := fmt.Sprint("fresh", round), fmt.Sprint("gang", round)

		_, launch := s.launchRunning(fresh, pods, nil)
		began := time.Now()
		s.inParallel(pods, func(rank int) error { return s.deletePod(fresh, rank) })
		stop := s.when("%s deleted %d", fresh, pods).Sub(began)
		s.terminate(fresh)

		folder, _ := s.launchRunning(gang, pods, &v1.Recovery{RestartsOnLoss: 1})
		began = time.Now()
		require.NoError(b, s.deletePod(gang, pods-1))
		again := b.allRun(folder, 1, pods).Sub(began)
		s.terminate(gang)

		restarts, floors, launches, stops = append(restarts, again), append(floors, launch+stop), append(launches, launch), append(stops, stop)
		b.Logf("round %d: a restart took %s, a launch %s and a stop %s", round, brief(again), brief(launch), brief(stop))
	}
	b.compareTimes(fmt.Sprintf("A pod's deletion → `run` has begun again on all %d pods", pods), median(restarts), median(floors), 1.25)
	b.report("Of that floor: a fresh launch → `run` has begun on all", "", brief(median(launches)), "", "")
	b.report("Of that floor: a bare client deletes them all → they are gone", "", brief(median(stops)), "", "")
}

// launchRunning returns, once the gang is up and at rest, the folder in which each run makes a file and the time until the last did.
func (s *site) launchRunning(gang string, pods int, recovery *v1.Recovery) (folder string, took time.Duration) {
	folder = node.SharedFolder(s).HostPath.Path
	s.rest()
	began := time.Now()
	must(s.rpc.LaunchCluster(s.Context(), &v1.LaunchClusterRequest{Namespace: s.namespace, Name: gang, Spec: &v1.ClusterSpec{
		Recovery: recovery,
		Groups: []*v1.Group{{
			Name: "w", Replicas: new(int32(pods)), Template: s.realTemplate(folder),
			Run: `true >/shared/run.$MUSTER_RESTART_COUNT.$MUSTER_RANK; sleep 1d`,
		}},
	}}))
	took = s.allRun(folder, 0, pods).Sub(began)
	s.when("%s STATE_UP", gang)
	s.rest()
	return folder, took
}

// allRun returns when the last pod's run began, after a number of restarts.
func (b *bench) allRun(folder string, restarts, pods int) time.Time {
	pattern := fmt.Sprintf("run.%d.*", restarts)
	b.await("every run to begin", func() bool { return len(must(filepath.Glob(filepath.Join(folder, pattern)))) == pods })
	return modTimes(folder, pattern)[pods-1]
}

// deletePod may find that Muster was quicker.
func (s *site) deletePod(gang string, rank int) error {
	return kube.UnlessGone(s.pods.Delete(s.Context(), podName(gang, rank), metav1.DeleteOptions{}))
}
