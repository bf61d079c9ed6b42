package bucket

import (
	"encoding/binary"
	"slices"

	"accelproxy/incremental/changelog"
	"accelproxy/incremental/table"
)

// valueBytes is about what a value costs a batch beyond its own bytes.
const valueBytes = 16

// version is a row that a batch has written.
type version struct {
	row table.Row
	// stored is the key under which the store holds the values that no change has sent.
	stored table.Row
	// twin is the last live version with the same key, plus one. Only whole-row keys have twins.
	twin int32
	dead bool
}

// batch reduces changes to the rows that leave the store, and the newest version of those that enter it.
type batch struct {
	table     table.Table
	versions  []version
	deletions []table.Deletion
	bytes     int
	values    int

	// live finds a version, plus one, by its key. It covers versions[:indexed], so that inserts alone never pay for it.
	live    map[string]int32
	indexed int
	deleted map[string]int
	key     []byte
	slab    table.Row
}

// full bounds the memory that a transaction of any size needs.
func (b *batch) full(limit int64) bool { return int64(max(b.bytes, b.values*valueBytes)) >= limit }

func (b *batch) reset() {
	clear(b.versions)
	clear(b.deletions)
	clear(b.live)
	clear(b.deleted)
	*b = batch{table: b.table, versions: b.versions[:0], deletions: b.deletions[:0], live: b.live, deleted: b.deleted}
}

func (b *batch) newRow(size int) table.Row {
	if len(b.slab) < size {
		b.slab = make(table.Row, max(size, min(b.values, 8192)))
	}
	row := b.slab[:size:size]
	b.slab, b.values = b.slab[size:], b.values+size+4
	return row
}

func (b *batch) keyOf(row table.Row) []byte {
	b.key = b.key[:0]
	for _, k := range b.table.Key {
		if row[k] == nil {
			b.key = append(b.key, 0)
		} else {
			b.key = append(binary.AppendUvarint(b.key, uint64(len(row[k])+1)), row[k]...)
		}
	}
	return b.key
}

// remove ends the row with old's key, and returns what is known of it.
func (b *batch) remove(old table.Row) version {
	if b.live == nil {
		b.live, b.deleted = map[string]int32{}, map[string]int{}
	}
	for ; b.indexed < len(b.versions); b.indexed++ {
		v := &b.versions[b.indexed]
		key := b.keyOf(v.row)
		if b.table.Duplicates {
			v.twin = b.live[string(key)]
		}
		b.live[string(key)] = int32(b.indexed + 1)
	}
	key := b.keyOf(old)
	if at := b.live[string(key)]; at > 0 {
		v := &b.versions[at-1]
		v.dead, b.live[string(key)] = true, v.twin
		return *v
	}
	if b.table.Duplicates {
		if at, ok := b.deleted[string(key)]; ok {
			b.deletions[at].Count++
			return version{}
		}
		b.deleted[string(key)] = len(b.deletions)
	}
	stored := b.newRow(len(b.table.Key))
	for i, k := range b.table.Key {
		stored[i] = old[k]
	}
	b.deletions = append(b.deletions, table.Deletion{Key: stored, Count: 1})
	return version{stored: stored}
}

func (b *batch) insert(row table.Row) { b.versions = append(b.versions, version{row: row}) }

// update takes old as nil when the key has not changed.
func (b *batch) update(old, row table.Row) {
	if old == nil {
		old = row
	}
	for _, k := range b.table.Key {
		if changelog.IsUnchanged(row[k]) {
			row[k] = old[k]
		}
	}
	before := b.remove(old)
	next := version{row: row}
	for i := range before.row {
		if changelog.IsUnchanged(row[i]) {
			row[i] = before.row[i]
		}
	}
	if slices.ContainsFunc(row, changelog.IsUnchanged) {
		next.stored = before.stored
	}
	b.versions = append(b.versions, next)
}
