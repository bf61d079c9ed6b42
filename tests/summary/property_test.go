package summary

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

const historySchema = `CREATE TABLE keyed (id int PRIMARY KEY, k int, t text, day date, v int, u numeric, d numeric(9, 2), big text, at timestamptz);
	ALTER TABLE keyed ALTER big SET STORAGE EXTERNAL;
	CREATE TABLE keyless (LIKE keyed); ALTER TABLE keyless REPLICA IDENTITY FULL;
	CREATE TABLE dim (id int PRIMARY KEY, name text); INSERT INTO dim SELECT i, i % 2 FROM generate_series(0, 2) i;
	CREATE ROLE history_tenant; GRANT SELECT ON keyed, keyless, dim TO history_tenant;
	ALTER TABLE keyless ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON keyless USING (t = current_setting('app.tenant'))`

// choices gives each <symbol> its alternatives. Each <n> is a number.
var choices = map[string]string{
	"table": "keyed | keyless",
	"row": "i, nullif(i % 5, 4), nullif(i % 3, 0), date '2024-01-30' + i % 4, nullif(i % 7, <n> % 7) - 3, round(i / 7.0, <n> % 5), i / 3.0, NULL, " +
		"timestamptz '2024-03-08' + nullif(i % 41, 40) * interval '200 min'",
	"write": `INSERT INTO <table> SELECT <row> FROM generate_series(<n>, <n>) i ON CONFLICT DO NOTHING |
		INSERT INTO <table> SELECT <row> FROM generate_series(<n>, 100 * <n>) i ON CONFLICT DO NOTHING |
		UPDATE <table> SET k = <n> % 6, v = v + 1 WHERE id % 5 = <n> % 5 | UPDATE <table> SET u = round(u, <n> % 4) WHERE k = <n> % 5 |
		UPDATE <table> SET v = NULL, u = NULL, d = NULL WHERE k = <n> % 5 | UPDATE <table> SET id = -id WHERE id = <n> |
		UPDATE <table> SET big = repeat('x', 200 * <n>) WHERE id = <n> | UPDATE <table> SET t = '<n>' WHERE id < <n> |
		DELETE FROM <table> WHERE k = <n> % 6 | DELETE FROM <table> WHERE id > <n> | DELETE FROM <table> WHERE scale(u) > 2 |
		SAVEPOINT s; DELETE FROM <table>; ROLLBACK TO s | UPDATE dim SET name = <n> % 3 WHERE id = <n> % 3`,
	"alter": `TRUNCATE <table> | ALTER TABLE <table> ADD x int | ALTER TABLE <table> DROP x | ALTER TABLE <table> DROP v, ADD v int |
		ALTER TABLE <table> ALTER d TYPE numeric(12, 3) | ALTER TABLE <table> ALTER u TYPE numeric USING u + 1 |
		ALTER TABLE <table> RENAME k TO y; ALTER TABLE keyed RENAME v TO k; ALTER TABLE keyed RENAME y TO v`,
	"key":    "k | t | day | k % 2 | date_trunc('month', day) | name | t IS NULL",
	"filter": "true | k < <n> % 6 | t = '1' | t IS NULL OR k = <n> % 5 | day BETWEEN '2024-01-31' AND '2024-02-01' | name <> '0'",
	"moment": "timestamptz '2024-03-08' + <n> * interval '150 min'",
	"window": "true | true | at >= <moment> | at > <moment> AND at <= <moment> | at < <moment> OR k = 1",
	"sum":    "min(v) | max(d) | max(at) | min(d) | count(DISTINCT day) | count(*) | count(v) | count(name) | sum(v) | avg(v) | sum(u) | avg(u) | sum(d) | avg(d) | sum(u * v) | sum(length(big)) | max(t) | count(DISTINCT k)",
	"joined": "count(*) | sum(a.v * b.d) | avg(b.u) | max(b.d) | count(a.v)",
	"from":   "<table> JOIN dim ON dim.id = k | <table> LEFT JOIN dim ON dim.id >= k",
	"query": `SELECT <sum>, <sum> FROM <from> WHERE (<filter>) AND (<window>) |
		SELECT <key>, <sum>, <sum>, <sum> FROM <from> WHERE (<filter>) AND (<window>) GROUP BY 1 ORDER BY 1 |
		SELECT t, count(DISTINCT k) FROM <table> WHERE <window> GROUP BY 1 ORDER BY 1 |
		SELECT a.k, <joined>, <joined> FROM keyed a JOIN keyless b ON a.id = b.id WHERE b.t <> '<n>' GROUP BY 1 ORDER BY 1 |
		SELECT <key>, <key>, <sum> FILTER (WHERE <filter>), <sum> FROM <from> GROUP BY 1, 2 ORDER BY 1, 2`,
}

var symbol = regexp.MustCompile(`<[a-z]+>`)

func expand(random *rand.Rand, text string) string {
	return symbol.ReplaceAllStringFunc(text, func(mark string) string {
		if mark == "<n>" {
			return strconv.Itoa(random.IntN(60))
		}
		alternatives := strings.Split(choices[strings.Trim(mark, "<>")], "|")
		return expand(random, strings.TrimSpace(alternatives[random.IntN(len(alternatives))]))
	})
}

