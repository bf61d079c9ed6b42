package store

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental/table"
	"accelproxy/internal/wire"
)

const (
	// A block is a hash table of blockRows rows, three quarters full. A slot has a row's offset in the block plus
	// one, and above it some further bits of its key's hash.
	offsetBits = 17
	blockSlots = 1 << offsetBits
	blockRows  = blockSlots / 4 * 3
	blockBytes = 4 * blockSlots
	// These bound the work for rows with many duplicates, the rest of which are left out.
	mostProbes, mostDuplicates = 512, 32
	mostRecent                 = 16 << 10
	// vacated is a slot whose row is deleted, and gone is the same among the recent rows.
	vacated, gone = blockSlots - 1, -1

	// A search with an index takes at most about hintedSearch, and more for each key and each column of a key.
	hintedSearch, hintedPerKey, hintedPerColumn = 2 * time.Millisecond, 200 * time.Microsecond, 200 * time.Microsecond
	// A table is indexed once that would have saved the time of indexing, or twice as much for each index that has
	// gone stale without paying off.
	indexPerRow      = 10 * time.Nanosecond
	leastIndexedRows = 4 * duck.RowGroup
)

// indexBytes counts the indexes of all the process's stores, which share DuckDB's memory limit too.
var indexBytes atomic.Int64

// index finds the row ids that a key may have. Without one, a search reads the key of every row that zone maps cannot
// rule out. It is only a hint, since DuckDB renumbers rows without telling: a search checks each row's key, and
// reads the whole table for any that is missing.
type index struct {
	// hashSQL is an expression over the key's columns.
	hashSQL string
	blocks  []*[blockSlots]uint32
	// recent has the newest rows, so that a key which is often updated leaves no trail in the blocks.
	recent map[uint64]int64
	unique bool
	// rows is past the last row id that it has.
	rows int64
	hits int
}

// indexing is the state of one table's index. Store.mu guards it, and only the table's one writer uses the index.
type indexing struct {
	index    *index
	building bool
	// slow is the time that an index would have saved, and due when to look at the table's size again.
	slow, due time.Duration
	stale     int
}

func hashSQL(t table.Table) string { return "hash(" + strings.Join(namesOf(keyColumns(t)), ", ") + ")" }

func tagOf(hash uint64) uint32 { return uint32(hash>>32) &^ (blockSlots - 1) }

func (ix *index) add(hash uint64, rowid int64) {
	for int64(len(ix.blocks)) <= rowid/blockRows {
		ix.blocks = append(ix.blocks, new([blockSlots]uint32))
		indexBytes.Add(blockBytes)
	}
	ix.rows = max(ix.rows, rowid+1)
	block, duplicates := ix.blocks[rowid/blockRows], 0
	for at := hash; at != hash+mostProbes && duplicates < mostDuplicates; at++ {
		switch slot := &block[at%blockSlots]; {
		case *slot == 0:
			*slot = tagOf(hash) | uint32(rowid%blockRows+1)
			return
		case *slot&^(blockSlots-1) == tagOf(hash):
			duplicates++
		}
	}
}

func (ix *index) addRecent(hash uint64, rowid int64) {
	if older, ok := ix.recent[hash]; ok && !ix.unique {
		ix.add(hash, older)
	}
	ix.recent[hash], ix.rows = rowid, max(ix.rows, rowid+1)
	if len(ix.recent) >= mostRecent {
		for hash, rowid := range ix.recent {
			if rowid != gone {
				ix.add(hash, rowid)
			}
		}
		clear(ix.recent)
	}
}

// find gives the rows that may have a key, the newest first.
func (ix *index) find(hash uint64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		if rowid, ok := ix.recent[hash]; ok && (rowid == gone || !yield(rowid) || ix.unique) {
			return
		}
		for b := range slices.Backward(ix.blocks) {
			for rowid := range ix.slots(b, hash) {
				if !yield(rowid) {
					return
				}
			}
		}
	}
}

// slots gives those of a block that may be a key's, by their row ids.
func (ix *index) slots(b int, hash uint64) iter.Seq2[int64, *uint32] {
	return func(yield func(int64, *uint32) bool) {
		for at, block := hash, ix.blocks[b]; at != hash+mostProbes && block[at%blockSlots] != 0; at++ {
			slot := &block[at%blockSlots]
			if *slot != vacated && *slot&^(blockSlots-1) == tagOf(hash) && !yield(int64(b)*blockRows+int64(*slot%blockSlots)-1, slot) {
				return
			}
		}
	}
}

