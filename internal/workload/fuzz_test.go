package workload

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podmuster/muster/internal/gang/spec"
)

// FuzzOwners gives the judge owners of any shape, as a custom resource may have.
func FuzzOwners(f *testing.F) {
	f.Add(`{"apiVersion": "batch/v1", "kind": "Job", "spec": {"completions": 2, "backoffLimit": 1}, "status": {"conditions": [{"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"}]}}`)
	f.Add(`{"apiVersion": "apps/v1", "kind": "StatefulSet", "spec": {"replicas": 3, "podManagementPolicy": "Parallel", "ordinals": {"start": 1}}, "status": {"updateRevision": "a"}}`)
	f.Add(`{"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"replicas": 3, "paused": true}, "status": {"observedGeneration": 1}}`)
	f.Add(`{"apiVersion": "example.com/v1", "kind": "Widget", "status": {"phase": "Failed", "conditions": [1, {"type": "Ready", "lastUpdateTime": "soon"}]}}`)
	f.Fuzz(func(t *testing.T, document string) {
		root := &unstructured.Unstructured{}
		if root.UnmarshalJSON([]byte(document)) != nil {
			return
		}
		root.SetUID("root")
		judge, pods := NewJudge(spec.DefaultTimeouts()), []*corev1.Pod{up("root", 0), crashed("root", 1)}
		for count := range len(pods) + 1 {
			verdict := judge.Look(Snapshot{Root: root, Pods: pods[:count]}, at(1000*count).Time)
			assert.LessOrEqual(t, len(verdict.Pods), count)
			_, err := proto.Marshal(verdict.Diagnosis)
			require.NoError(t, err)
		}
	})
}
