package cluster

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/podmuster/muster/internal/storev1"
)

// ErrTooNew means that a later release has written something that this one might misread.
var ErrTooNew = errors.New("written by a later release of Muster; upgrade this program")

// Encode returns the whole state. A fleet decoded from it folds every later event as this one does.
func (f *Fleet) Encode() ([]byte, error) {
	stored := &storev1.Fleet{FoldVersion: f.version, Sequence: f.sequence, LastTime: f.lastTime, ExpiredThrough: f.expiredThrough}
	for record := range f.Launches() {
		stored.Records = append(stored.Records, record.stored)
	}
	return proto.MarshalOptions{Deterministic: true}.Marshal(stored)
}

// Decode reverses Encode.
func Decode(data []byte) (*Fleet, error) {
	var stored storev1.Fleet
	if err := proto.Unmarshal(data, &stored); err != nil {
		return nil, fmt.Errorf("decode the stored state: %w", err)
	}
	if stored.FoldVersion > FoldVersion {
		return nil, fmt.Errorf("the stored state has fold version %d: %w", stored.FoldVersion, ErrTooNew)
	}
	f := NewFleet()
	f.version, f.sequence, f.lastTime, f.expiredThrough = stored.FoldVersion, stored.Sequence, stored.LastTime, stored.ExpiredThrough
	for _, each := range stored.Records {
		if each.GetStatus().GetUid() == "" {
			return nil, errors.New("the stored state has a cluster with no UID")
		}
		record := &Record{stored: each}
		record.recount()
		f.insert(record)
	}
	return f, nil
}
