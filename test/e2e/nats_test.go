package e2e

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

func (u *user) jetStream() jetstream.JetStream {
	u.t.Helper()
	conn, err := nats.Connect(u.server.natsURL(), nats.Timeout(patience))
	require.NoError(u.t, err)
	u.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(patience))
	require.NoError(u.t, err)
	return js
}

func (u *user) eventLog() jetstream.Stream {
	u.t.Helper()
	stream, err := u.jetStream().Stream(u.t.Context(), "MUSTER_EVENTS")
	require.NoError(u.t, err)
	return stream
}

func TestNATSAgreesWithTheRPC(t *testing.T) {
	u := newUser(t)
	js := u.jetStream()
	statuses, err := js.Conn().SubscribeSync("muster.status." + u.namespace + ".seen")
	require.NoError(t, err)
	events, err := js.Conn().SubscribeSync("muster.events." + u.namespace + ".seen.*")
	require.NoError(t, err)
	require.NoError(t, js.Conn().Flush())

	c := u.launch("seen", "", group{setup: "echo PRIVATE | tr A-Z a-z; exit 1"})
	require.Equal(t, "private", c.awaitFailure(musterv1.Cause_CAUSE_SETUP_FAILED).GetLogTail())
	last := c.terminate()
	byRevision := map[uint64]*musterv1.Cluster{}
	for _, status := range c.history() {
		status = proto.CloneOf(status)
		if status.Diagnosis != nil {
			status.Diagnosis.LogTail = ""
		}
		byRevision[status.GetRevision()] = status
	}
	agreed := func(data []byte) uint64 {
		var status musterv1.Cluster
		require.NoError(t, proto.Unmarshal(data, &status))
		assert.NotContains(t, string(data), "private")
		// The launch may have been answered with a later status than the first.
		if status.GetRevision() >= c.history()[0].GetRevision() {
			assertSame(t, byRevision[status.GetRevision()], &status)
		}
		return status.GetRevision()
	}

	for revision := uint64(0); revision < last.GetRevision(); {
		message, err := statuses.NextMsg(patience)
		require.NoError(t, err)
		next := agreed(message.Data)
		require.Greater(t, next, revision)
		revision = next
	}
	bucket, err := js.KeyValue(t.Context(), "MUSTER_STATUS")
	require.NoError(t, err)
	entry, err := bucket.Get(t.Context(), u.namespace+".seen")
	require.NoError(t, err)
	assert.Equal(t, last.GetRevision(), agreed(entry.Value()))

	var kinds string
	for !strings.Contains(kinds, "terminate") {
		message, err := events.NextMsg(patience)
		require.NoError(t, err)
		var event musterv1.Event
		require.NoError(t, proto.Unmarshal(message.Data, &event))
		assert.Equal(t, c.uid, event.GetClusterUid())
		kinds += message.Subject[strings.LastIndex(message.Subject, ".")+1:] + " "
	}
	assert.Regexp(t, `^launch created (observed )+(released )?terminate $`, kinds)

	log := u.eventLog()
	for revision := range byRevision {
		stored, err := log.GetMsg(t.Context(), revision)
		require.NoError(t, err)
		assert.Contains(t, stored.Subject, u.namespace+".seen.", "a revision is the sequence of the cluster's own event")
	}
}
