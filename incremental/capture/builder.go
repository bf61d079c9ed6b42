package capture

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"accelproxy/incremental/changelog"
	"accelproxy/incremental/source"
)

// builder turns pgoutput messages into records that stand alone.
type builder struct {
	changelog.Record
	relations map[uint32]*relation
	number    int
	// begin is the open transaction's Begin message, and changes counts its changes so far.
	begin   []byte
	changes uint64
}

type relation struct {
	*changelog.Relation
	redact bool
	// record is the number of the last record that holds it.
	record int
}

func newBuilder(origin string, position uint64) builder {
	return builder{Record: changelog.Record{Origin: origin, From: position, To: position}, relations: map[uint32]*relation{}, number: 1}
}

func (b *builder) reset() {
	if cap(b.Frames) > 4*recordBytes {
		b.Frames = nil
	}
	b.From, b.Skip, b.Frames = b.To, 0, b.Frames[:0]
	b.number++
	if len(b.begin) > 0 {
		b.Skip, b.Frames = b.changes, changelog.AppendFrame(b.Frames, b.begin)
	}
}

// idle takes the position from a keepalive, which means nothing inside a transaction.
func (b *builder) idle(position uint64) {
	if len(b.begin) == 0 {
		b.To = max(b.To, position)
	}
}

func (b *builder) add(message []byte) (err error) {
	switch message[0] {
	case changelog.KindBegin:
		b.begin, b.changes = append(b.begin[:0], message...), 0
	case changelog.KindCommit:
		var end uint64
		end, err = changelog.ParseCommit(message)
		b.begin, b.To = b.begin[:0], max(b.To, end)
	case changelog.KindTruncate:
		b.changes++
	case changelog.KindInsert, changelog.KindUpdate, changelog.KindDelete:
		r := b.relations[changelog.TableOf(message)]
		if r == nil {
			return errors.New("the source sent a change before its table's description")
		}
		if r.record != b.number {
			r.record, b.Frames = b.number, changelog.AppendFrame(b.Frames, r.Raw)
		}
		if r.redact {
			message, err = r.Redact(message)
		}
		b.changes++
	default:
		return nil
	}
	b.Frames = changelog.AppendFrame(b.Frames, message)
	return err
}

// relation notes a table's columns, and decides which of them to withhold.
func (s *stream) relation(ctx context.Context, message []byte) error {
	parsed, err := changelog.ParseRelation(message)
	if err != nil {
		return err
	}
	r := &relation{Relation: parsed}
	s.builder.relations[parsed.RelationID] = r
	if s.Exclusions.None() {
		return nil
	}
	d, err := s.DB.Describe(ctx, parsed.RelationID)
	gone := errors.Is(err, pgx.ErrNoRows)
	if err != nil && !gone {
		return err
	}
	excluded, err := s.Exclusions.Of(d)
	d.Names = append(d.Names, source.Name{parsed.Namespace, parsed.RelationName})
	r.redact = parsed.Withhold(func(name string) bool {
		// The message is from the past. A name that the catalog has lost since may have been an excluded column's.
		i := slices.IndexFunc(d.Attributes, func(a source.Attribute) bool { return a.Name == name })
		return gone || s.Exclusions.Names(d.Entry, name) || i < 0 && len(excluded) > 0 || slices.Contains(excluded, int16(i+1))
	})
	return err
}
