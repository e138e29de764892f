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
	"github.com/podmuster/muster/test/harness"
	"github.com/podmuster/muster/test/harness/muster"
)

func jetStream(u *muster.User) jetstream.JetStream {
	u.T.Helper()
	conn, err := nats.Connect(u.Server.NATSURL(), nats.Timeout(harness.Patience))
	require.NoError(u.T, err)
	u.T.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(harness.Patience))
	require.NoError(u.T, err)
	return js
}

func eventLog(u *muster.User) jetstream.Stream {
	u.T.Helper()
	stream, err := jetStream(u).Stream(u.T.Context(), "MUSTER_EVENTS")
	require.NoError(u.T, err)
	return stream
}

func TestNATSAgreesWithTheRPC(t *testing.T) {
	u := muster.NewUser(t)
	js := jetStream(u)
	statuses, err := js.Conn().SubscribeSync("muster.status." + u.Namespace + ".seen")
	require.NoError(t, err)
	events, err := js.Conn().SubscribeSync("muster.events." + u.Namespace + ".seen.*")
	require.NoError(t, err)
	require.NoError(t, js.Conn().Flush())

	c := u.Launch("seen", "", muster.Group{Setup: "echo PRIVATE | tr A-Z a-z; exit 1"})
	require.Equal(t, "private", c.AwaitFailure(musterv1.Cause_CAUSE_SETUP_FAILED).GetLogTail())
	last := c.Terminate()
	byRevision := map[uint64]*musterv1.Cluster{}
	for _, status := range c.History() {
		status = proto.CloneOf(status)
		if status.Diagnosis != nil {
			status.Diagnosis.LogTail, status.Diagnosis.ErrorLine = "", ""
		}
		byRevision[status.GetRevision()] = status
	}
	agreed := func(data []byte) uint64 {
		var status musterv1.Cluster
		require.NoError(t, proto.Unmarshal(data, &status))
		assert.NotContains(t, string(data), "private")
		// The launch may have been answered with a later status than the first.
		if status.GetRevision() >= c.History()[0].GetRevision() {
			muster.AssertSame(t, byRevision[status.GetRevision()], &status)
		}
		return status.GetRevision()
	}

	for revision := uint64(0); revision < last.GetRevision(); {
		message, err := statuses.NextMsg(harness.Patience)
		require.NoError(t, err)
		next := agreed(message.Data)
		require.Greater(t, next, revision)
		revision = next
	}
	bucket, err := js.KeyValue(t.Context(), "MUSTER_STATUS")
	require.NoError(t, err)
	entry, err := bucket.Get(t.Context(), u.Namespace+".seen")
	require.NoError(t, err)
	assert.Equal(t, last.GetRevision(), agreed(entry.Value()))

	var kinds string
	for !strings.Contains(kinds, "terminate") {
		message, err := events.NextMsg(harness.Patience)
		require.NoError(t, err)
		var event musterv1.Event
		require.NoError(t, proto.Unmarshal(message.Data, &event))
		assert.Equal(t, c.UID, event.GetClusterUid())
		kinds += message.Subject[strings.LastIndex(message.Subject, ".")+1:] + " "
	}
	assert.Regexp(t, `^launch created (observed )+(released )?terminate $`, kinds)

	log := eventLog(u)
	for revision := range byRevision {
		stored, err := log.GetMsg(t.Context(), revision)
		require.NoError(t, err)
		assert.Contains(t, stored.Subject, u.Namespace+".seen.", "a revision is the sequence of the cluster's own event")
	}
}
