package incremental

import (
	"bytes"
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"accelproxy/incremental/capture"
	"accelproxy/incremental/changelog"
	"accelproxy/incremental/source"
	"accelproxy/internal/background"
	"accelproxy/internal/replica"
)

// silence is long enough to miss ten heartbeats.
const silence = 5 * time.Second

// receiver reads the log into the tables' buckets.
type receiver struct {
	*registry
	capture *capture.Capture // nil when another process fills the topic
	// flushes asks for the source's WAL to be flushed up to flushTo.
	flushes signal
	flushTo atomic.Uint64

	// mu guards these.
	cursor cursor
	clock  clock
}

// cursor is how far the log has been read.
type cursor struct {
	history
	// restarts counts the histories that have been given up.
	restarts int
	// horizon sees every transaction that has been applied, or is about to be.
	horizon source.Snapshot
	// proved is unset until the log, which may start again from an earlier place, has reached the witness's end.
	proved bool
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

// reached reports that every commit before a position is in the buckets.
func (c cursor) reached(position uint64) bool { return c.proved && c.position >= position }

// follows reports that the log is that of the server on which a moment was read, after the cursor was.
func (c cursor) follows(m source.Moment) bool {
	return c.proved && m.Origin == c.Origin && m.Started == c.Started && m.Insert >= c.position
}

// direct is the log without a broker: each record goes straight into the buckets of each Keeper.
type direct []*Keeper

func (direct) Ready(context.Context, string) error { return nil }

func (d direct) Append(_ context.Context, record changelog.Record) (err error) {
	for _, k := range d {
		err = errors.Join(err, k.receiver.receive(record, 0))
	}
	return err
}

func (direct) Close() {}

func (d direct) Stored() uint64 {
	stored := uint64(math.MaxUint64)
	for _, k := range d {
		stored = min(stored, k.ledger.stored())
	}
	return stored
}

var errOtherDatabase = errors.New("the source is another database now")

// follow reads the topic for as long as the Keeper runs.
func (r *receiver) follow(topic *changelog.Topic) {
	defer topic.Close()
	for ok := true; ok; ok = background.Sleep(r.ctx, 200*time.Millisecond) {
		err := r.read(topic)
		r.mu.Lock()
		r.cursor.problem = err
		r.mu.Unlock()
	}
}

func (r *receiver) read(topic *changelog.Topic) error {
	slot, err := r.db.Slot(r.ctx)
	if err != nil {
		return err
	}
	if err := topic.Ready(r.ctx, capture.Identity(slot)); err != nil {
		return err
	}
	// The topic may be named after the database.
	return topic.Read(r.ctx, r.where().offset, r.receive, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if now := r.clock.moment.Origin; now != "" && source.Identity(now) != source.Identity(slot.Origin) {
			return errOtherDatabase
		}
		return nil
	})
}

// problem says why no changes arrive. The caller holds mu.
func (r *receiver) problem() error {
	if r.cursor.problem != nil || r.capture == nil {
		return r.cursor.problem
	}
	problem := r.capture.Status().Problem
	if len(r.Kafka.Brokers) > 0 && errors.Is(problem, capture.ErrSlotInUse) && time.Since(r.cursor.heard) < silence {
		return nil // Another process fills our topic.
	}
	return problem
}

// stalled refuses a query that would wait for the log in vain. The caller holds mu.
func (r *receiver) stalled() error {
	problem := r.problem()
	if problem == nil || errors.Is(problem, capture.ErrConnecting) {
		return nil
	}
	return &replica.Refusal{Cause: replica.Behind, Detail: problem.Error(), Advice: stalledAdvice}
}

// receive sorts a record's changes into buckets, and drops those that it has seen before.
func (r *receiver) receive(record changelog.Record, offset int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := &r.cursor
	if cause := c.breach(record, c.position); cause != "" {
		r.restart(cause, record.Origin, record.From)
	}
	if started := record.Heartbeat().Started; started != 0 {
		r.meet(record.Origin, started)
	}
	if err := r.sort(record, offset); err != nil {
		r.restart("a record is malformed", record.Origin, 0)
		return err
	}
	c.position, c.offset, c.heard, c.problem = max(c.position, record.To), offset, time.Now(), nil
	c.Witness.Until = max(c.Witness.Until, c.position)
	c.proved = record.To >= c.Witness.Until
	if c.advanced != nil {
		close(c.advanced)
		c.advanced = nil
	}
	return nil
}

