package lease

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/podmuster/muster/internal/bus/streams"
	"github.com/podmuster/muster/internal/store/storev1"
)

const subjectPrefix = "muster.leases."

// Sighting is a lease as it was read.
type Sighting struct {
	// Lease is empty if nobody has ever held it.
	Lease *storev1.Lease
	// Written is by the NATS server's clock, and zero if nobody has ever held it.
	Written time.Time
	// Noticed is when the reader first saw this renewal. Unlike Written, it needs no clocks to agree.
	Noticed  time.Time
	sequence uint64
}

// Reader reads the lease of a role. It is not safe for concurrent use.
type Reader struct {
	// Subject is where the lease is written.
	Subject string
	client  *streams.Client
	stream  jetstream.Stream
	last    Sighting
}

// NewReader does no I/O.
func NewReader(client *streams.Client, role string) *Reader {
	return &Reader{Subject: subjectPrefix + role, client: client}
}

// Read asks the stream's leader.
func (r *Reader) Read(ctx context.Context) (Sighting, error) {
	var err error
	if r.stream == nil {
		// In memory, a renewal costs no disk write. Losing a lease loses nothing.
		if r.stream, err = r.client.Open(ctx, jetstream.StreamConfig{
			Name: "MUSTER_LEASES", Description: "Which of Muster's processes act", Subjects: []string{subjectPrefix + "*"},
			Storage: jetstream.MemoryStorage, MaxMsgsPerSubject: 1,
		}); err != nil {
			return Sighting{}, err
		}
	}
	message, err := streams.Last(ctx, r.stream, r.Subject)
	if err != nil {
		r.stream = nil
		return Sighting{}, err
	}
	if r.last.Lease == nil || message.Sequence != r.last.sequence || !message.Time.Equal(r.last.Written) {
		r.last = Sighting{Lease: &storev1.Lease{}, Written: message.Time, Noticed: time.Now(), sequence: message.Sequence}
		if proto.Unmarshal(message.Data, r.last.Lease) != nil {
			r.last.Lease = &storev1.Lease{}
		}
	}
	return r.last, nil
}
