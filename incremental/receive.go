package incremental

import (
	"bytes"
	"context"
	"time"

	"accelproxy/incremental/capture"
	"accelproxy/incremental/changelog"
)

// cursor is how far the log has been read.
type cursor struct {
	origin string
	// position is where every earlier commit is in its tables' buckets.
	position uint64
	// offset is that of the last record read.
	offset int64
	// open is the transaction that has partly arrived, from openOffset on, and count is its changes so far.
	open       changelog.Transaction
	openOffset int64
	count      uint64
	// advanced, if someone waits, is closed when position moves.
	advanced chan struct{}
	heard    time.Time
	// problem is why the topic cannot be read.
	problem error
}

// direct is the log without a broker: each record goes straight into the buckets.
type direct struct{ *Keeper }

func (direct) Ready(context.Context, string) error { return nil }

func (d direct) Append(_ context.Context, record changelog.Record) error { return d.receive(record, 0) }

func (d direct) Stored() uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ledger.saved.Origin != d.cursor.origin {
		return 0
	}
	return d.ledger.saved.Position
}

// follow reads the topic for as long as the Keeper runs.
func (k *Keeper) follow(topic *changelog.Topic) {
	for {
		slot, err := k.db.Slot(k.ctx)
		if err == nil {
			err = topic.Ready(k.ctx, capture.Identity(slot))
		}
		if err == nil {
			k.mu.Lock()
			offset := k.cursor.offset
			k.mu.Unlock()
			err = topic.Read(k.ctx, offset, k.receive)
		}
		k.mu.Lock()
		k.cursor.problem = err
		k.mu.Unlock()
		if !sleep(k.ctx, 200*time.Millisecond) {
			return
		}
	}
}

// receive sorts a record's changes into buckets, and drops those that it has seen before.
func (k *Keeper) receive(record changelog.Record, offset int64) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	c := &k.cursor
	if record.Origin != c.origin {
		k.restart("the source is another server, or has been promoted", record.Origin, record.From)
	} else if record.From > c.position {
		k.restart("changes are missing from the log", record.Origin, record.From)
	}
	if err := k.sort(record, offset); err != nil {
		k.restart("a record is malformed", record.Origin, 0)
		return err
	}
	c.position, c.offset, c.heard, c.problem = max(c.position, record.To), offset, time.Now(), nil
	if c.advanced != nil {
		close(c.advanced)
		c.advanced = nil
	}
	return nil
}

// restart gives up every table, and reads on from a position. The caller holds mu.
func (k *Keeper) restart(cause, origin string, position uint64) {
	if k.cursor.origin != "" {
		k.logger.Warn("reloading every table", "cause", cause)
	}
	for _, t := range k.tables {
		t.noteReload(cause)
		k.discard(t)
	}
	k.cursor = cursor{origin: origin, position: position, offset: k.cursor.offset, advanced: k.cursor.advanced}
	k.clock.current, k.clock.asked, k.ledger.saved = time.Time{}, time.Time{}, checkpoint{}
	k.ledger.restarts++
	k.surveys.raise()
}

func (k *Keeper) sort(record changelog.Record, offset int64) error {
	c := &k.cursor
	// index numbers the changes of the transaction in hand, which is old if we have all of it.
	index, old := record.Skip, true
	var t *tracked
	for frames, first := record.Frames, true; len(frames) > 0; first = false {
		message, rest, err := changelog.CutFrame(frames)
		if err != nil {
			return err
		}
		switch frames = rest; message[0] {
		case changelog.KindBegin:
			if !first {
				index = 0
			}
			old, err = k.begin(message, index, offset)
		case changelog.KindCommit:
			var end uint64
			end, err = changelog.ParseCommit(message)
			if old = true; end > c.position {
				c.position, c.open = end, changelog.Transaction{}
			}
		case changelog.KindRelation:
			if t = k.tables[changelog.TableOf(message)]; t != nil && (t.relation == nil || !bytes.Equal(t.relation.Raw, message)) {
				t.relation, err = changelog.ParseRelation(message)
			}
		default:
			if index++; old || index <= c.count {
				continue
			}
			c.count = index
			if message[0] == changelog.KindTruncate {
				for _, oid := range changelog.Truncated(message) {
					k.collect(k.tables[oid], message[:1])
				}
				continue
			}
			if oid := changelog.TableOf(message); t == nil || t.oid != oid {
				t = k.tables[oid]
			}
			k.collect(t, message)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// begin opens a transaction, or goes on with it after the number of changes that the record skips.
func (k *Keeper) begin(message []byte, skip uint64, offset int64) (old bool, err error) {
	c := &k.cursor
	tx, err := changelog.ParseBegin(message)
	if err != nil || tx.Commit < c.position {
		return true, err
	}
	if c.open.Commit != tx.Commit {
		if c.open.Commit != 0 {
			k.restart("the log has abandoned a transaction", c.origin, c.position)
		}
		c.open, c.openOffset, c.count = tx, offset, 0
	}
	if skip > c.count {
		k.restart("part of a transaction is missing from the log", c.origin, tx.Commit+1)
		return true, nil
	}
	return false, nil
}

func (k *Keeper) collect(t *tracked, message []byte) {
	if t == nil || t.bucket == nil || t.held != nil && k.cursor.open.Commit < t.held.Next {
		return
	}
	relation := t.relation
	if message[0] == changelog.KindTruncate {
		relation = nil
	}
	if err := t.bucket.Add(k.cursor.open, k.cursor.openOffset, relation, message); err != nil {
		t.noteReload(err.Error())
		k.discard(t)
		k.fail(t, err)
	}
}
