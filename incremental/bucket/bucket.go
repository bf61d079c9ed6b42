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
type Part struct {
	changelog.Transaction
	// Offset is where in the log the transaction can be read again.
	Offset int64

	relation *changelog.Relation
	start    int64
}

// Bucket is not safe for concurrent use, but a Cut can be applied while the Bucket takes more.
type Bucket struct {
	spool spool
	parts []Part
}

// New makes an empty bucket.
func New(space *Space) *Bucket { return &Bucket{spool: spool{space: space}} }

// Add appends a change. A Truncate needs no relation.
func (b *Bucket) Add(tx changelog.Transaction, offset int64, relation *changelog.Relation, message []byte) error {
	if n := len(b.parts); n == 0 || b.parts[n-1].Commit != tx.Commit || b.parts[n-1].relation != relation {
		b.parts = append(b.parts, Part{tx, offset, relation, b.spool.end})
	}
	return b.spool.append(message)
}

// Oldest returns the first part, if there is one.
func (b *Bucket) Oldest() (Part, bool) {
	if len(b.parts) == 0 {
		return Part{}, false
	}
	return b.parts[0], true
}

// BytesBefore is the size of the transactions that commit before a position.
func (b *Bucket) BytesBefore(position uint64) int64 {
	return b.place(sort.Search(len(b.parts), func(i int) bool { return b.parts[i].Commit >= position })) - b.place(0)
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
	n := 0
	for n < len(b.parts) && b.parts[n].Commit < position && visible(b.parts[n].XID) {
		n++
	}
	cut := Cut{parts: b.parts[:n:n], end: b.place(n), Left: math.MaxUint64}
	if n < len(b.parts) {
		cut.Left = b.parts[n].Commit
	}
	cut.Exact = !slices.ContainsFunc(b.parts[n:], func(p Part) bool { return p.Commit < position && visible(p.XID) })
	if n > 0 {
		cut.Next, cut.reader = b.parts[n-1].Commit+1, b.spool.reader()
	}
	return cut
}

// Remove drops a cut that has been applied.
func (b *Bucket) Remove(cut Cut) {
	if b.parts = b.parts[len(cut.parts):]; len(b.parts) == 0 {
		b.parts = nil
	}
	b.spool.discard(cut.end)
}

// Close frees everything. A cut that is being applied may then fail.
func (b *Bucket) Close() {
	b.spool.discard(b.spool.end)
	b.parts = nil
}
