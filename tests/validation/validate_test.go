package validation

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
	"accelproxy/validate"
)

func TestDamageIsFoundNamedAndHealed(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, sales)
	p := e2e.Serve(t, db)
	dir := folder(t, "-- name: one\nSELECT sum(amount) FROM sales WHERE id % 1000 = 234 AND amount <> 1542.50;\n"+
		"-- name: numbered\nSELECT amount, row_number() OVER (ORDER BY id) FROM sales WHERE id = 1234 AND amount <> 1542.50")
	damage(t, p, map[string]func(string) string{"sales": oneCent, `"Visit.Log"`: func(table string) string {
		return "DELETE FROM " + table + " WHERE rowid = (SELECT min(rowid) FROM " + table + " WHERE c1 = 'home'); INSERT INTO " + table + " VALUES ('<b>', 2)"
	}})

	items, status := validated(t, p.URL, dir)
	assert.Equal(t, 1, status)
	assert.Equal(t, validate.ProbablyNotOK, items["public.sales"].Grade)
	assert.Equal(t, []string{"id=1234: differs in amount"}, items["public.sales"].Differences)
	assert.Equal(t, []string{"page=<b>, hits=2: only in the copy", "page=home, hits=1: 2 on the source, 1 in the copy"}, items["public.Visit.Log"].Differences)
	assert.Equal(t, validate.ProbablyNotOK, items["one"].Grade)
	assert.Equal(t, validate.ProbablyNotOK, items["numbered"].Grade)
	assert.Equal(t, "a table that it reads is being reloaded", items["one"].Action)

	p.WaitLoaded(t)
	p.Pair(t).Accelerated(t, "SELECT sum(amount) FROM sales WHERE id % 1000 = 234 AND amount <> 1542.50")
	items, status = validated(t, p.URL, dir)
	assert.Zero(t, status)
	for name, item := range items {
		assert.Equal(t, validate.OK, item.Grade, name)
		assert.Equal(t, item.Source.Hash, item.Accelerator.Hash, name)
	}
	assert.Contains(t, items["public.sales"].Reason, "price")

	p.Restart(t)
	const keys = "SELECT coalesce(string_agg(differences[1], ''), '') FROM accel.validations WHERE name = 'public.sales' HAVING count(*) = 2"
	assert.Equal(t, "id=1234: differs in amount", pgtest.Value[string](t, pgtest.Connect(t, p.URL), keys))
	db.Exec(t, "CREATE ROLE watcher LOGIN IN ROLE pg_read_all_stats; CREATE ROLE stranger LOGIN")
	assert.Empty(t, pgtest.Value[string](t, pgtest.Connect(t, as(t, p.URL, "watcher")), keys))
	assert.Zero(t, pgtest.Value[int](t, pgtest.Connect(t, as(t, p.URL, "stranger")), "SELECT count(*) FROM accel.validations"))

	first := pgtest.Value[time.Time](t, pgtest.Connect(t, p.URL), "SELECT min(at) FROM accel.validations")
	page, err := http.Get(strings.Replace(p.Login(t), "/?", "/validation?run="+strconv.FormatInt(first.UnixMilli(), 10)+"&", 1))
	require.NoError(t, err)
	defer page.Body.Close()
	html, err := io.ReadAll(page.Body)
	require.NoError(t, err)
	assert.Contains(t, string(html), "id=1234: differs in amount")
}

func TestScheduledRunHeals(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, sales)
	p := e2e.Serve(t, db, "--validate-schedule", "@every 1s", "--validate-queries", folder(t, "SELECT count(*) FROM sales"))
	damage(t, p, map[string]func(string) string{"sales": oneCent})
	p.WaitFor(t, `SELECT count(DISTINCT good.kind) = 2 FROM accel.validations bad, accel.validations good
		WHERE bad.run = 'nightly' AND bad.differences = '{"id=1234: differs in amount"}'
		AND good.at > bad.at AND good.grade = 'ok' AND good.source_rows IN (1, 3000)`)
}

