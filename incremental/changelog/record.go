// Package changelog is the log between capture and apply: the format of its records, and Kafka as their carrier.
// docs/kafka.md specifies the format.
package changelog

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
)

// Version is the version of the record format.
const Version = 1

var be = binary.BigEndian

// ErrMalformed is returned for bytes that are not what the format says.
var ErrMalformed = errors.New("malformed change record")

// Writer is the end of a log at which capture writes.
type Writer interface {
	// Ready reports why the log cannot take records. identity names the slot and its server.
	Ready(ctx context.Context, identity string) error
	// Append keeps no reference to the record's frames.
	Append(ctx context.Context, record Record) error
	// Stored is the position before which no change will be asked for again.
	Stored() uint64
	Close()
}

// Record is a stretch of the stream. It needs no other record to be understood, so that a reader can start at any
// record, and can tell a duplicate and a gap by positions alone.
type Record struct {
	// Origin names the history that the positions belong to.
	Origin string
	// Every transaction that commits before From is in earlier records, and before To in this or earlier ones.
	From, To uint64
	// Skip counts the changes of the first transaction that are in earlier records.
	Skip uint64
	// Frames are pgoutput messages, each behind its length.
	Frames []byte
}

// AppendFrame adds a message to frames.
func AppendFrame(frames, message []byte) []byte {
	return append(be.AppendUint32(frames, uint32(len(message))), message...)
}

// CutFrame takes the first message from frames.
func CutFrame(frames []byte) (message, rest []byte, err error) {
	if len(frames) > 4 {
		if end := 4 + int(be.Uint32(frames)); end > 4 && end <= len(frames) {
			return frames[4:end:end], frames[end:], nil
		}
	}
	return nil, nil, ErrMalformed
}

const recordHeader = 3*8 + 1

func (r Record) encode() []byte {
	b := make([]byte, 0, recordHeader+len(r.Origin)+len(r.Frames))
	b = be.AppendUint64(be.AppendUint64(be.AppendUint64(b, r.From), r.To), r.Skip)
	return append(append(append(b, byte(len(r.Origin))), r.Origin...), r.Frames...)
}

func decodeRecord(b []byte) (Record, error) {
	if len(b) < recordHeader || len(b) < recordHeader+int(b[recordHeader-1]) {
		return Record{}, ErrMalformed
	}
	end := recordHeader + int(b[recordHeader-1])
	return Record{string(b[recordHeader:end]), be.Uint64(b), be.Uint64(b[8:]), be.Uint64(b[16:]), b[end:]}, nil
}

// A Kafka message is one fragment of a record: magic, version, the record's random id, the fragment's index and
// the number of fragments.
const (
	magic          = "AXP"
	fragmentHeader = len(magic) + 1 + 8 + 4 + 4
	// fragmentBytes stays under a broker's default limit of 1 MB.
	fragmentBytes = 900 << 10
)

func fragments(r Record, id uint64) [][]byte {
	body := r.encode()
	parts := make([][]byte, (len(body)+fragmentBytes-1)/fragmentBytes)
	for i := range parts {
		header := be.AppendUint32(be.AppendUint32(be.AppendUint64(append([]byte(magic), Version), id), uint32(i)), uint32(len(parts)))
		parts[i] = append(header, body[i*fragmentBytes:min((i+1)*fragmentBytes, len(body))]...)
	}
	return parts
}

// assembler joins fragments. Those of an abandoned write can arrive amid another record's.
type assembler map[uint64]*partial

type partial struct {
	body   []byte
	next   uint32
	offset int64
}

// mostPartials is how many unfinished records are kept. Dropping a live one only shows as a gap.
const mostPartials = 4

// add returns the record that a message completes, if any.
func (a assembler) add(message []byte, offset int64) (*partial, error) {
	if len(message) < fragmentHeader || string(message[:len(magic)]) != magic {
		return nil, fmt.Errorf("the message at offset %d is not accelproxy's: %w", offset, ErrMalformed)
	}
	if version := message[len(magic)]; version != Version {
		return nil, fmt.Errorf("the message at offset %d has format %d, and this accelproxy reads format %d", offset, version, Version)
	}
	id, index, count := be.Uint64(message[4:]), be.Uint32(message[12:]), be.Uint32(message[16:])
	if a[id] == nil && index == 0 {
		a.makeRoom()
		a[id] = &partial{offset: offset}
	}
	p := a[id]
	if p == nil || index != p.next {
		return nil, nil
	}
	p.body = append(p.body, message[fragmentHeader:]...)
	if p.next++; p.next < count {
		return nil, nil
	}
	delete(a, id)
	return p, nil
}

func (a assembler) makeRoom() {
	if len(a) < mostPartials {
		return
	}
	var oldest uint64
	for id, p := range a {
		if a[oldest] == nil || p.offset < a[oldest].offset {
			oldest = id
		}
	}
	delete(a, oldest)
}
