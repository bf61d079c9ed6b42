package changelog

import (
	"bytes"
	"time"

	"github.com/jackc/pglogrepl"
)

// The kinds of pgoutput message that a record holds.
const (
	KindBegin    = 'B'
	KindCommit   = 'C'
	KindRelation = 'R'
	KindInsert   = 'I'
	KindUpdate   = 'U'
	KindDelete   = 'D'
	KindTruncate = 'T'
)

// The flags of a column in a Relation. Withheld is ours: capture has replaced the column's values with NULL.
const (
	FlagKey      = 0x01
	FlagWithheld = 0x80
)

// Transaction is a Begin message.
type Transaction struct {
	// Commit is where its commit record starts.
	Commit uint64
	// Micros is its commit time, since 1970 on the source's clock.
	Micros int64
	XID    uint32
}

var epochMicros = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()

// ParseBegin reads a Begin message.
func ParseBegin(message []byte) (Transaction, error) {
	if len(message) != 21 {
		return Transaction{}, ErrMalformed
	}
	return Transaction{be.Uint64(message[1:]), int64(be.Uint64(message[9:])) + epochMicros, be.Uint32(message[17:])}, nil
}

// AppendBegin is the inverse of ParseBegin.
func AppendBegin(message []byte, tx Transaction) []byte {
	return be.AppendUint32(be.AppendUint64(be.AppendUint64(append(message, KindBegin), tx.Commit), uint64(tx.Micros-epochMicros)), tx.XID)
}

// ParseCommit returns where a commit record ends.
func ParseCommit(message []byte) (uint64, error) {
	if len(message) != 26 {
		return 0, ErrMalformed
	}
	return be.Uint64(message[10:]), nil
}

// TableOf returns the OID in a Relation, Insert, Update or Delete; zero if there is none.
func TableOf(message []byte) uint32 {
	if len(message) < 5 {
		return 0
	}
	return be.Uint32(message[1:])
}

// Truncated returns the OIDs in a Truncate.
func Truncated(message []byte) (oids []uint32) {
	for i := 6; i+4 <= len(message); i += 4 {
		oids = append(oids, be.Uint32(message[i:]))
	}
	return oids
}

// Relation lists the columns of the changes that follow it.
type Relation struct {
	pglogrepl.RelationMessage
	Raw []byte
}

// ParseRelation reads a Relation message, of which it keeps a copy.
func ParseRelation(message []byte) (r *Relation, err error) {
	defer func() {
		// The library does not check lengths.
		if recover() != nil {
			r, err = nil, ErrMalformed
		}
	}()
	r = &Relation{Raw: bytes.Clone(message)}
	return r, r.Decode(r.Raw[1:])
}

// Withhold flags the columns that hide returns true for, and reports whether there are any.
func (r *Relation) Withhold(hide func(name string) bool) (some bool) {
	at := 5 + len(r.Namespace) + 1 + len(r.RelationName) + 1 + 1 + 2
	for _, c := range r.Columns {
		if hide(c.Name) {
			c.Flags |= FlagWithheld
			r.Raw[at], some = c.Flags, true
		}
		at += 1 + len(c.Name) + 1 + 4 + 4
	}
	return some
}
