// Package e2e runs the real binary over a real PostgreSQL, and compares their replies.
package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/pgtest"
)

// Proxy is a running accelproxy serve.
type Proxy struct {
	*Process
	DB *pgtest.DB
	// Address and URL are for clients; URL logs in as DB.URL does. Console is a base URL.
	Address, URL, Console string
	Data                  string

	// Program is what Restart runs, if not Binary.
	Program string

	flags []string
}

// Serve accelerates every table of db, and waits until none is loading. flags can override any flag but --tables.
func Serve(tb testing.TB, db *pgtest.DB, flags ...string) *Proxy {
	tb.Helper()
	p := Start(tb, db, append([]string{"--tables", "*.*"}, flags...)...)
	p.WaitLoaded(tb)
	return p
}

// Service prepares a database as a DBA does, and returns the service role's URL.
func Service(tb testing.TB, db *pgtest.DB) string {
	tb.Helper()
	require.NoError(tb, db.Server.Prepare(Binary(tb), db.URL))
	return db.ServiceURL()
}

// Start names no tables, and waits only until the proxy listens. The proxy runs as the service role unless flags
// name a --source, and offers clients TLS unless they name a --config.
func Start(tb testing.TB, db *pgtest.DB, flags ...string) *Proxy {
	tb.Helper()
	p := &Proxy{DB: db, Data: tb.TempDir(), flags: flags}
	names := func(flag string) bool {
		return slices.ContainsFunc(flags, func(arg string) bool { return arg == flag || strings.HasPrefix(arg, flag+"=") })
	}
	if !names("--source") {
		Service(tb, db)
	}
	if !names("--config") {
		offered, err := scratch.ProxyTLS(tb.TempDir())
		require.NoError(tb, err)
		p.flags = append(offered, flags...)
	}
	p.Restart(tb)
	return p
}

// Restart stops the proxy if it runs, and starts it on the same data folder and new ports.
func (p *Proxy) Restart(tb testing.TB) {
	tb.Helper()
	if p.Process != nil {
		p.Stop()
	}
	p.Process = launch(tb, cmp.Or(p.Program, Binary(tb)), append([]string{"serve", "--source", p.DB.ServiceURL(), "--data", p.Data, "--log-format", "json",
		"--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"}, p.flags...))
	p.Await(tb, "it listens", func() bool {
		for line := range strings.Lines(p.Log()) {
			var entry struct{ Msg, Listen, Console string }
			if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "serving" {
				p.Address, p.Console = entry.Listen, entry.Console
				return true
			}
		}
		return false
	})
	address, err := url.Parse(p.DB.URL)
	require.NoError(tb, err)
	address.Host = p.Address
	p.URL = address.String()
}

// WaitFor polls a query at the proxy until it gives true.
func (p *Proxy) WaitFor(tb testing.TB, condition string) {
	tb.Helper()
	conn := pgtest.Connect(tb, p.URL)
	defer conn.Close(context.Background())
	p.Await(tb, condition, func() (holds bool) {
		return conn.QueryRow(tb.Context(), condition).Scan(&holds) == nil && holds
	})
}

// WaitLoaded waits until there are tables, and none is loading.
func (p *Proxy) WaitLoaded(tb testing.TB) {
	tb.Helper()
	p.WaitFor(tb, "SELECT bool_and(state <> 'loading') FROM accel.tables")
}

// WaitLong waits until some tables are ready, without a test's limit: a benchmark's are large.
func (p *Proxy) WaitLong(tb testing.TB, tables int) {
	tb.Helper()
	p.WaitFor(tb, "SELECT count(*) > 0 FROM accel.tables")
	conn := pgtest.Connect(tb, p.URL)
	for pgtest.Value[int](tb, conn, "SELECT count(*) FROM accel.tables WHERE state = 'ready'") < tables {
		time.Sleep(time.Second / 4)
	}
}

// Pair is one session at the proxy and one on the source.
type Pair struct{ Proxy, Source *pgx.Conn }

// Pair opens sessions that skip the benefit test, so that small tables are accelerated too.
func (p *Proxy) Pair(tb testing.TB) Pair {
	tb.Helper()
	pair := Pair{pgtest.Connect(tb, p.URL), p.DB.Connect(tb)}
	pair.Both(tb, "SET accel.min_cost = 0")
	return pair
}

// Both runs a statement, such as a SET, in both sessions.
func (p Pair) Both(tb testing.TB, sql string) {
	tb.Helper()
	for _, conn := range []*pgx.Conn{p.Proxy, p.Source} {
		_, err := conn.Exec(tb.Context(), sql)
		require.NoError(tb, err, sql)
	}
}

// Same requires equal replies in text and in binary: columns, rows in order, tag and error. It returns the
// route, which is "accelerator" only if both runs took it.
func (p Pair) Same(tb testing.TB, sql string, params ...string) (route string) {
	tb.Helper()
	for format := range int16(2) {
		require.Equal(tb, Ask(tb, p.Source, format, sql, params...), Ask(tb, p.Proxy, format, sql, params...), "format %d: %s", format, sql)
		if route == "" || route == "accelerator" {
			route = Route(tb, p.Proxy)
		}
	}
	return route
}

// Accelerated is Same, and requires that the accelerator answered.
func (p Pair) Accelerated(tb testing.TB, sql string, params ...string) {
	tb.Helper()
	require.Equal(tb, "accelerator", p.Same(tb, sql, params...), sql)
}

// Route is where a session's latest query ran.
func Route(tb testing.TB, conn *pgx.Conn) string {
	tb.Helper()
	return pgtest.Value[string](tb, conn, "SHOW accel.last_route", pgx.QueryExecModeSimpleProtocol)
}

// Reply is all that a client sees of one execution. A nil value is NULL.
type Reply struct {
	Fields []pgconn.FieldDescription
	Rows   [][]*string
	Tag    string
	// Error is the SQLSTATE and the message. The rows before an error depend on the plan, and are left out.
	Error string
}

// Ask runs a query with parameters in text, and its result in the given format.
func Ask(tb testing.TB, conn *pgx.Conn, format int16, sql string, params ...string) (reply Reply) {
	tb.Helper()
	var values [][]byte
	for _, param := range params {
		values = append(values, []byte(param))
	}
	reader := conn.PgConn().ExecParams(tb.Context(), sql, values, nil, nil, []int16{format})
	reply.Fields = append(reply.Fields, reader.FieldDescriptions()...)
	for reader.NextRow() {
		row := make([]*string, len(reader.Values()))
		for i, value := range reader.Values() {
			if value != nil {
				row[i] = new(string(value))
			}
		}
		reply.Rows = append(reply.Rows, row)
	}
	tag, err := reader.Close()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return Reply{Error: refusal.Code + ": " + refusal.Message}
	}
	require.NoError(tb, err, sql)
	reply.Tag = tag.String()
	return reply
}
