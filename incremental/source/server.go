// Package source holds all that replication asks of PostgreSQL over ordinary connections: the catalog, the
// publication and its guard, snapshots, and the set-up that these need.
package source

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

const connectTimeout = 10 * time.Second

// Server is how to reach the source.
type Server struct {
	// Name is the publication's name, and our application_name.
	Name   string
	config *pgxpool.Config
	// refused is set once a managed service has not let its administrator install the guard.
	refused atomic.Bool
}

// NewServer parses a URL. It does not connect.
func NewServer(url, name string) (*Server, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("source URL: %w", err)
	}
	conn := config.ConnConfig
	isolate(&conn.Config)
	followPrimary(&conn.Config)
	conn.RuntimeParams["application_name"] = name
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	config.MaxConnIdleTime = time.Minute
	return &Server{Name: name, config: config}, nil
}

// DB is two small pools of connections. What queries and the stream wait for goes through quick, so that it never
// queues behind loads.
type DB struct {
	*Server
	pool, quick *pgxpool.Pool
}

// Open leaves room for some copies. With any, it keeps the connections that replication cannot do without, since a
// busy source may have none to give later. It does not wait for them.
func (s *Server) Open(copies int) (*DB, error) {
	const ordinary, quickOnes = 2, 3
	keep := int32(min(copies, 1))
	pool, err := s.newPool(keep*ordinary, ordinary+int32(copies))
	if err != nil {
		return nil, err
	}
	quick, err := s.newPool(keep*quickOnes, quickOnes)
	if err != nil {
		pool.Close()
		return nil, err
	}
	return &DB{s, pool, quick}, nil
}

func (s *Server) newPool(least, most int32) (*pgxpool.Pool, error) {
	const forever = 100 * 365 * 24 * time.Hour
	config := s.config.Copy()
	config.MinConns, config.MaxConns, config.MaxConnLifetime, config.HealthCheckPeriod = least, most, forever, 5*time.Second
	return pgxpool.NewWithConfig(context.Background(), config)
}

// Close ends the connections.
func (db *DB) Close() {
	db.pool.Close()
	db.quick.Close()
}
