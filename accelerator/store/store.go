// Package store is the DuckDB side of replication: it turns PostgreSQL's values into DuckDB's, and inserts and
// deletes rows in bulk.
package store

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"accelproxy/accelerator/duck"
	"accelproxy/internal/wire"
)

// Store implements table.Store.
type Store struct {
	db   *duck.DB
	mu   sync.Mutex
	idle []*duck.Conn
	// open is shared by the open transactions.
	open  sync.RWMutex
	saves atomic.Int64

	// indexes is by the table's name. Its builders end with life.
	indexes     map[string]*indexing
	indexBudget int64
	builders    sync.WaitGroup
	life        context.Context
	stop        context.CancelFunc
}

// New prepares a database for replication.
func New(db *duck.DB) (*Store, error) {
	s := &Store{db: db, indexes: map[string]*indexing{}}
	conn, err := s.take()
	if err != nil {
		return nil, err
	}
	if _, err = conn.Exec(context.Background(), createSavedSQL+"; "+compactSavedSQL); err != nil {
		conn.Close()
		return nil, err
	}
	s.put(conn)
	limit, err := s.strings("SELECT current_setting('memory_limit')")
	if err != nil {
		return nil, err
	}
	bytes, _ := humanize.ParseBytes(limit[0][0]) // Without a budget, there are no indexes.
	s.indexBudget = int64(bytes / 8)
	s.life, s.stop = context.WithCancel(context.Background())
	return s, nil
}

// Close disconnects. Close every transaction first.
func (s *Store) Close() {
	s.stop()
	s.builders.Wait()
	for name := range s.indexes {
		s.dropIndex(name)
	}
	for _, conn := range s.idle {
		conn.Close()
	}
	s.idle = nil
}

func (s *Store) take() (*duck.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.idle) - 1; last >= 0 {
		conn := s.idle[last]
		s.idle = s.idle[:last]
		return conn, nil
	}
	return s.db.Connect()
}

func (s *Store) put(conn *duck.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, conn)
}

func (s *Store) strings(sql string) ([][]string, error) {
	conn, err := s.take()
	if err != nil {
		return nil, err
	}
	defer s.put(conn)
	return conn.Strings(context.Background(), sql)
}

// Tables implements table.Store.
func (s *Store) Tables() ([]string, error) {
	rows, err := s.strings("SELECT table_name FROM duckdb_tables() WHERE database_name = current_database() AND schema_name = 'main'")
	names := make([]string, len(rows))
	for i, row := range rows {
		names[i] = row[0]
	}
	return names, err
}

// Size implements table.Store. It counts whole blocks, and guesses 8 bytes for a value that is only in DuckDB's log.
func (s *Store) Size(name string) (int64, error) {
	rows, err := s.strings(`WITH segments AS (FROM pragma_storage_info(` + wire.Quote(name) + `))
		SELECT ((SELECT count(DISTINCT block) FROM segments, unnest(list_append(additional_block_ids, block_id)) u(block) WHERE block >= 0)
		  * (SELECT max(block_size) FROM pragma_database_size())
		  + (SELECT 8 * coalesce(sum(count), 0) FROM segments WHERE NOT persistent AND segment_type <> 'VALIDITY'))::VARCHAR`)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(rows[0][0], 10, 64)
}