func TestGradesAndGuards(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, sales, `CREATE SEQUENCE tickets; CREATE TABLE keyless AS SELECT 7 AS n;
		CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM sales RETURNING 1';
		CREATE FUNCTION sly(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN wipe(); END';
		CREATE ROLE operators; CREATE ROLE dba LOGIN IN ROLE operators; GRANT SELECT (id, region) ON sales TO dba; CREATE ROLE clerk LOGIN`)
	p := e2e.Serve(t, db, "--admin-role", "operators")

	t.Run("what a query leaves open is no difference", func(t *testing.T) {
		items, status := validated(t, p.URL, "--queries-only", folder(t, `
			-- name: unordered
			SELECT id % 100, count(*) FROM sales GROUP BY 1;
			-- name: ties
			SELECT id, rate FROM sales ORDER BY region DESC;
			-- name: spellings
			SELECT rate FROM sales ORDER BY 1;
			-- name: cut
			SELECT id % 100 AS k, count(*) FROM sales GROUP BY 1 ORDER BY 2 LIMIT 5;
			-- name: any
			SELECT id % 100 FROM sales GROUP BY 1 LIMIT 5;
			-- name: first
			SELECT DISTINCT ON (region) region, id FROM sales;
			-- name: borrowing
			SELECT sum(amount) FROM sales JOIN keyless ON id = n;
			-- name: clock
			SELECT now(), count(*) FROM sales;
			SET TIME ZONE 'Asia/Tokyo';
			-- name: zoned
			SELECT extract(hour FROM min(sold)) FROM sales;
			-- name: bulky
			SELECT region, rpad(id::text, 12000, 'x') FROM sales ORDER BY region COLLATE "en_US", id;
			-- name: floats
			SELECT sum(w) FROM (SELECT sum(weight) w FROM sales GROUP BY id % 1000) s;
			-- name: inner
			SELECT sum(k) FROM (SELECT id % 100 k FROM sales GROUP BY 1 LIMIT 5) s;`))
		assert.Zero(t, status)
		assert.Len(t, items, 12)
		for name, item := range items {
			if name != "floats" && name != "inner" || item.Grade != validate.ProbablyOK {
				assert.Equal(t, validate.OK, item.Grade, "%s: %s", name, item.Reason)
			}
		}
		assert.InDelta(t, 10, items["zoned"].Accelerator.Summary, 0)
	})

	t.Run("no file changes data", func(t *testing.T) {
		const state = "SELECT concat((SELECT count(*) FROM sales), (SELECT is_called FROM tickets), to_regclass('made'))"
		before := pgtest.Value[string](t, db.Connect(t), state)
		items, status := validated(t, p.URL, "--queries-only", folder(t, `COMMIT;
			SET default_transaction_read_only = off;
			SET TRANSACTION READ WRITE;
			DELETE FROM sales;
			WITH d AS (DELETE FROM sales RETURNING 1) SELECT count(*) FROM d;
			SELECT * INTO made FROM sales;
			SELECT nextval('tickets') FROM sales;
			SELECT wipe() FROM sales;
			SELECT sly(id) FROM sales;
			SELECT sly(1) FROM sales;
			EXPLAIN ANALYZE DELETE FROM sales;
			SELECT count(*) FROM keyless;
			SELECT count(*) FROM missing;
			SELECT count(*) FROM sales WHERE id = $1;
			SELECT 1/(id - 5) FROM sales;
			SELEC nonsense`))
		assert.Zero(t, status)
		assert.Len(t, items, 16)
		for name, item := range items {
			assert.Equal(t, validate.NotAccelerated, item.Grade, name)
			assert.NotEmpty(t, item.Reason, name)
		}
		assert.Equal(t, `syntax error at or near "SELEC", on line 16 (character 1 of the statement)`, items["reports.sql:16"].Reason)
		assert.Contains(t, items["reports.sql:12"].Reason, "table_not_accelerated")
		assert.Equal(t, before, pgtest.Value[string](t, db.Connect(t), state))
	})

	t.Run("an admin has only its own role's rights", func(t *testing.T) {
		items, status := validated(t, as(t, p.URL, "dba"), folder(t, "-- name: hidden\nSELECT sum(amount) FROM sales"))
		assert.Zero(t, status)
		assert.Equal(t, validate.OK, items["public.sales"].Grade)
		assert.Contains(t, items["public.sales"].Reason, "amount")
		assert.Contains(t, items["public.Visit.Log"].Reason, "permission denied")
		assert.Contains(t, items["hidden"].Reason, "permission denied")
	})

	t.Run("mistakes are named", func(t *testing.T) {
		for message, args := range map[string][]string{
			"--admin-role":           {"validate", "--url", as(t, p.URL, "clerk")},
			"no accelproxy answered": {"validate", "--url", db.URL},
			"holds no .sql file":     {"validate", "--url", p.URL, t.TempDir()},
			"--validate-schedule":    {"serve", "--source", db.URL, "--data", t.TempDir(), "--validate-schedule", "TZ=UTC"},
		} {
			out, err := e2e.Run(t, args...)
			assert.Error(t, err)
			assert.Contains(t, out, message)
		}
	})

	t.Run("names are text in a page", func(t *testing.T) {
		out, err := e2e.Run(t, "validate", "--url", p.URL, "--queries-only", "--format", "html", folder(t, "-- name: Revenue by <script>\nSELECT sum(id * 1e6) FROM sales"))
		require.NoError(t, err, out)
		assert.Contains(t, out, "Revenue by &lt;script&gt;")
		assert.Contains(t, out, "Validation of "+db.Name)
		assert.Contains(t, out, "4,501,500,000,000")
		assert.Contains(t, out, "Grades by day")
	})

	t.Run("a query that fails stays on the source", func(t *testing.T) {
		// The function breaks its promise, so the two sides disagree.
		db.Exec(t, "CREATE FUNCTION fickle(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN (random() * 1e9)::int; END'")
		const sql = "SELECT fickle(id) FROM sales WHERE id < 9"
		items, status := validated(t, p.URL, "--queries-only", folder(t, sql))
		assert.Equal(t, 1, status)
		assert.Contains(t, items["reports.sql:1"].Action, "allow_query")
		conn := p.Pair(t).Proxy
		e2e.Ask(t, conn, 0, sql)
		assert.Equal(t, "source: failed_validation", e2e.Route(t, conn))
	})

	// This takes sales out of the copy, so it comes late.
	t.Run("a part of a table does not pass for the whole", func(t *testing.T) {
		db.Exec(t, "ALTER TABLE sales ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON sales USING (id < 3)")
		items, _ := validated(t, as(t, p.URL, "dba"))
		assert.Equal(t, validate.NotAccelerated, items["public.sales"].Grade)
		assert.Contains(t, items["public.sales"].Reason, "BYPASSRLS")
	})

	t.Run("nothing stays pinned", func(t *testing.T) {
		p.WaitFor(t, "SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'")
	})
}