// remove forgets a deleted row, so that it is not tried in place of its duplicates.
func (ix *index) remove(hash uint64, rowid int64) {
	if recent, ok := ix.recent[hash]; ok && recent == rowid {
		delete(ix.recent, hash)
		return
	}
	for candidate, slot := range ix.slots(int(rowid/blockRows), hash) {
		if candidate == rowid {
			*slot = vacated
		}
	}
}

func (ix *index) free() {
	if ix != nil {
		indexBytes.Add(-blockBytes * int64(len(ix.blocks)))
	}
}

// newRowsSQL selects what the index lacks of a table.
func (ix *index) newRowsSQL(name string) string {
	return fmt.Sprintf("SELECT %s, rowid FROM %s WHERE rowid >= %d", ix.hashSQL, name, ix.rows)
}

// eachHash streams a result of a hash and a BIGINT.
func eachHash(ctx context.Context, conn *duck.Conn, sql string, take func(hash uint64, number int64)) error {
	rows, err := conn.Select(ctx, sql)
	if err != nil {
		return err
	}
	defer rows.Close()
	for {
		chunk, err := rows.Next(ctx)
		if err != nil || chunk.Rows == 0 {
			return err
		}
		for row := range chunk.Rows {
			take(*duck.At[uint64](&chunk.Columns[0], row), *duck.At[int64](&chunk.Columns[1], row))
		}
	}
}

func (s *Store) indexOf(t table.Table) *index {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.indexes[t.Name]
	if state == nil || state.index == nil {
		return nil
	}
	if state.index.hashSQL != hashSQL(t) || indexBytes.Load() > s.indexBudget {
		state.index.free()
		state.index = nil
	}
	return state.index
}

// missed gives up an index that lacked a row.
func (s *Store) missed(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	const paidOff = 16
	if state := s.indexes[name]; state != nil && state.index != nil {
		if state.stale++; state.index.hits >= paidOff {
			state.stale = 0
		}
		state.index.free()
		state.index = nil
	}
}

func (s *Store) dropIndex(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state := s.indexes[name]; state != nil {
		state.index.free()
		delete(s.indexes, name)
	}
}

// searched notes a search without an index, and builds one in the background when that is due.
func (s *Store) searched(t table.Table, keys int, took time.Duration) {
	saving := took - hintedSearch - time.Duration(keys)*hintedPerKey - time.Duration(len(t.Key))*hintedPerColumn
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.indexes[t.Name]
	if state == nil {
		state = new(indexing)
		s.indexes[t.Name] = state
	}
	// Quick searches count against it, so that a busy moment builds none.
	if state.slow = max(state.slow+saving, 0); state.slow <= state.due || state.building || state.index != nil {
		return
	}
	state.building = true
	slow, perRow := state.slow, indexPerRow<<min(state.stale, 16)
	s.builders.Go(func() {
		ix, due := s.build(t, slow, perRow)
		s.mu.Lock()
		defer s.mu.Unlock()
		if state.building, state.due = false, due; s.indexes[t.Name] != state {
			ix.free()
		} else if ix != nil {
			state.index, state.slow = ix, 0
		}
	})
}

// build returns an index, unless it is not worth slow or fails, and the value of slow for the next try.
func (s *Store) build(t table.Table, slow, perRow time.Duration) (_ *index, due time.Duration) {
	later := slow + time.Second
	conn, err := s.db.Connect()
	if err != nil {
		return nil, later
	}
	defer conn.Close()
	rows, err := conn.Count(s.life, "SELECT coalesce(max(estimated_size), 0) FROM duckdb_tables() "+
		"WHERE database_name = current_database() AND table_name = "+wire.Quote(t.Name))
	if err != nil || rows < leastIndexedRows || indexBytes.Load()+(rows+rows/8)/blockRows*blockBytes > s.indexBudget {
		return nil, later
	}
	if due = time.Duration(rows) * perRow; slow < due {
		return nil, due
	}
	ix := &index{hashSQL: hashSQL(t), recent: map[uint64]int64{}, unique: !t.Duplicates}
	if eachHash(s.life, conn, ix.newRowsSQL(t.Name), ix.add) != nil {
		ix.free()
		return nil, later
	}
	return ix, due
}
