package ops

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

// server is several databases behind one proxy.
type server struct {
	*testing.T
	*e2e.Proxy
}

func in(address, database string) string {
	return address + "?dbname=" + strings.ReplaceAll(url.QueryEscape(database), "+", "%20")
}

// with runs use on a pair of sessions, which are then closed, so that the database has no client.
func (s server) with(database string, use func(e2e.Pair)) {
	s.Helper()
	pair := e2e.Pair{Proxy: pgtest.Connect(s.T, in(s.URL, database)), Source: pgtest.Connect(s.T, in(s.DB.URL, database))}
	pair.Both(s.T, "SET accel.min_cost = 0")
	use(pair)
	require.NoError(s, pair.Proxy.Close(s.Context()))
	require.NoError(s, pair.Source.Close(s.Context()))
}

func (s server) accelerates(databases ...string) {
	s.Helper()
	for _, database := range databases {
		s.with(database, func(pair e2e.Pair) {
			eventually(s.T, database+" has been noticed", func() bool { return e2e.Ask(s.T, pair.Proxy, 0, "TABLE accel.status").Error == "" })
			accelerates(s.T, pair)
		})
	}
}

func (s server) run(database, sql string) {
	s.Helper()
	s.with(database, func(pair e2e.Pair) {
		_, err := pair.Proxy.Exec(s.Context(), sql)
		require.NoError(s, err)
	})
}

