package summary

import (
	"cmp"
	"context"
	"math/rand/v2"
	"os"
	"regexp"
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

const historySchema = `CREATE TABLE keyed (id int PRIMARY KEY, k int, t text, day date, v int, u numeric, d numeric(9, 2), big text);
	ALTER TABLE keyed ALTER big SET STORAGE EXTERNAL;
	CREATE TABLE keyless (LIKE keyed); ALTER TABLE keyless REPLICA IDENTITY FULL;
	CREATE TABLE dim (id int PRIMARY KEY, name text); INSERT INTO dim SELECT i, i % 2 FROM generate_series(0, 2) i`

// choices gives each <symbol> its alternatives. Each <n> is a number.
var choices = map[string]string{
	"table": "keyed | keyless",
	"row":   "i, nullif(i % 5, 4), nullif(i % 3, 0), date '2024-01-30' + i % 4, nullif(i % 7, <n> % 7) - 3, round(i / 7.0, <n> % 5), i / 3.0",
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
	"sum":    "count(*) | count(v) | count(name) | sum(v) | avg(v) | sum(u) | avg(u) | sum(d) | avg(d) | sum(u * v) | sum(length(big)) | max(t) | count(DISTINCT k)",
	"from":   "<table> JOIN dim ON dim.id = k | <table> LEFT JOIN dim ON dim.id >= k",
	"query": `SELECT <sum>, <sum> FROM <from> WHERE <filter> | SELECT <key>, <sum>, <sum>, <sum> FROM <from> WHERE <filter> GROUP BY 1 ORDER BY 1 |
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
	for _, table := range []string{"keyed", "keyless"} {
		r.create(table, "SELECT k, t, day, sum(v), sum(u), sum(d), sum(u * v), sum(length(big)) FROM "+table+" GROUP BY 1, 2, 3")
		r.create(table+" by k", "SELECT k, sum(v), sum(u) FROM "+table+" GROUP BY 1")
	}
	reads, summarized := 0, 0
	for end := time.Now().Add(duration); time.Now().Before(end) || summarized < 20; {
		require.Less(t, reads, 1000+10*summarized, "the summaries are not used")
		switch n := random.IntN(400); {
		case n < 200:
			r.attempt(expand(random, "BEGIN; <write>; <write>; COMMIT"))
		case n < 208:
			r.attempt(expand(random, "BEGIN; <write>; <alter>; <write>; COMMIT"))
		case n < 209:
			r.restart()
		default:
			query := expand(random, "<query>")
			route := r.pair.Same(t, query)
			require.NotContains(t, route, "failback", query)
			require.NotContains(t, route, "unsupported", query)
			if reads++; route == "accelerator" && r.summaryOf(query) != "none" {
				summarized++
			}
		}
	}
	t.Logf("seed %d: %d reads, %d of them from a summary", seed, reads, summarized)
}

// attempt runs a transaction that may fail, which is part of the mix.
func (r *rig) attempt(sql string) {
	if _, err := r.pair.Source.Exec(r.Context(), sql); err != nil {
		r.write("ROLLBACK")
	}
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
	repeat := func(url string, statements ...string) {
		conn := pgtest.Connect(t, url)
		others.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				_, err := conn.Exec(context.Background(), statements[i%len(statements)])
				assert.NoError(t, err)
			}
		})
	}
	repeat(r.proxy.DB.URL, "UPDATE accounts SET branch = (branch + 1) % 5, balance = balance + 1 WHERE random() < 0.1; SELECT pg_sleep(0.01)")
	repeat(r.proxy.URL, "CALL accel.create_mqt('c', 'SELECT spare, sum(id) FROM accounts GROUP BY 1')", "CALL accel.drop_mqt('c')",
		"CALL accel.groom_tables('public.accounts')", "SELECT pg_sleep(0.1)")
	for reads := 0; ctx.Err() == nil || reads < 5; reads++ {
		reply := e2e.Ask(t, r.pair.Proxy, 0, "SELECT a.* FROM ("+fromSummary+") a (n, s, f), ("+fromSummary+" WHERE id > 0) b (n, s, f) WHERE a.n = b.n AND a.s = b.s AND a.f = b.f")
		require.Len(t, reply.Rows, 1, reply.Error)
		require.Equal(t, "accelerator", e2e.Route(t, r.pair.Proxy))
		require.Equal(t, "b", r.summaryOf(fromSummary))
	}
}
