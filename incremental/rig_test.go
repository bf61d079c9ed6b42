package incremental_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/accelerator/duck"
	"accelproxy/accelerator/store"
	"accelproxy/incremental"
	"accelproxy/incremental/source"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
	"accelproxy/internal/testkit/pgtest"
)

const patience = 20 * time.Second

// rig is a source, and a Keeper that copies it.
type rig struct {
	testing.TB
	db     *pgtest.DB
	config incremental.Config
	conn   *pgx.Conn
	wrap   func(table.Store) table.Store

	duck   *duck.DB
	store  *store.Store
	keeper *incremental.Keeper
}

func newRig(t testing.TB, db *pgtest.DB, setup ...string) *rig {
	r := &rig{TB: t, db: db, conn: db.Connect(t), wrap: func(s table.Store) table.Store { return s }}
	r.config = incremental.Config{Source: db.ServiceURL(), DataDir: t.TempDir(), Tables: []string{"*.*"}}
	server, err := source.NewServer(r.config.Source, incremental.DefaultName)
	require.NoError(t, err)
	r.exec(server.GuardScript(false))
	r.exec(setup...)
	t.Cleanup(r.stop)
	return r
}

func (r *rig) file() string { return filepath.Join(r.config.DataDir, "copy.duckdb") }

func (r *rig) start() *rig {
	var err error
	r.duck, err = duck.Open(duck.Options{Path: r.file(), Settings: map[string]string{"immediate_transaction_mode": "true"}})
	require.NoError(r, err)
	r.store, err = store.New(r.duck)
	require.NoError(r, err)
	r.keeper, err = incremental.Open(r.Context(), r.config, r.wrap(r.store), incremental.Cluster{}, slog.New(slog.NewTextHandler(r.Output(), nil)))
	require.NoError(r, err)
	return r
}

// stop saves nothing, so it is as abrupt as a kill.
func (r *rig) stop() {
	if r.keeper != nil {
		r.keeper.Close()
		r.store.Close()
		r.duck.Close()
		r.keeper = nil
	}
}

func (r *rig) exec(scripts ...string) {
	r.Helper()
	for _, sql := range scripts {
		_, err := r.conn.Exec(r.Context(), sql)
		require.NoError(r, err, sql)
	}
}

// probe asks what the proxy asks on the client's backend.
func (r *rig) probe(tables ...string) replica.PinRequest {
	r.Helper()
	request := replica.PinRequest{Wait: patience}
	for _, name := range tables {
		var want replica.Want
		require.NoError(r, r.conn.QueryRow(r.Context(), `SELECT c.oid, `+replica.FingerprintSQL+`,
			(pg_current_wal_insert_lsn() - '0/0')::int8 FROM pg_class c WHERE c.oid = $1::text::regclass`, name).
			Scan(&want.OID, &want.Fingerprint, &request.Fence))
		request.Tables = append(request.Tables, want)
	}
	return request
}

// view is a pinned snapshot.
type view struct {
	replica.Pinned
	conn  *duck.Conn
	close func()
}

func (r *rig) pin(request replica.PinRequest) (*view, error) {
	conn, err := r.duck.Connect()
	require.NoError(r, err)
	pinned, release, err := r.keeper.Pin(r.Context(), request, func() error {
		_, err := conn.Exec(context.Background(), "BEGIN")
		return err
	})
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &view{pinned, conn, func() { conn.Close(); release() }}, nil
}

// refusal is why a read of the table is refused after a short wait; "" if it is not.
func (r *rig) refusal(table string) replica.Cause {
	request := r.probe(table)
	request.Wait = 300 * time.Millisecond
	v, err := r.pin(request)
	if err == nil {
		v.close()
		return ""
	}
	refusal, ok := errors.AsType[*replica.Refusal](err)
	require.True(r, ok, err)
	return refusal.Cause
}

// same waits until the tables are accelerated, and requires the first answer to be PostgreSQL's.
func (r *rig) same(tables ...string) replica.Table {
	r.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		first, err := r.try(tables...)
		if err == nil {
			return first
		}
		if _, ok := errors.AsType[*replica.Refusal](err); !ok || time.Now().After(deadline) {
			r.Fatalf("%v\n%+v", err, r.status())
		}
	}
}

// fresh is same without the wait.
func (r *rig) fresh(tables ...string) replica.Table {
	r.Helper()
	first, err := r.try(tables...)
	require.NoError(r, err)
	return first
}

func (r *rig) try(tables ...string) (replica.Table, error) {
	r.Helper()
	request := r.probe(tables...)
	v, err := r.pin(request)
	if err != nil {
		return replica.Table{}, err
	}
	defer v.close()
	for i, name := range tables {
		r.compare(r.conn, v, name, request.Tables[i].OID)
	}
	return v.Tables[request.Tables[0].OID], nil
}