// write repeats each statement, with a counter, until the test ends.
func write(t *testing.T, db *pgtest.DB, statements ...string) {
	ctx, stop := context.WithCancel(context.Background())
	var writers sync.WaitGroup
	for _, sql := range statements {
		conn := db.Connect(t)
		writers.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				_, err := conn.Exec(context.Background(), fmt.Sprintf(sql, i))
				assert.NoError(t, err)
			}
		})
	}
	t.Cleanup(func() { stop(); writers.Wait() })
}

const raise = "UPDATE sales SET amount = amount + 1 WHERE id = %d %% 1000; SELECT pg_sleep(0.001)"

func TestBusySourceRaisesNoAlarm(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, sales)
	p := e2e.Serve(t, db)
	write(t, db, raise, raise, `TRUNCATE "Visit.Log"; INSERT INTO "Visit.Log" VALUES ('home', %d); SELECT pg_sleep(0.3)`)
	dir := folder(t, "-- name: total\nSELECT region, sum(amount) FROM sales GROUP BY 1 ORDER BY 1")
	hashes := map[string]bool{}
	for range 3 {
		items, status := validated(t, p.URL, dir)
		assert.Zero(t, status, items)
		assert.Equal(t, validate.OK, items["public.sales"].Grade, items["public.sales"].Reason)
		require.Equal(t, validate.OK, items["total"].Grade, items["total"].Reason)
		hashes[items["total"].Source.Hash] = true
	}
	assert.Len(t, hashes, 3, "the source was not busy")
}