// meet notes the server that the log comes from. No witness covers what a job has read from an earlier one.
func (r *receiver) meet(origin string, started int64) {
	if c := &r.cursor; c.Origin != origin || c.Started != started {
		c.Origin, c.Started = origin, started
		for _, t := range r.tables {
			if t.job != nil {
				t.job.cancel(context.Canceled)
			}
		}
	}
}

// restart gives up every table, and reads on from a position. The caller holds mu.
func (r *receiver) restart(cause, origin string, position uint64) {
	old, next := r.cursor, history{Origin: origin}
	if source.Identity(origin) == source.Identity(old.Origin) {
		next.Started, next.Abandoned = old.Started, max(old.Abandoned, old.Witness.Until)
	}
	if old.position > 0 {
		r.logger.Warn("reloading every table", "cause", cause)
	}
	for _, t := range r.tables {
		t.noteReload(cause)
		r.discard(t)
	}
	r.cursor = cursor{history: next, restarts: old.restarts + 1, position: position, offset: old.offset, advanced: old.advanced}
	r.clock.current, r.clock.asked = time.Time{}, time.Time{}
	r.surveys.raise()
}

func (r *receiver) sort(record changelog.Record, offset int64) error {
	c := &r.cursor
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
			old, err = r.begin(message, index, offset)
		case changelog.KindCommit:
			var end uint64
			end, err = changelog.ParseCommit(message)
			if old = true; end > c.position {
				c.Witness = c.Witness.later(witness{c.open, end})
				c.position, c.open = end, changelog.Transaction{}
			}
		case changelog.KindHeartbeat:
		case changelog.KindRelation:
			if t = r.tables[changelog.TableOf(message)]; t != nil && (t.relation == nil || !bytes.Equal(t.relation.Raw, message)) {
				t.relation, err = changelog.ParseRelation(message)
			}
		default:
			if index++; old || index <= c.count {
				continue
			}
			c.count = index
			if message[0] == changelog.KindTruncate {
				for _, oid := range changelog.Truncated(message) {
					r.collect(r.tables[oid], message[:1])
				}
				continue
			}
			if oid := changelog.TableOf(message); t == nil || t.oid != oid {
				t = r.tables[oid]
			}
			r.collect(t, message)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// begin opens a transaction, or goes on with it after the number of changes that the record skips.
func (r *receiver) begin(message []byte, skip uint64, offset int64) (old bool, err error) {
	c := &r.cursor
	tx, err := changelog.ParseBegin(message)
	if err != nil || tx.Commit < c.position {
		return true, err
	}
	if c.open.Commit != tx.Commit {
		if c.open.Commit != 0 {
			r.restart("the log has abandoned a transaction", c.Origin, c.position)
		}
		c.open, c.openOffset, c.count = tx, offset, 0
	}
	if skip > c.count {
		r.restart("part of a transaction is missing from the log", c.Origin, tx.Commit+1)
		return true, nil
	}
	return false, nil
}

// compact bounds the memory of buckets that are not applied, as when replication is paused. The snapshot is older
// than that of any cut to come. The caller holds mu.
func (r *receiver) compact(snapshot source.Snapshot) {
	for _, t := range r.tables {
		if t.bucket == nil || !t.bucket.Fragmented() {
			continue
		}
		select {
		case t.lock <- struct{}{}:
			t.bucket.Compact(r.cursor.position, snapshot.Sees)
			t.merged = snapshot
			<-t.lock
		default:
		}
	}
}

func (r *receiver) collect(t *tracked, message []byte) {
	if t == nil || t.bucket == nil || t.loaded != nil && r.cursor.open.Commit < t.loaded.Next {
		return
	}
	r.arrived(t, r.cursor.open.Commit)
	relation := t.relation
	if message[0] == changelog.KindTruncate {
		relation = nil
	}
	if err := t.bucket.Add(r.cursor.open, r.cursor.openOffset, relation, message); err != nil {
		t.noteReload(err.Error())
		r.discard(t)
		r.fail(t, err)
	}
}
