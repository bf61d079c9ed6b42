package clients

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

const (
	installed = "../../.cache/clients"
	report    = "SELECT region, count(*), avg(amount) FROM sales WHERE id > $1 GROUP BY 1 ORDER BY 1"
)

func TestClients(t *testing.T) {
	require.DirExists(t, installed, "run scripts/install-clients")
	db := pgtest.New(t)
	db.Exec(t, `CREATE TABLE sales (id int PRIMARY KEY, region text NOT NULL, amount numeric(10, 2), day date);
		INSERT INTO sales SELECT i, 'r' || i % 7, i * 0.37, date '2024-01-01' + i % 90 FROM generate_series(1, 5000) i;
		ANALYZE sales`,
		"ALTER DATABASE "+db.Name+" SET accel.min_cost = 0",
		// So that the same programs run without the proxy.
		"ALTER DATABASE "+db.Name+" SET accel.last_route = 'direct'")
	proxy := e2e.Serve(t, db)

	psql := func(url string) *exec.Cmd {
		return tool(db, "psql", "-qX", "-v", "ON_ERROR_STOP=1", "-f", "testdata/psql.sql", url)
	}
	python := func(driver string) func(string) *exec.Cmd {
		return func(url string) *exec.Cmd {
			return exec.Command(installed+"/python/bin/python", "testdata/drivers.py", driver, url)
		}
	}
	for name, program := range map[string]func(url string) *exec.Cmd{
		"psql": psql, "psycopg": python("psycopg"), "asyncpg": python("asyncpg"), "SQLAlchemy": python("sqlalchemy"), "Django": python("django"),
		"node-postgres": func(url string) *exec.Cmd {
			cmd := exec.Command("node", "testdata/driver.cjs", url)
			cmd.Env = append(os.Environ(), "NODE_PATH="+installed+"/node_modules")
			return cmd
		},
		"JDBC": func(url string) *exec.Cmd {
			config, err := pgconn.ParseConfig(url)
			require.NoError(t, err)
			return exec.Command("java", "-XX:TieredStopAtLevel=1", "-cp", filepath.Join(installed, "postgresql.jar"), "testdata/Driver.java",
				fmt.Sprintf("jdbc:postgresql://%s:%d/%s?user=%s&password=%s", config.Host, config.Port, config.Database, config.User, config.Password))
		},
	} {
		t.Run(name, func(t *testing.T) { requireAccelerated(t, program(db.URL), program(proxy.URL)) })
	}
	for _, mode := range []string{"session", "transaction"} {
		t.Run("PgBouncer in "+mode+" mode", func(t *testing.T) {
			requireAccelerated(t, psql(db.URL), psql(pgbouncer(t, proxy.Address, db.Name, mode, false).url))
		})
	}
	t.Run("pg_dump", func(t *testing.T) {
		// Newer versions frame a dump with a random key.
		key := regexp.MustCompile(`(?m)^\\(un)?restrict .*`)
		dump := func(url string) string { return key.ReplaceAllString(run(t, tool(db, "pg_dump", url)), "") }
		require.Equal(t, dump(db.URL), dump(proxy.URL))
	})
	t.Run("pgx", func(t *testing.T) { testPgx(t, proxy) })
	t.Run("pg_cancel_backend", func(t *testing.T) { testCancelBackend(t, proxy) })
}

// requireAccelerated requires the same output of both, and that every route in it is the accelerator.
func requireAccelerated(t *testing.T, direct, proxied *exec.Cmd) {
	want := run(t, direct)
	require.Contains(t, want, "route=direct")
	require.Equal(t, strings.ReplaceAll(want, "route=direct", "route=accelerator"), run(t, proxied))
}

func testPgx(t *testing.T, proxy *e2e.Proxy) {
	type row struct {
		Region string
		Count  int64
		Mean   float64
	}
	collect := func(rows pgx.Rows, err error) []row {
		require.NoError(t, err)
		all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[row])
		require.NoError(t, err)
		return all
	}
	conn := pgtest.Connect(t, proxy.URL)
	want := collect(proxy.DB.Connect(t).Query(t.Context(), report, 10))
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeCacheDescribe,
		pgx.QueryExecModeDescribeExec, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol} {
		require.Equal(t, want, collect(conn.Query(t.Context(), report, mode, 10)), mode)
		require.Equal(t, "accelerator", e2e.Route(t, conn), mode)
	}
	batch := &pgx.Batch{}
	for range 3 {
		batch.Queue(report, 10)
	}
	results := conn.SendBatch(t.Context(), batch)
	for range batch.Len() {
		require.Equal(t, want, collect(results.Query()))
	}
	require.NoError(t, results.Close())
	require.Equal(t, "accelerator", e2e.Route(t, conn))
}

func testCancelBackend(t *testing.T, proxy *e2e.Proxy) {
	conn, admin := pgtest.Connect(t, proxy.URL), proxy.DB.Connect(t)
	_, err := conn.Exec(t.Context(), "SET CURRENT QUERY ACCELERATION ALL")
	require.NoError(t, err)
	pid := conn.PgConn().PID()
	const endless = "SELECT sum((a.id + b.id + c.id) % 7) FROM sales a, sales b, sales c /* app='x' */"
	running := conn.PgConn().Exec(t.Context(), endless)
	// While DuckDB works, the backend sleeps, and shows the client's SQL.
	require.Eventually(t, func() bool {
		return pgtest.Value[bool](t, admin, "SELECT coalesce(bool_or(pg_cancel_backend(pid)), false) FROM pg_stat_activity WHERE pid = $1 AND wait_event = 'PgSleep' AND starts_with(query, '/* ' || $2)", pid, endless)
	}, e2e.Patience, 10*time.Millisecond)
	require.ErrorContains(t, running.Close(), "canceling statement due to user request")
	require.Equal(t, "accelerator", e2e.Route(t, conn))
}
