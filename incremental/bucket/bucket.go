// Package bucket collects one table's changes in commit order, spilling them to disk, and applies them to the
// store as a few large deletes and inserts.
package bucket

import (
	"math"
	"slices"
	"sort"

	"accelproxy/incremental/changelog"
)

// Part is a transaction's changes to the table. A schema change inside the transaction starts another part.
// After Compact, a part may hold later transactions too.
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
	// compacted counts the parts that Compact last left.
	compacted int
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
			merged[last].last = p.last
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
func (b *Bucket) Full(position uint64) bool {
	n := sort.Search(len(b.parts), func(i int) bool { return b.parts[i].Commit >= position })
	return b.place(n)-b.place(0) >= b.spool.space.batchBytes()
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

// Remove drops a cut that has been applied.
func (b *Bucket) Remove(cut Cut) {
	if b.parts = b.parts[len(cut.parts):]; len(b.parts) == 0 {
		b.parts = nil
	}
	b.compacted = 0
	b.spool.discard(cut.end)
}

// Close frees everything. A cut that is being applied may then fail.
func (b *Bucket) Close() {
	b.spool.discard(b.spool.end)
	b.parts = nil
}
