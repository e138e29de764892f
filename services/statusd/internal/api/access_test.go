package api

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/internal/fold"
)

// Once the gang is up again, the last restart has the only log tail.
func TestTheLastRestartsLogTailNeedsTheRightToReadLogs(t *testing.T) {
	w := newWorld(t)
	const up = `{"up": true, "ready": true}`
	for _, kind := range []string{
		`"launch": {"spec": {"recovery": {"restartsOnError": 1}, "groups": [{"name": "w", "replicas": 1, "template": {"spec": {"restartPolicy": "Never"}}}]}}`,
		`"created": {"pods": [{"name": "a-w-0", "uid": "p0"}]}`,
		`"observed": {"pods": [{"uid": "p0", "state": ` + up + `}]}`,
		`"observed": {"pods": [{"uid": "p0", "state": {"stage": "STAGE_SETUP", "ended": true,
			"diagnosis": {"cause": "CAUSE_CONTAINER_FAILED", "class": "CLASS_PERMANENT", "logTail": "private"}}}]}`,
		`"failover": {}`,
		`"attempt": 1, "created": {"pods": [{"name": "a-w-0-n1", "uid": "p1"}]}`,
		`"attempt": 1, "observed": {"pods": [{"uid": "p1", "state": ` + up + `}]}`,
	} {
		event := &musterv1.Event{}
		require.NoError(t, protojson.Unmarshal([]byte("{"+kind+"}"), event))
		proto.Merge(event, fold.NewEvent(&musterv1.Cluster{Namespace: "ml", Name: "a", Uid: "a"}, 0, w.service.fleet.Sequence()))
		require.NoError(t, w.service.fleet.Commit(t.Context(), event))
	}

	for user, readsLogs := range map[string]bool{"admin": true, "reader": false} {
		got, err := w.as(user).GetCluster(t.Context(), &musterv1.GetClusterRequest{Namespace: "ml", Name: "a"})
		require.NoError(t, err)
		require.Equal(t, musterv1.State_STATE_UP, got.GetCluster().GetState())
		described, err := w.as(user).DescribeCluster(t.Context(), &musterv1.DescribeClusterRequest{Namespace: "ml", Name: "a"})
		require.NoError(t, err)
		listed, err := w.as(user).ListClusters(t.Context(), &musterv1.ListClustersRequest{})
		require.NoError(t, err)
		watch, err := w.as(user).WatchClusters(t.Context(), &musterv1.WatchClustersRequest{})
		require.NoError(t, err)
		require.True(t, watch.Receive(), watch.Err())
		written := writer{reads: true, readsLogs: readsLogs}.view(&musterv1.Cluster{LastRestart: &musterv1.Diagnosis{LogTail: "private"}})

		for _, answer := range []proto.Message{got, described, listed, watch.Msg(), written} {
			assert.Equal(t, readsLogs, strings.Contains(protojson.Format(answer), "private"), "%s: %T", user, answer)
			assert.Equal(t, !readsLogs, strings.Contains(protojson.Format(answer), "outputWithheld"), "%s: %T", user, answer)
		}
	}
}