// forms print a value alike in PostgreSQL and in DuckDB, without the code under test.
var forms = map[replica.Kind][2]string{
	replica.Boolean: {"@::text", "@::VARCHAR"},
	replica.Decimal: {"regexp_replace(@::text, '^(-?)0', '\\1')", "regexp_replace(@::VARCHAR, '^(-?)0', '\\1')"},
	replica.Date: {"CASE WHEN isfinite(@) THEN (@ - date '1970-01-01')::text ELSE @::text END",
		"CASE WHEN isfinite(@) THEN (@ - DATE '1970-01-01')::VARCHAR ELSE @::VARCHAR END"},
	replica.Time: {"(extract(epoch FROM @) * 1e6)::int8::text", "epoch_us(@)::VARCHAR"},
	replica.Timestamp: {"CASE WHEN isfinite(@) THEN (extract(epoch FROM @) * 1e6)::int8::text ELSE @::text END",
		"CASE WHEN isfinite(@) THEN epoch_us(@)::VARCHAR ELSE @::VARCHAR END"},
	replica.Interval: {
		"(extract(year FROM @) * 12 + extract(month FROM @)) || ' ' || extract(day FROM @) || ' ' || extract(hour FROM @) || ' ' || extract(minute FROM @) || ' ' || extract(microsecond FROM @)",
		"(year(@) * 12 + month(@)) || ' ' || day(@) || ' ' || hour(@) || ' ' || minute(@) || ' ' || microsecond(@)"},
}

// compare requires the view to hold what a connection sees of a table, in every fit column.
func (r *rig) compare(conn *pgx.Conn, v *view, name string, oid uint32) {
	r.Helper()
	held := v.Tables[oid]
	theirs, ours, floats := []string{"''"}, []string{"''"}, []int{0}
	for _, number := range slices.Sorted(maps.Keys(held.Columns)) {
		var column string
		var base uint32
		var modifier int32
		require.NoError(r, conn.QueryRow(r.Context(), `SELECT quote_ident(attname), coalesce(nullif(typbasetype, 0), t.oid), greatest(atttypmod, typtypmod)
			FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = $1 AND attnum = $2`, oid, number).Scan(&column, &base, &modifier))
		if held.Columns[number].Unfit {
			continue
		}
		kind := replica.StorageOf(base, modifier).Kind
		form, ok := forms[kind]
		if base == 1042 && modifier >= 0 {
			form = [2]string{"@::text", "@"}
		} else if !ok {
			form = [2]string{"CASE WHEN num_nulls(@) = 0 THEN format('%s', @) END", "@::VARCHAR"}
		}
		theirs = append(theirs, "coalesce("+strings.ReplaceAll(form[0], "@", column)+", '<null>')")
		ours = append(ours, "coalesce("+strings.ReplaceAll(form[1], "@", replica.ColumnName(number))+", '<null>')")
		floats = append(floats, map[replica.Kind]int{replica.Float: 32, replica.Double: 64}[kind])
	}
	var want [][]string
	require.NoError(r, conn.QueryRow(r.Context(), fmt.Sprintf("SELECT array_agg(ARRAY[%s]) FROM ONLY %s", strings.Join(theirs, ", "), name),
		pgx.QueryExecModeExec).Scan(&want))
	got, err := v.conn.Strings(r.Context(), "SELECT "+strings.Join(ours, ", ")+" FROM "+held.Name)
	require.NoError(r, err)
	if a, b := lines(want, floats), lines(got, floats); !slices.Equal(a, b) {
		same := 0
		for same < min(len(a), len(b)) && a[same] == b[same] {
			same++
		}
		r.Fatalf("%s has %d rows and its copy %d; they first differ at\n%.600q\n%.600q", name, len(a), len(b), a[same:min(same+1, len(a))], b[same:min(same+1, len(b))])
	}
	require.EqualValues(r, len(want), held.Rows)
}

func lines(rows [][]string, floats []int) []string {
	joined := make([]string, len(rows))
	for i, row := range rows {
		for j, bits := range floats {
			if f, err := strconv.ParseFloat(row[j], bits); bits > 0 && err == nil {
				row[j] = fmt.Sprint(f)
			}
		}
		joined[i] = strings.Join(row, "|")
	}
	slices.Sort(joined)
	return joined
}

func (r *rig) status() replica.Status {
	status, err := r.keeper.Status(r.Context())
	require.NoError(r, err)
	return status
}

func (r *rig) table(name string) replica.TableStatus {
	for _, t := range r.status().Tables {
		if t.Name == name {
			return t
		}
	}
	return replica.TableStatus{}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			assert.FailNow(r, "never happened: "+what)
		}
	}
}

func (r *rig) problem(part string) {
	r.Helper()
	r.eventually("a problem that says "+part, func() bool { return strings.Contains(r.status().Problem, part) })
}

func (r *rig) holds(condition string) bool { return pgtest.Value[bool](r, r.conn, "SELECT "+condition) }

func (r *rig) control(action replica.Action, patterns ...string) []string {
	touched, err := r.keeper.Control(r.Context(), replica.Command{Action: action, Patterns: patterns})
	require.NoError(r, err)
	return touched
}