func TestSeveralDatabases(t *testing.T) {
	t.Parallel()
	const odd = `Odd 'one' & \ more`
	db, path := pgtest.Own(t, scratch.Options{Settings: map[string]string{"log_statement": "all"}}), filepath.Join(t.TempDir(), "accelproxy.toml")
	// These have the same OIDs for different rows.
	db.Exec(t, tables, "CREATE ROLE stranger LOGIN")
	admin := pgtest.Connect(t, in(db.URL, "postgres"))
	exec := func(conn *pgx.Conn, sql string) error { _, err := conn.Exec(t.Context(), sql); return err }
	for i, name := range []string{"billing", odd} {
		require.NoError(t, exec(admin, "CREATE DATABASE "+pgx.Identifier{name}.Sanitize()+" TEMPLATE "+db.Name))
		(&pgtest.DB{URL: in(db.URL, name)}).Exec(t, fmt.Sprintf("UPDATE a SET n = n + %d", 10*i+10))
	}
	prepare(t, db, "billing,Odd*")
	slots := func() string {
		return pgtest.Value[string](t, admin, `SELECT coalesce(string_agg(database, ',' ORDER BY database COLLATE "C"), '') FROM pg_replication_slots`)
	}

	write(t, path, "")
	s := server{t, e2e.Serve(t, db, "--config", path)}
	s.accelerates(db.Name)
	s.run(db.Name, "CALL accel.remove_tables('public.b')")
	copied := copies(db)
	s.with("billing", func(early e2e.Pair) {
		write(t, path, `databases = ["test*", "billing", "Odd*", "later*"]`)
		s.Signal(t, syscall.SIGHUP, reloaded)
		accelerates(t, early)
	})
	for _, name := range []string{db.Name, "billing", odd} {
		s.run(name, "UPDATE a SET n = 1000 + length(current_database()) WHERE id < 10")
		s.accelerates(name)
	}
	eventually(t, "each new database's two tables are copied", func() bool { return copies(db) == copied+4 })
	require.Contains(t, page(t, s.Console+"/metrics"), `accelproxy_query_duration_seconds_count{database="billing",reason="",route="accelerator"}`)

	t.Log("one switch")
	s.run("billing", "CALL accel.stop_acceleration()")
	s.with(odd, func(pair e2e.Pair) { require.Contains(t, pair.Same(t, report), "acceleration_off") })
	s.run(db.Name, "CALL accel.start_acceleration()")

	t.Log("as a template, and renamed, behind the proxy's back")
	s.run("billing", "CALL accel.remove_tables('public.b')")
	require.NoError(t, exec(admin, "CREATE DATABASE later TEMPLATE billing"))
	s.accelerates("later", "billing")
	require.NoError(t, exec(admin, "ALTER DATABASE billing RENAME TO later_billing"))
	s.accelerates("later_billing")
	s.with("later_billing", func(pair e2e.Pair) {
		require.Equal(t, 1, pgtest.Value[int](t, pair.Proxy, "SELECT count(*) FROM accel.tables"))
	})

	t.Log("dropped")
	proxied := pgtest.Connect(t, in(s.URL, "postgres"))
	require.ErrorContains(t, exec(pgtest.Connect(t, in(s.URL, "postgres")+"&user=stranger"), "DROP DATABASE later"), "must be owner")
	s.with("later", func(pair e2e.Pair) { pair.Accelerated(t, report) })
	require.NoError(t, exec(proxied, "DROP DATABASE later"))
	require.NoError(t, proxied.PgConn().ExecParams(t.Context(), "drop /* now */ database if exists later_billing WITH (FORCE)", nil, nil, nil, nil).Read().Err)
	for _, sql := range []string{"DROP DATABASE %s", "ALTER DATABASE %s RENAME TO other", "CREATE DATABASE other TEMPLATE %s"} {
		require.ErrorContains(t, exec(proxied, fmt.Sprintf(sql, db.Name)), "because --source names it")
	}
	require.NoError(t, exec(admin, "CREATE DATABASE later TEMPLATE template0"))
	(&pgtest.DB{URL: in(db.URL, "later")}).Exec(t, tables)
	prepare(t, db, "later")
	s.accelerates("later")
	s.run(db.Name, "CALL accel.release_database('later')")
	require.NoError(t, exec(admin, "DROP DATABASE later"))
	eventually(t, "the dropped databases' copies are gone", func() bool {
		files, _ := filepath.Glob(filepath.Join(s.Data, "node", "*.duckdb"))
		return len(files) == 2
	})

	t.Log("a damaged file costs only its database; a restart and an upgrade copy nothing")
	copied = copies(db)
	s.Stop()
	folders, err := filepath.Glob(filepath.Join(s.Data, "databases", "odd*"))
	require.NoError(t, err)
	choices := filepath.Join(folders[0], "tables.json")
	write(t, choices, "damaged")
	s.Restart(t)
	s.accelerates(db.Name)
	s.with(odd, func(pair e2e.Pair) { require.Contains(t, pair.Same(t, report), "tables.json") })
	require.NoError(t, os.Remove(choices))
	s.accelerates(odd)
	s.with(odd, func(old e2e.Pair) {
		s.Upgrade(t)
		accelerates(t, old)
	})
	s.accelerates(db.Name, odd)
	require.Equal(t, copied, copies(db))
	require.Equal(t, odd+","+db.Name, slots())

	t.Log("a database that leaves the list loses its slot")
	s.with(db.Name, func(pair e2e.Pair) {
		pair.Both(t, "SET accel.mode = 'eligible'; BEGIN ISOLATION LEVEL REPEATABLE READ")
		rows, err := pair.Proxy.Query(t.Context(), "SELECT x.id, y.id FROM a x, a y WHERE y.id <= 200")
		require.NoError(t, err)
		require.True(t, rows.Next())
		write(t, path, `databases = ["Odd*"]`)
		s.Signal(t, syscall.SIGHUP, reloaded)
		rows.Close()
		require.NoError(t, rows.Err())
		require.Equal(t, "SELECT 1000000", rows.CommandTag().String())
		require.Equal(t, pgtest.Value[int](t, pair.Source, "SELECT sum(n) FROM a"), pgtest.Value[int](t, pair.Proxy, "SELECT sum(n) FROM a"))
	})
	eventually(t, "one slot is left", func() bool { return slots() == odd })
	s.accelerates(odd)
	write(t, path, "")
	s.Signal(t, syscall.SIGHUP, reloaded)
	eventually(t, "the other is left", func() bool { return slots() == db.Name })
	s.with(db.Name, func(pair e2e.Pair) {
		accelerates(t, pair)
		require.Equal(t, 1, pgtest.Value[int](t, pair.Proxy, "SELECT count(*) FROM accel.tables"))
	})
}

// prepare runs doctor's one script for several databases.
func prepare(t *testing.T, db *pgtest.DB, databases string) {
	t.Helper()
	doctor := []string{"doctor", "--source", db.ServiceURL(), "--databases", databases}
	script, err := exec.Command(e2e.Binary(t), doctor...).Output()
	require.Error(t, err)
	psql := exec.Command(filepath.Join(db.Server.Bin, "psql"), "-X", "-v", "ON_ERROR_STOP=1", db.URL)
	psql.Stdin = strings.NewReader(string(script))
	printed, err := psql.CombinedOutput()
	require.NoError(t, err, string(printed))
	out, err := e2e.Run(t, doctor...)
	require.NoError(t, err, out)
}
