package clients

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

const dbtSales = `CREATE TABLE sales (id int PRIMARY KEY, region text NOT NULL, amount numeric(10, 2), day date);
	INSERT INTO sales SELECT i, 'r' || i %% 7, i %% 9973 * 0.37, date '2024-01-01' + i %% 90 FROM generate_series(1, %d) i; ANALYZE sales`

// dbt runs a command on the project in testdata, whose models go into a schema.
func dbt(tb testing.TB, url, schema string, command ...string) string {
	tb.Helper()
	config, err := pgconn.ParseConfig(url)
	require.NoError(tb, err)
	scratch := tb.TempDir()
	cmd := exec.Command(installed+"/dbt/bin/dbt", append(command, "--project-dir", "testdata/dbt", "--profiles-dir", "testdata/dbt",
		"--target-path", scratch, "--log-path", scratch)...)
	cmd.Env = append(os.Environ(), "DO_NOT_TRACK=1", "DBT_HOST="+config.Host, fmt.Sprint("DBT_PORT=", config.Port), "DBT_USER="+config.User,
		"DBT_PASSWORD="+config.Password, "DBT_DATABASE="+config.Database, "DBT_SCHEMA="+schema)
	out, err := cmd.CombinedOutput()
	require.NoError(tb, err, string(out))
	return string(out)
}

func TestDbt(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, fmt.Sprintf(dbtSales, 5000), "ALTER DATABASE "+db.Name+" SET accel.min_cost = 0")
	proxy := e2e.Serve(t, db)
	require.Contains(t, dbt(t, proxy.URL, "marts", "build"), "PASS=5")
	db.Exec(t, "INSERT INTO sales VALUES (0, 'r0', 5, '2024-03-30'), (-1, 'new', 7, '2024-04-01')")
	require.Contains(t, dbt(t, proxy.URL, "marts", "build"), "PASS=5")

	pair := proxy.Pair(t)
	for model, query := range map[string]string{
		"by_region": "SELECT region, count(*), avg(amount) FROM sales WHERE amount > 0 GROUP BY 1",
		"by_day":    "SELECT day, count(DISTINCT region), sum(amount) FROM sales GROUP BY 1",
	} {
		require.Equal(t, e2e.Ask(t, pair.Source, 0, query+" ORDER BY 1").Rows, e2e.Ask(t, pair.Source, 0, "TABLE marts."+model+" ORDER BY 1").Rows)
	}
	// Two builds of each model, and two tests of the source.
	require.Equal(t, 6, pgtest.Value[int](t, pair.Proxy, `SELECT sum(accelerator_calls)::int FROM accel.queries WHERE query LIKE '%"public"."sales"%'`))
}

// BenchmarkDbt gives the time that dbt reports for its models, which leaves out its own start.
func BenchmarkDbt(b *testing.B) {
	db := pgtest.New(b)
	db.Exec(b, fmt.Sprintf(dbtSales, 5_000_000), "VACUUM sales")
	proxy := e2e.Start(b, db, "--tables", "public.sales")
	proxy.WaitLong(b, 1)
	for side, url := range map[string]string{"source": db.URL, "proxy": proxy.URL} {
		var took time.Duration
		for _, found := range regexp.MustCompile(` in ([\d.]+s)\]`).FindAllStringSubmatch(dbt(b, url, side, "run"), -1) {
			model, err := time.ParseDuration(found[1])
			require.NoError(b, err)
			took += model
		}
		b.ReportMetric(took.Seconds(), side+"-s")
	}
}
