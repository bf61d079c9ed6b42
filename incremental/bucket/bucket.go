// Package bucket collects one table's changes in commit order, spilling them to disk, and applies them to the
// store as a few large deletes and inserts.
package bucket

import (
	"math"
	"slices"
	"sort"
	"time"

	"accelproxy/incremental/changelog"
)

// Part is a transaction's changes to the table. A schema change inside the transaction starts another part.
// After Compact, a part may hold later transactions too, and has the newest of their ids.
type Part struct {
	changelog.Transaction
	// Offset is where in the log the transaction can be read again.
	Offset int64

	relation *changelog.Relation
	start    int64
	// last is the commit of its last transaction.
	last uint64
}

// Bucket is not safe for concurrent use, but a Cut can be applied while the Bucket takes more.
type Bucket struct {
	spool spool
	parts []Part
	// applied precedes parts, and is kept for a while. All that commits before forgotten is gone.
	applied   []appliedPart
	forgotten uint64
	// compacted counts the parts that Compact last left.
	compacted int
}

type appliedPart struct {
	Part
	at time.Time
}

// New makes an empty bucket.
func New(space *Space) *Bucket { return &Bucket{spool: spool{space: space}} }

// Add appends a change. A Truncate needs no relation.
func (b *Bucket) Add(tx changelog.Transaction, offset int64, relation *changelog.Relation, message []byte) error {
	if n := len(b.parts); n == 0 || b.parts[n-1].last != tx.Commit || b.parts[n-1].relation != relation {
		b.parts = append(b.parts, Part{tx, offset, relation, b.spool.end, tx.Commit})
		if err := b.spool.append(changelog.AppendBegin(make([]byte, 0, 32), tx)); err != nil {
			return err
		}
	}
	return b.spool.append(message)
}

// manyParts is when a bucket's parts, which never spill, are worth compacting.
const manyParts = 1024

// Fragmented reports that Compact is due.
func (b *Bucket) Fragmented() bool { return len(b.parts) > b.compacted+manyParts }

// Compact merges the parts that any later cut takes together, so that a bucket which is not applied needs no
// more memory as it grows. No cut may be in use.
func (b *Bucket) Compact(position uint64, visible func(xid uint32) bool) {
	var merged []Part
	n := b.settled(position, visible)
	for _, p := range b.parts[:n] {
		if last := len(merged) - 1; last >= 0 && (p.relation == nil || p.relation == merged[last].relation) {
			merged[last].last, merged[last].XID = p.last, newer(merged[last].XID, p.XID)
		} else {
			merged = append(merged, p)
		}
	}
	b.parts, b.compacted = append(merged, b.parts[n:]...), len(merged)
}

// settled counts the parts that commit before a position, up to the first that is not visible.
func (b *Bucket) settled(position uint64, visible func(xid uint32) bool) (n int) {
	for n < len(b.parts) && b.parts[n].last < position && visible(b.parts[n].XID) {
		n++
	}
	return n
}

// Oldest returns the first part, if there is one.
func (b *Bucket) Oldest() (Part, bool) {
	if len(b.parts) == 0 {
		return Part{}, false
	}
	return b.parts[0], true
}

// Full reports that the transactions which commit before a position fill a batch.
func (b *Bucket) Full(position uint64) bool { return b.Bytes(position) >= b.spool.space.BatchBytes() }

// Bytes is the size of those transactions.
func (b *Bucket) Bytes(position uint64) int64 { return b.place(b.before(position)) - b.place(0) }

// before counts the parts that begin with a commit before a position.
func (b *Bucket) before(position uint64) int {
	return sort.Search(len(b.parts), func(i int) bool { return b.parts[i].Commit >= position })
}

func (b *Bucket) place(part int) int64 {
	if part == len(b.parts) {
		return b.spool.end
	}
	return b.parts[part].start
}

// Cut is whole transactions from the front of a bucket.
type Cut struct {
	// Next lies past the commit of its last transaction; it is zero for an empty cut.
	Next uint64
	// Left is the commit of the first transaction left behind, or the greatest position.
	Left uint64
	// From is set by Kept: the cut lacks transactions that commit before it.
	From uint64
	// Exact is false when a visible transaction is left behind one that is not visible.
	Exact bool

	parts  []Part
	end    int64
	reader reader
}

// Cut takes the transactions that commit before a position, up to the first that is not visible.
func (b *Bucket) Cut(position uint64, visible func(xid uint32) bool) Cut {
	n := b.settled(position, visible)
	cut := Cut{parts: b.parts[:n:n], end: b.place(n), Left: math.MaxUint64}
	if n < len(b.parts) {
		cut.Left = b.parts[n].Commit
	}
	cut.Exact = !slices.ContainsFunc(b.parts[n:], func(p Part) bool { return p.Commit < position && visible(p.XID) })
	if n > 0 {
		cut.Next, cut.reader = b.parts[n-1].last+1, b.spool.reader(b.place(0), cut.end)
	}
	return cut
}

// Kept takes all that the bucket has of the transactions which commit before a position, applied or not. Unlike
// other cuts, it can be used after the bucket has moved on; it then fails if it had spilled.
func (b *Bucket) Kept(position uint64) Cut {
	n := b.before(position)
	cut := Cut{From: b.forgotten, end: b.place(n), parts: make([]Part, 0, len(b.applied)+n)}
	for _, p := range b.applied {
		cut.parts = append(cut.parts, p.Part)
	}
	if cut.parts = append(cut.parts, b.parts[:n]...); len(cut.parts) > 0 {
		cut.reader = b.spool.reader(cut.parts[0].start, cut.end)
	}
	return cut
}

// Newest is the greatest transaction id in a cut that is not empty.
func (c *Cut) Newest() uint32 {
	xid := c.parts[0].XID
	for _, p := range c.parts {
		xid = newer(xid, p.XID)
	}
	return xid
}

// newer allows for ids that wrap around.
func newer(a, b uint32) uint32 {
	if int32(a-b) > 0 {
		return a
	}
	return b
}

// Bytes is the cut's size.
func (c *Cut) Bytes() int64 {
	if len(c.parts) == 0 {
		return 0
	}
	return c.end - c.parts[0].start
}

// Remove takes off a cut that has been applied, and keeps it for a time.
func (b *Bucket) Remove(cut Cut, keep time.Duration) {
	now := time.Now()
	for _, p := range cut.parts {
		b.applied = append(b.applied, appliedPart{p, now})
	}
	if b.parts, b.compacted = b.parts[len(cut.parts):], 0; len(b.parts) == 0 {
		b.parts = nil
	}
	b.Forget(keep)
}

// Forget frees the applied changes that have been kept for a time, or that no longer fit.
func (b *Bucket) Forget(keep time.Duration) {
	space, end := b.spool.space, b.place(0)
	if space.memory.Load() > space.budget/2 {
		keep = 0
	}
	since, n := time.Now().Add(-keep), 0
	for ; n < len(b.applied) && (!b.applied[n].at.After(since) || end-b.applied[n].start > space.BatchBytes()/4); n++ {
		b.forgotten = b.applied[n].last + 1
	}
	if b.applied = b.applied[n:]; len(b.applied) > 0 {
		end = b.applied[0].start
	} else {
		b.applied = nil
	}
	b.spool.discard(end)
}

// Close frees everything. A cut that is being applied may then fail.
func (b *Bucket) Close() {
	b.spool.discard(b.spool.end)
	b.parts, b.applied = nil, nil
}
