package fold

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/podmuster/muster/internal/store/storev1"
)

// ErrTooNew means that a later release has written something that this one might misread.
var ErrTooNew = errors.New("written by a later release of Muster; upgrade this program")

// Encode returns the whole state. A fleet decoded from it folds every later event as this one does.
func (f *Fleet) Encode() ([]byte, error) { return io.ReadAll(f.Snapshot()) }

// Snapshot reads as the encoded state at one sequence, however the fleet moves on.
type Snapshot struct {
	// parts join up, because protobuf merges messages that follow one another.
	parts  []*storev1.Fleet
	unread bytes.Buffer
}

// Snapshot copies the state, which is far quicker than encoding it. It only reads the fleet.
func (f *Fleet) Snapshot() *Snapshot {
	records := make([]*storev1.Record, 0, len(f.byUID))
	for record := range f.Launches() {
		records = append(records, record.Copy().stored)
	}
	s := &Snapshot{parts: []*storev1.Fleet{{FoldVersion: f.version, Sequence: f.sequence, LastTime: f.lastTime, ExpiredThrough: f.expiredThrough}}}
	const recordsPerPart = 16
	for part := range slices.Chunk(records, recordsPerPart) {
		s.parts = append(s.parts, &storev1.Fleet{Records: part})
	}
	return s
}

func (s *Snapshot) Read(into []byte) (int, error) {
	for ; s.unread.Len() == 0 && len(s.parts) > 0; s.parts = s.parts[1:] {
		data, err := proto.MarshalOptions{Deterministic: true}.Marshal(s.parts[0])
		if err != nil {
			return 0, err
		}
		s.unread.Write(data)
	}
	return s.unread.Read(into)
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
		if each.Rules == 0 {
			record.upgradeFormat1()
		}
		if each.ScheduleChosen == nil {
			record.inferScheduleChosen()
		}
		whole := isWhole(each.Timeline)
		for rank, slot := range record.slots() {
			if whole = whole && slot != nil && isWhole(slot.Timeline); whole {
				record.count(rank, slot, +1)
			}
		}
		if !whole {
			return nil, fmt.Errorf("the stored state has a damaged record, of cluster %q", record.UID())
		}
		f.insert(record)
	}
	return f, nil
}

func isWhole(t *storev1.Timeline) bool { return len(t.GetStages()) == len(t.GetDurations()) }

// pack has no error to return: a slot holds only what has been decoded from an event.
func pack(slot *storev1.Slot) []byte {
	data, _ := slot.MarshalVT()
	return data
}