// TestRandomHistory mixes writes, DDL, kills and grouped reads, and compares each read with PostgreSQL.
// ACCELPROXY_TEST_DURATION and ACCELPROXY_TEST_SEED give a longer or another run.
func TestRandomHistory(t *testing.T) {
	duration, err := time.ParseDuration(cmp.Or(os.Getenv("ACCELPROXY_TEST_DURATION"), "4s"))
	require.NoError(t, err)
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("ACCELPROXY_TEST_SEED"), "1"), 10, 64)
	require.NoError(t, err)
	r, random := serve(t, historySchema), rand.New(rand.NewPCG(seed, 0))
	session := func() { r.pair.Both(t, "SET TimeZone = 'America/New_York'") }
	session()
	for _, table := range []string{"keyed", "keyless"} {
		r.create(table, `SELECT k, t, day, date_trunc('day', at), sum(v), sum(u), sum(d), sum(u * v), sum(length(big)), min(v), max(d), max(at), min(d)
			FROM `+table+" GROUP BY 1, 2, 3, 4")
		r.create(table+" by k", "SELECT k, sum(v), sum(u) FROM "+table+" GROUP BY 1")
	}
	r.create("joined", "SELECT a.k, b.t, sum(a.v * b.d), sum(b.u), max(b.d), count(a.v) FROM keyed a JOIN keyless b USING (id) GROUP BY 1, 2")
	// Each kind of query must have read a summary a few times.
	kinds := map[string]int{"min(": 0, "max(": 0, "DISTINCT": 0, "150 min": 0, "keyless b": 0, "tenant": 0}
	reads, summarized := 0, 0
	for end := time.Now().Add(duration); time.Now().Before(end) || slices.Min(slices.Collect(maps.Values(kinds))) < 3; {
		require.Less(t, reads, 3000, "the summaries are not used: %v", kinds)
		switch n := random.IntN(400); {
		case n < 200:
			r.attempt(expand(random, "BEGIN; <write>; <write>; COMMIT"))
		case n < 208:
			r.attempt(expand(random, "BEGIN; <write>; <alter>; <write>; COMMIT"))
		case n < 209:
			r.restart()
			session()
		default:
			query := expand(random, "<query>")
			tenant := strings.Contains(query, "keyless") && random.IntN(3) == 0
			if tenant {
				r.pair.Both(t, expand(random, "SET ROLE history_tenant; SELECT set_config('app.tenant', (<n> % 3)::text, false)"))
				query += " -- tenant"
			}
			route := r.pair.Same(t, query)
			require.NotContains(t, route, "failback", query)
			require.NotContains(t, route, "unsupported", query)
			if reads++; route == "accelerator" && r.summaryOf(query) != "none" {
				summarized++
				for kind := range kinds {
					kinds[kind] += min(1, strings.Count(query, kind))
				}
			}
			if tenant {
				r.pair.Both(t, "RESET ROLE")
			}
		}
	}
	t.Logf("seed %d: %d reads, %d of them from a summary: %v", seed, reads, summarized, kinds)
}

// attempt runs a transaction that may fail, which is part of the mix.
func (r *rig) attempt(sql string) {
	if _, err := r.pair.Source.Exec(r.Context(), sql); err != nil {
		r.write("ROLLBACK")
	}
}

// repeat runs some statements in turn, on a connection of their own, until ctx ends.
func (r *rig) repeat(ctx context.Context, tasks *sync.WaitGroup, url string, statements ...string) {
	conn := pgtest.Connect(r, url)
	tasks.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			_, err := conn.Exec(context.Background(), statements[i%len(statements)])
			assert.NoError(r, err)
		}
	})
}

// TestSnapshotsAgree reads a summary and its table in one query, while changes are applied and folded, and
// other summaries come and go.
func TestSnapshotsAgree(t *testing.T) {
	r := serve(t, accounts)
	const fromSummary = "SELECT count(*), sum(balance), count(*) FILTER (WHERE branch = 1) FROM accounts"
	r.create("b", byBranch)
	ctx, stop := context.WithTimeout(t.Context(), 3*time.Second)
	var others sync.WaitGroup
	defer others.Wait()
	defer stop()
	r.repeat(ctx, &others, r.proxy.DB.URL, "UPDATE accounts SET branch = (branch + 1) % 5, balance = balance + 1 WHERE random() < 0.1; SELECT pg_sleep(0.01)")
	r.repeat(ctx, &others, r.proxy.URL, "CALL accel.create_mqt('c', 'SELECT spare, sum(id) FROM accounts GROUP BY 1')", "CALL accel.drop_mqt('c')",
		"CALL accel.groom_tables('public.accounts')", "SELECT pg_sleep(0.1)")
	for reads := 0; ctx.Err() == nil || reads < 5; reads++ {
		reply := e2e.Ask(t, r.pair.Proxy, 0, "SELECT a.* FROM ("+fromSummary+") a (n, s, f), ("+fromSummary+" WHERE id > 0) b (n, s, f) WHERE a.n = b.n AND a.s = b.s AND a.f = b.f")
		require.Len(t, reply.Rows, 1, reply.Error)
		require.Equal(t, "accelerator", e2e.Route(t, r.pair.Proxy))
		require.Equal(t, "b", r.summaryOf(fromSummary))
	}
}
