package eventlog

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/podmuster/muster/internal/bus/streams"
)

// The streams in which statusd publishes what it has folded, and the headers that say of which log and revision a message is.
const (
	TransitionsStream = "MUSTER_TRANSITIONS"
	BucketStream      = "KV_MUSTER_STATUS"
	EpochHeader       = "Muster-Epoch"
	RevisionHeader    = "Muster-Revision"
)

// Witnessed returns, by epoch, a revision that has been published. NATS cuts a damaged file short and carries on, so
// only another stream can show that the log once went further. One that does not answer shows nothing.
func (l *Log) Witnessed(ctx context.Context) map[string]uint64 {
	revisions := map[string]uint64{}
	for _, stream := range []string{TransitionsStream, BucketStream} {
		header := l.lastHeader(ctx, stream)
		if revision, err := strconv.ParseUint(header.Get(RevisionHeader), 10, 64); err == nil {
			revisions[header.Get(EpochHeader)] = max(revisions[header.Get(EpochHeader)], revision)
		}
	}
	return revisions
}

// lastHeader asks the stream's leader. The client would read a bucket in a way that only statusd may.
func (l *Log) lastHeader(ctx context.Context, stream string) nats.Header {
	ctx, cancel := streams.Bounded(ctx)
	defer cancel()
	answer, err := l.client.Conn().RequestWithContext(ctx, "$JS.API.STREAM.MSG.GET."+stream, []byte(`{"last_by_subj": ">"}`))
	var found struct {
		Message struct {
			Header []byte `json:"hdrs"`
		} `json:"message"`
	}
	if err != nil || json.Unmarshal(answer.Data, &found) != nil {
		return nil
	}
	header, _ := nats.DecodeHeadersMsg(found.Message.Header)
	return header
}
