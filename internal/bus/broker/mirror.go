package broker

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/podmuster/muster/internal/bus/streams"
)

// The subjects by which deploy/chart/files/accounts.conf joins the two accounts.
const (
	originAPI     = "origin.api"
	originDeliver = "origin.deliver"
)

// MirrorInbox is the inbox prefix of the user that syncs the mirrors. Subscribers may not listen to it.
const MirrorInbox = "_MIRROR"

const (
	bucketStream      = "KV_MUSTER_STATUS"
	transitionsStream = "MUSTER_TRANSITIONS"
	// originKey is the metadata entry that tells a mirror's origin from a recreated one, which reuses sequences.
	originKey = "muster.origin"
)

// Mirrors keeps copies of the status bucket and the transitions in the subscribers' account.
//
// Whoever may create a consumer may have it deliver to any subject of its account, so subscribers
// cannot be let into Muster's. NATS does the copying, but does not pass on removals.
type Mirrors struct {
	local  *streams.Client
	origin jetstream.JetStream
}

// NewMirrors takes a client in the subscribers' account, and does no I/O.
func NewMirrors(local *streams.Client) (*Mirrors, error) {
	origin, err := jetstream.NewWithAPIPrefix(local.Conn(), originAPI)
	return &Mirrors{local, origin}, err
}

// Sync makes the mirrors match their origins. It can be repeated.
func (m *Mirrors) Sync(ctx context.Context) error {
	origin, mirror, err := m.open(ctx, transitionsStream)
	if err == nil {
		err = dropTrimmed(ctx, origin, mirror)
	}
	if err != nil {
		return err
	}
	if origin, mirror, err = m.open(ctx, bucketStream); err != nil {
		return err
	}
	return dropExpired(ctx, origin, mirror)
}

func (m *Mirrors) open(ctx context.Context, name string) (origin, mirror jetstream.Stream, err error) {
	if origin, err = m.origin.Stream(ctx, name); err != nil {
		return nil, nil, fmt.Errorf("find the origin of %s: %w", name, err)
	}
	info := origin.CachedInfo()
	born := info.Created.UTC().Format(time.RFC3339Nano)
	config := jetstream.StreamConfig{
		Name: name, Description: info.Config.Description, Metadata: map[string]string{originKey: born},
		MaxMsgs: info.Config.MaxMsgs, MaxMsgsPerSubject: info.Config.MaxMsgsPerSubject, AllowDirect: true,
		Mirror: &jetstream.StreamSource{Name: name, External: &jetstream.ExternalStream{APIPrefix: originAPI, DeliverPrefix: originDeliver}},
	}
	if mirror, err = m.local.Open(ctx, config); err != nil || mirror.CachedInfo().Config.Metadata[originKey] == born {
		return origin, mirror, err
	}
	if err := m.local.DeleteStream(ctx, name); err != nil {
		return nil, nil, fmt.Errorf("replace the mirror of %s: %w", name, err)
	}
	mirror, err = m.local.Open(ctx, config)
	return origin, mirror, err
}

func dropTrimmed(ctx context.Context, origin, mirror jetstream.Stream) error {
	copied := mirror.CachedInfo().State
	if first := min(origin.CachedInfo().State.FirstSeq, copied.LastSeq); first > copied.FirstSeq {
		return streams.Trim(ctx, mirror, "", first)
	}
	return nil
}

func dropExpired(ctx context.Context, origin, mirror jetstream.Stream) error {
	if mirror.CachedInfo().State.NumSubjects <= origin.CachedInfo().State.NumSubjects {
		return nil
	}
	// The mirror is read first, so a key that it has and the origin lacks was removed, and is not new.
	copied, err := mirror.Info(ctx, jetstream.WithSubjectFilter(">"))
	if err != nil {
		return err
	}
	kept, err := origin.Info(ctx, jetstream.WithSubjectFilter(">"))
	if err != nil {
		return err
	}
	if err := streams.CheckLeader(kept); err != nil {
		return err
	}
	for subject := range copied.State.Subjects {
		if kept.State.Subjects[subject] == 0 {
			if err := streams.Trim(ctx, mirror, subject, copied.State.LastSeq+1); err != nil {
				return err
			}
		}
	}
	return nil
}
