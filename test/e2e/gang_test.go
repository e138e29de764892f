package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/test/harness/node"
)

// group is short for a group of busybox pods that stop within a second. Its name defaults to "worker".
type group struct {
	name       string
	replicas   int32
	setup, run string
	// container and pod are fields of the first container, "main", and of the pod's spec, as the
	// inside of a YAML flow mapping.
	container, pod string
}

// unplaced keeps a pod from running, for tests that need only its record.
const unplaced = "schedulerName: nobody"

// expand fills in REGISTRY, and NAMESPACE, which makes an image that the node has not seen.
func (u *user) expand(text string) string {
	return strings.NewReplacer("REGISTRY/", node.Image(""), "NAMESPACE", u.namespace).Replace(text)
}

// request takes the spec's other fields in the form of group.pod.
func (u *user) request(name, fields string, groups ...group) *musterv1.LaunchClusterRequest {
	u.t.Helper()
	data, err := yaml.YAMLToJSON([]byte("{" + fields + "}"))
	require.NoError(u.t, err)
	spec := &musterv1.ClusterSpec{}
	require.NoError(u.t, protojson.Unmarshal(data, spec))
	for _, g := range groups {
		spec.Groups = append(spec.Groups, &musterv1.Group{
			Name: cmp.Or(g.name, "worker"), Replicas: new(cmp.Or(g.replicas, 1)), Setup: g.setup, Run: g.run, Template: u.template(g),
		})
	}
	return &musterv1.LaunchClusterRequest{Namespace: u.namespace, Name: name, Spec: spec}
}

func (u *user) template(g group) *structpb.Struct {
	u.t.Helper()
	container := u.mapping("name: main, image: REGISTRY/busybox", g.container)
	pod := u.mapping("terminationGracePeriodSeconds: 1, automountServiceAccountToken: false", g.pod)
	prepend(pod, "containers", container)
	if strings.Contains(g.setup+g.run, latchFile) {
		prepend(container, "volumeMounts", u.mapping("name: latches, mountPath: /latches"))
		prepend(pod, "volumes", u.mapping("name: latches, downwardAPI: {items: [{path: all, fieldRef: {fieldPath: metadata.annotations}}]}"))
	}
	template, err := structpb.NewStruct(map[string]any{"spec": pod})
	require.NoError(u.t, err)
	return template
}

// mapping lets later layers win.
func (u *user) mapping(layers ...string) map[string]any {
	u.t.Helper()
	fields := map[string]any{}
	for _, layer := range layers {
		require.NoError(u.t, yaml.Unmarshal([]byte("{"+u.expand(layer)+"}"), &fields))
	}
	return fields
}

func prepend(fields map[string]any, list string, item any) {
	rest, _ := fields[list].([]any)
	fields[list] = append([]any{item}, rest...)
}

const latchFile = "/latches/all"

// latch is a line of script that waits for the test to open it, which it sees in its pod's annotations.
func latch(name string) string {
	return fmt.Sprintf("until grep -qs '^latch-%s=' %s; do sleep 0.5; done\n", name, latchFile)
}

// open keeps changing the annotation for a while. The kubelet can miss one change, and then takes over a minute.
func (u *user) open(pod, latch string) {
	u.t.Helper()
	patch := func(round int) string {
		return fmt.Sprintf(`{"metadata": {"annotations": {"latch-%s": "%d"}}}`, latch, round)
	}
	u.patchPod(pod, patch(0))
	var nudging sync.WaitGroup
	u.t.Cleanup(nudging.Wait)
	nudging.Go(func() {
		for round := 1; round <= 4; round++ {
			select {
			case <-u.t.Context().Done():
				return
			case <-time.After(3 * time.Second):
				// The pod may have done its work and gone.
				_, _ = u.pods().Patch(u.t.Context(), pod, types.MergePatchType, []byte(patch(round)), metav1.PatchOptions{})
			}
		}
	})
}

func structOf(t *testing.T, fields string) *structpb.Value {
	t.Helper()
	var tree map[string]any
	require.NoError(t, yaml.Unmarshal([]byte("{"+fields+"}"), &tree))
	value, err := structpb.NewValue(tree)
	require.NoError(t, err)
	return value
}
