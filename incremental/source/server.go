// Package source holds all that replication asks of PostgreSQL over ordinary connections: the catalog, the
// publication and its guard, snapshots, and the set-up that these need.
package source

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const connectTimeout = 10 * time.Second

// sessionSettings fix how values are printed, and undo any role's or database's setting that would break a
// long copy. Our own commits never wait for a standby.
var sessionSettings = map[string]string{
	"client_encoding": "UTF8", "DateStyle": "ISO, MDY", "IntervalStyle": "postgres", "TimeZone": "UTC",
	"bytea_output": "hex", "extra_float_digits": "3", "standard_conforming_strings": "on",
	"search_path": "pg_catalog, pg_temp", "row_security": "off", "jit": "off", "synchronous_commit": "local",
	"statement_timeout": "0", "idle_in_transaction_session_timeout": "0", "idle_session_timeout": "0",
	"lock_timeout": "2s", "default_transaction_isolation": "read committed", "default_transaction_read_only": "off",
}

// Server is how to reach the source.
type Server struct {
	// Name is the publication's name, and our application_name.
	Name   string
	config *pgxpool.Config
}

// NewServer parses a URL. It does not connect.
func NewServer(url, name string) (*Server, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("source URL: %w", err)
	}
	conn := config.ConnConfig
	for setting := range conn.RuntimeParams {
		for ours := range sessionSettings {
			if strings.EqualFold(setting, ours) {
				delete(conn.RuntimeParams, setting)
			}
		}
	}
	maps.Copy(conn.RuntimeParams, sessionSettings)
	conn.RuntimeParams["application_name"] = name
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	config.MaxConnIdleTime = time.Minute
	config.AfterConnect = prepareSession
	return &Server{name, config}, nil
}

// prepareSession has our catalog queries planned once, and with indexes even while the catalogs are still small.
func prepareSession(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SELECT set_config('plan_cache_mode', 'force_generic_plan', false),
		set_config('enable_seqscan', 'off', false),
		set_config('max_parallel_workers_per_gather', '0', false),
		(SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'transaction_timeout')`)
	return err
}

// DB is two small pools of connections. What queries and the stream wait for goes through quick, so that it never
// queues behind loads.
type DB struct {
	*Server
	pool, quick *pgxpool.Pool
}

// Open leaves room for some copies. It does not connect.
func (s *Server) Open(copies int) (*DB, error) {
	pool, err := s.newPool(2 + copies)
	if err != nil {
		return nil, err
	}
	quick, err := s.newPool(3)
	if err != nil {
		pool.Close()
		return nil, err
	}
	return &DB{s, pool, quick}, nil
}

func (s *Server) newPool(size int) (*pgxpool.Pool, error) {
	config := s.config.Copy()
	config.MaxConns = int32(size)
	return pgxpool.NewWithConfig(context.Background(), config)
}

// Close ends the connections.
func (db *DB) Close() {
	db.pool.Close()
	db.quick.Close()
}
