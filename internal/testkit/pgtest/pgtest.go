// Package pgtest gives tests a real PostgreSQL. PG_BIN picks the version; a missing server fails the test.
package pgtest

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
)

var (
	shared    = sync.OnceValues(func() (*scratch.Server, error) { return scratch.Start(scratch.Options{Plain: Plain}) })
	databases atomic.Int64
)

// Plain gives a whole test binary servers without TLS or passwords. Set it before the first test.
var Plain bool

// As in production, URLs leave the password to a variable, which every client and child process reads.
func init() { _ = os.Setenv("PGPASSWORD", scratch.DefaultPassword) }

// DB is one test's database.
type DB struct {
	Server *scratch.Server
	Name   string
	// URL connects as the superuser, by TLS and SCRAM.
	URL string
}

// New creates an empty database on the server that the test binary shares. Roles and the names of
// replication slots are shared too. The database's slots are dropped when the test ends.
func New(tb testing.TB) *DB {
	tb.Helper()
	server, err := shared()
	require.NoError(tb, err)
	db := create(tb, server)
	tb.Cleanup(func() {
		admin(server).Exec(tb, fmt.Sprintf(
			"SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = '%s' AND NOT active", db.Name))
	})
	return db
}

// Own creates an empty database on a server of the test's own, which it may stop and restart.
func Own(tb testing.TB, options scratch.Options) *DB {
	tb.Helper()
	options.Plain = options.Plain || Plain
	server, err := scratch.Start(options)
	require.NoError(tb, err)
	tb.Cleanup(server.Close)
	return create(tb, server)
}

func admin(server *scratch.Server) *DB { return &DB{server, "postgres", server.URL("postgres")} }

func create(tb testing.TB, server *scratch.Server) *DB {
	tb.Helper()
	name := fmt.Sprintf("test%d", databases.Add(1))
	admin(server).Exec(tb, "CREATE DATABASE "+name)
	return &DB{server, name, strings.Replace(server.URL(name), ":"+scratch.DefaultPassword+"@", "@", 1)}
}

// ServiceURL connects as the proxy does in production: with a role that replicates and reads, and is no superuser.
func (db *DB) ServiceURL() string { return scratch.AsService(db.URL) }

// Connect opens a superuser's connection that closes with the test.
func (db *DB) Connect(tb testing.TB) *pgx.Conn {
	tb.Helper()
	return Connect(tb, db.URL)
}

// Exec runs each script, which may hold several statements, on one new connection.
func (db *DB) Exec(tb testing.TB, scripts ...string) {
	tb.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, db.URL)
	require.NoError(tb, err)
	defer conn.Close(ctx)
	for _, script := range scripts {
		_, err := conn.Exec(ctx, script)
		require.NoError(tb, err, script)
	}
}

// Connect opens a connection that closes with the test.
func Connect(tb testing.TB, url string) *pgx.Conn {
	tb.Helper()
	conn, err := pgx.Connect(context.Background(), url)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// Value returns the one value that a query gives.
func Value[T any](tb testing.TB, conn *pgx.Conn, sql string, args ...any) T {
	tb.Helper()
	var value T
	require.NoError(tb, conn.QueryRow(context.Background(), sql, args...).Scan(&value), sql)
	return value
}
