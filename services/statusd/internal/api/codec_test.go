package api

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

func TestWatchesThatShareAStatusKeepTheirOwnFields(t *testing.T) {
	codec, first, second := &binary{}, &musterv1.Cluster{Name: "a", Revision: 1}, &musterv1.Cluster{Name: "a", Revision: 2}
	for _, sent := range []*musterv1.WatchClustersResponse{
		{Cluster: first, Epoch: "e"},
		{Cluster: first, Epoch: "e", Heartbeats: true, Staleness: &musterv1.Staleness{Reason: "no watcher is running"}},
		{Cluster: second, Epoch: "e"},
		{Epoch: "e"},
		{Cluster: first},
	} {
		want, got := proto.CloneOf(sent), &musterv1.WatchClustersResponse{}
		data, err := codec.Marshal(sent)
		require.NoError(t, err)
		require.NoError(t, proto.Unmarshal(data, got))
		assert.True(t, proto.Equal(want, got), "sent %v, got %v", want, got)
		assert.True(t, proto.Equal(want, sent), "the message was changed")
	}
}

func TestAStatusIsAppendedToWhatTheBufferHolds(t *testing.T) {
	sent, got := &musterv1.GetClusterResponse{Epoch: "e", Cluster: &musterv1.Cluster{Name: "a", Labels: map[string]string{"k": "v"}}}, &musterv1.GetClusterResponse{}
	data, err := (&binary{}).MarshalAppend([]byte("head"), sent)
	require.NoError(t, err)
	assert.Equal(t, "head", string(data[:4]))
	require.NoError(t, proto.Unmarshal(data[4:], got))
	assert.True(t, proto.Equal(sent, got), "sent %v, got %v", sent, got)
}
