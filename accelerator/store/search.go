package store

import (
	"fmt"
	"slices"
	"strings"
	"time"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental/table"
)

const (
	// mostTries is how often a search goes by the index, before it reads the table.
	mostTries = 4
	// A lone key of more than widestLone columns is quicker as a join, after all.
	widestLone = 24
)

// trial is one try of a search.
type trial struct {
	keys relation
	// join is the keys, to stand beside the table t in FROM. A lone key needs none, and is then far quicker to plan.
	// key names a row of them, and where matches it to t's.
	join, key, where string
	// hinted is set when each row of keys takes at most the row whose id is its figure. Otherwise that is a count.
	hinted bool
	// took, if set, must be told the ids of the rows that the try deletes.
	took func(rowids ...int64)
}

// from lists the relations.
func (t trial) from(name string) string { return strings.TrimSuffix(name+" t, "+t.join, ", ") }

// search is a look for each key's rows.
type search struct {
	*tx
	table table.Table
	keys  []sought
	// deletes is set when a row that has been found is gone.
	deletes bool
	// try returns the number of rows that no earlier try has found.
	try func(trial) (int64, error)
}

func (s *search) run() (found int64, err error) {
	name := s.table.Name
	indexable := s.store != nil && !s.inserted[name]
	if indexable {
		// Each hint costs the read of a vector, so with more keys than vectors they save nothing.
		if ix := s.store.indexOf(s.table); ix != nil && int64(len(s.keys)) <= ix.rows/duck.VectorSize {
			var all bool
			if found, all, err = s.byIndex(ix); err != nil || all {
				ix.hits++
				return found, err
			}
			s.store.missed(name)
			s.keys = slices.DeleteFunc(s.keys, func(key sought) bool { return key.rows == 0 })
		}
	}
	began, list := time.Now(), withCounts(s.keys)
	more, err := s.attempt(list, trial{})
	if indexable {
		s.store.searched(s.table, list.count, time.Since(began))
	}
	return found + more, err
}

func (s *search) attempt(list keyList, t trial) (int64, error) {
	return s.withKeys(s.table, list, func(keys relation) (int64, error) {
		t.keys, t.join, t.key = keys, keys.sql+" k", "k"
		if list.count == 1 && keys.parameter != nil && len(s.table.Key) <= widestLone {
			t.join, t.key = "", duck.FirstRow
		}
		if t.where = matching(s.table, t.key, list.hasNull); t.hinted {
			// The CASE keeps DuckDB from testing every row's key on the way.
			t.where = fmt.Sprintf("t.rowid = %s.%s AND CASE WHEN %s THEN true END", t.key, figure, t.where)
		}
		return s.try(t)
	})
}

// hint is a row that may have a key.
type hint struct {
	key   int
	rowid int64
}

// byIndex tries the rows that the index points to. The index takes in new rows only when it seems to lack one.
func (s *search) byIndex(ix *index) (found int64, all bool, err error) {
	hashes, err := s.hashes(ix)
	if err != nil {
		return 0, false, err
	}
	var wanted int64
	for _, key := range s.keys {
		wanted += key.rows
	}
	tried, current := map[hint]bool{}, false
	for try := 0; try < mostTries && found < wanted; try++ {
		hints, enough := s.hints(ix, hashes, tried)
		if !current && (!enough || try > 0) {
			if err := eachHash(s.ctx, s.conn, ix.newRowsSQL(s.table.Name), ix.addRecent); err != nil {
				return 0, false, err
			}
			hints, _ = s.hints(ix, hashes, tried)
			current = true
		}
		if len(hints) == 0 {
			break
		}
		more, err := s.follow(ix, hashes, hints)
		if err != nil {
			return 0, false, err
		}
		found += more
		for _, h := range hints {
			tried[h] = true
		}
	}
	if s.deletes && !s.table.Duplicates {
		for _, hash := range hashes {
			ix.addRecent(hash, gone)
		}
	}
	return found, found >= wanted, nil
}

// hashes has DuckDB hash the keys, as it does the rows.
func (s *search) hashes(ix *index) (hashes []uint64, err error) {
	_, err = s.withKeys(s.table, withCounts(s.keys), func(keys relation) (int64, error) {
		return s.conn.Repeat(s.ctx, keys.in(fmt.Sprintf("SELECT %s FROM %s", ix.hashSQL, keys.sql)), func(rows capi.DataChunk) error {
			hashes = append(hashes, duck.ColumnOf[uint64](rows, 0)...)
			return nil
		})
	})
	return hashes, err
}

// takesSome reports that a try must not take every row that has a key.
func (s *search) takesSome() bool { return s.deletes && s.table.Duplicates }

// hints lists the places to try next, and reports whether each key has as many as it needs.
func (s *search) hints(ix *index, hashes []uint64, tried map[hint]bool) (hints []hint, enough bool) {
	enough = true
	// A deleted row must tell which key it was taken for.
	taken := map[int64]bool{}
	for i, key := range s.keys {
		lacking := key.rows
		for rowid := range ix.find(hashes[i]) {
			if lacking == 0 && s.takesSome() {
				break
			}
			if h := (hint{i, rowid}); !tried[h] && !taken[rowid] {
				hints, lacking, taken[rowid] = append(hints, h), lacking-1, s.takesSome()
			}
		}
		enough = enough && lacking <= 0
	}
	return hints, enough
}

func (s *search) follow(ix *index, hashes []uint64, hints []hint) (int64, error) {
	list := keyList{len(hints), func(i int) (*sought, int64) { return &s.keys[hints[i].key], hints[i].rowid }}
	if !s.takesSome() {
		return s.attempt(list, trial{hinted: true})
	}
	owners := make(map[int64]int, len(hints))
	for _, h := range hints {
		owners[h.rowid] = h.key
	}
	took := func(rowids ...int64) {
		for _, rowid := range rowids {
			s.keys[owners[rowid]].rows--
			ix.remove(hashes[owners[rowid]], rowid)
		}
	}
	if len(hints) > 1 {
		return s.attempt(list, trial{hinted: true, took: took})
	}
	// The count tells as much, and sooner.
	found, err := s.attempt(list, trial{hinted: true})
	if found > 0 {
		took(hints[0].rowid)
	}
	return found, err
}
