package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
	"sigs.k8s.io/yaml"

	v1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness/node"
)

// startTogether runs real pods. Each makes a file when its run begins, and so does the last to end its setup,
// so all times are by one kernel's clock.
func startTogether(b *bench) {
	const target = 3 * time.Second
	s, pods := b.watchedSite(), b.size(50)
	var ours []time.Duration
	for round := range min(b.rounds, 3) {
		gang, folder := fmt.Sprint("gang", round), node.SharedFolder(b).HostPath.Path
		s.launchTogether(gang, pods, folder)
		b.await("all but one to wait", func() bool {
			described := must(s.rpc.DescribeCluster(b.Context(), &v1.DescribeClusterRequest{Namespace: s.namespace, Name: gang}))
			time.Sleep(200 * time.Millisecond)
			return strings.Contains(described.GetProgress().GetSummary(), fmt.Sprint(pods-1, " waiting for peers"))
		})
		s.rest()
		require.NoError(b, os.WriteFile(filepath.Join(folder, "go"), nil, 0o600))
		s.when("%s STATE_UP", gang)

		setupEnd, runs := modTimes(folder, "setup")[0], modTimes(folder, "run.*")
		require.Len(b, runs, pods)
		require.False(b, runs[0].Before(setupEnd), "a pod began early")
		ours = append(ours, runs[pods-1].Sub(setupEnd))
		b.Logf("round %d: the first pod began after %s, and the last after %s", round, brief(runs[0].Sub(setupEnd)), brief(ours[round]))
		s.terminate(gang)
	}
	what, limit := fmt.Sprintf("The last `setup` ends → `run` has begun on all %d pods", pods), "≤ "+target.String()
	b.report(what+": median", brief(median(ours)), "", "", verdict(limit, median(ours) <= target))
	b.report(what+": worst", brief(slices.Max(ours)), "", "", verdict(limit, slices.Max(ours) <= target))
}

// realTemplate mounts a folder at /shared. It asks for some CPU, since a pod that asks for none gets only what the control plane leaves.
func (s *site) realTemplate(folder string) *structpb.Struct {
	var template map[string]any
	require.NoError(s, yaml.Unmarshal(fmt.Appendf(nil, `spec: {terminationGracePeriodSeconds: 1, automountServiceAccountToken: false,
  volumes: [{name: shared, hostPath: {path: %q}}],
  containers: [{name: main, image: %q, resources: {requests: {cpu: 20m}}, volumeMounts: [{name: shared, mountPath: /shared}]}]}`, folder, node.Image("busybox")), &template))
	return must(structpb.NewStruct(template))
}

func (s *site) launchTogether(gang string, pods int, folder string) {
	must(s.rpc.LaunchCluster(s.Context(), &v1.LaunchClusterRequest{Namespace: s.namespace, Name: gang, Spec: &v1.ClusterSpec{
		StartTogether: true,
		Groups: []*v1.Group{{
			Name: "w", Replicas: new(int32(pods)), Template: s.realTemplate(folder),
			Setup: `[ "$MUSTER_RANK" = 0 ] || exit 0; until [ -e /shared/go ]; do sleep 0.2; done; true >/shared/setup`,
			Run:   `true >/shared/run.$MUSTER_RANK; sleep 1d`,
		}},
	}}))
}

// modTimes are in order.
func modTimes(folder, pattern string) (times []time.Time) {
	for _, file := range must(filepath.Glob(filepath.Join(folder, pattern))) {
		times = append(times, must(os.Stat(file)).ModTime())
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}
