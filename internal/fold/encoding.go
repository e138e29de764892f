package fold

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/podmuster/muster/internal/store/storev1"
)

// ErrTooNew means that a later release has written something that this one might misread.
var ErrTooNew = errors.New("written by a later release of Muster; upgrade this program")

// Encode returns the whole state. A fleet decoded from it folds every later event as this one does.
func (f *Fleet) Encode() ([]byte, error) {
	encoder := f.NewEncoder()
	defer encoder.Close()
	return encoder.Next(math.MaxInt)
}

// Encoder gives the state at one sequence piece by piece, while the fleet moves on in between. Its methods
// count as reads of the fleet, but a fleet may have only one at a time.
type Encoder struct {
	fleet *Fleet
	// head is what comes before the records.
	head    []byte
	records []*Record
	// early holds the records that were encoded just before an event changed them.
	early map[*Record][]byte
	err   error
}

// NewEncoder starts on the state as it is now.
func (f *Fleet) NewEncoder() *Encoder {
	f.encoder = &Encoder{fleet: f, records: slices.Collect(f.Launches()), early: map[*Record][]byte{}}
	for _, record := range f.encoder.records {
		record.unencoded = true
	}
	f.encoder.head = f.encoder.encode(nil, &storev1.Fleet{FoldVersion: f.version, Sequence: f.sequence, LastTime: f.lastTime, ExpiredThrough: f.expiredThrough})
	return f.encoder
}

// Next returns whole records until it has a number of bytes, and nothing at the end. The pieces join up
// because protobuf merges messages that follow one another.
func (e *Encoder) Next(bytes int) ([]byte, error) {
	piece := e.head
	for e.head = nil; len(e.records) > 0 && len(piece) < bytes; e.records = e.records[1:] {
		if record := e.records[0]; record.unencoded {
			piece = e.encodeRecord(piece, record)
		} else {
			piece = append(piece, e.early[record]...)
			delete(e.early, record)
		}
	}
	return piece, e.err
}

// Close frees the fleet of the encoder.
func (e *Encoder) Close() { e.fleet.encoder = nil }

// preserve comes before any change to a record. The encoder may be nil.
func (e *Encoder) preserve(record *Record) {
	if e != nil && record.unencoded {
		e.early[record] = e.encodeRecord(nil, record)
	}
}

func (e *Encoder) encodeRecord(onto []byte, record *Record) []byte {
	record.unencoded = false
	return e.encode(onto, &storev1.Fleet{Records: []*storev1.Record{record.stored}})
}

func (e *Encoder) encode(onto []byte, part *storev1.Fleet) []byte {
	data, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(onto, part)
	e.err = cmp.Or(e.err, err)
	return data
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

// pack cannot fail, because every string in a record has been decoded from an event. It takes no message with a map.
func pack(message proto.Message) []byte {
	data, _ := proto.Marshal(message)
	return data
}

// unpack takes what pack wrote. A snapshot's checksum vouches for that too.
func unpack[M proto.Message](data []byte, message M) M {
	_ = proto.Unmarshal(data, message)
	return message
}
