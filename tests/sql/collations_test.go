package sql

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/wire"
)

// awaitProof waits until the node has tested a collation and found that it has it too.
func awaitProof(t *testing.T, proxy *e2e.Proxy, pair e2e.Pair, collation string) {
	t.Helper()
	proxy.Await(t, "the node has proved "+collation, func() bool {
		return strings.Contains(text(t, e2e.Ask(t, pair.Proxy, 0, "EXPLAIN ACCELERATION SELECT min(s COLLATE "+collation+") FROM texts")), "collated_min")
	})
}

var collatedQueries = []string{
	"SELECT s FROM %s ORDER BY s LIMIT 7",
	"SELECT id, s || '.' FROM %s WHERE id %% 3 = 0 ORDER BY s DESC, id LIMIT 20 OFFSET 400",
	"SELECT x.id FROM %s JOIN texts y ON y.id = x.id * 7 WHERE y.k > 2 ORDER BY x.s NULLS FIRST, x.id LIMIT 90",
	"SELECT s, count(*) FROM %s GROUP BY s ORDER BY s DESC NULLS LAST LIMIT 30",
	"SELECT id FROM %s ORDER BY s DESC, k, id",
	"SELECT id FROM %s ORDER BY s::char(2), id LIMIT 500",
	"SELECT k, min(s), max(s), min(s) FILTER (WHERE id > 2490), max(DISTINCT s::char(3)), max(s) FILTER (WHERE false) FROM %s GROUP BY ROLLUP (k) ORDER BY k",
	"SELECT min(s), max(s::bpchar) FROM %s WHERE s > 'b' AND s NOT LIKE '%% '",
	"SELECT min(s) FROM %s WHERE id < 0",
	"SELECT id, dense_rank() OVER (ORDER BY s), min(s) OVER (PARTITION BY k) FROM %s ORDER BY id",
	"SELECT count(*) FILTER (WHERE s < 'ch'), count(*) FILTER (WHERE s BETWEEN 'I' AND 'ß'), count(*) FILTER (WHERE s >= right(s, -1)) FROM %s",
	"SELECT id, lower(s), upper(s), s ILIKE '%%İ_', s NOT ILIKE 'σ%%' FROM %s ORDER BY id",
	`SELECT id, s ~ '^\w+$', s ~ '[\s\d]', regexp_replace(s, '\W+', '-', 'g'), substring(s, '(\w)\W') FROM %s ORDER BY id`,
	`SELECT word, count(*) FROM %s, regexp_split_to_table(s, '[\s,a]+') word GROUP BY 1 ORDER BY 1`,
}

// TestCollations requires that the node orders, maps and matches by itself, and as PostgreSQL does.
func TestCollations(t *testing.T) {
	db := load(t, "texts.sql")
	// A PostgreSQL that is not the system's brings its own ICU.
	t.Setenv("LD_LIBRARY_PATH", filepath.Join(db.Server.Bin, "..", "lib"))
	proxy := e2e.Serve(t, db)
	pair := proxy.Pair(t)
	// The node tests the collations that queries have used.
	e2e.Ask(t, pair.Proxy, 0, `SELECT s COLLATE "tr-x-icu", s COLLATE czech, s COLLATE by_number FROM texts`)
	for _, collation := range []string{`"default"`, `"tr-x-icu"`, "czech"} {
		awaitProof(t, proxy, pair, collation)
		for _, query := range collatedQueries {
			sql := fmt.Sprintf(query, "(SELECT id, k, s COLLATE "+collation+" FROM texts) x")
			require.Contains(t, text(t, e2e.Ask(t, pair.Proxy, 0, "EXPLAIN ACCELERATION "+sql)), "nothing is left to compute", sql)
			o := try(t, pair, 0, sql)
			require.True(t, o.same() && o.accelerated(), "%s\n%s", sql, o)
		}
	}
	t.Run("large result", func(t *testing.T) {
		const large = "SELECT s, id, n FROM texts, generate_series(1, 5) n ORDER BY s DESC NULLS LAST, id, n"
		require.Contains(t, text(t, e2e.Ask(t, pair.Proxy, 0, "EXPLAIN ACCELERATION "+large)), "collated_ranks")
		pair.Accelerated(t, large)
	})
	t.Run("failed self-test", func(t *testing.T) { failedSelfTest(t, proxy, pair) })
	t.Run("patterns", func(t *testing.T) { generatedPatterns(t, pair) })
}

func init() {
	grammar["atom"] = `a; a; b; b; é; /; \.; . | [ab]; [^a]; [^/]; [a-é]; [-Éx]; \w; \W; \d; \s; [\w/]; ß; Σ; k`
	grammar["step"] = `<atom>; <atom>+; <atom>*; <atom>? | <atom>{1,2}; <atom>{2}; <atom>*?; (<run>); (<run>); (?:<run>); (?:ab)?; (a/)?; (?:b?a)?; (?:<run>)?; (<run>|<run>); (<run>)*`
	grammar["run"] = `<step>; <step><step> | <step><step><step>; <step><run>`
	grammar["pattern"] = `<run>; ^<run>; <run>$; ^<run>$; ^a?(?:<run>)?(<run>).*$; (?:b/)?(<run>)?; ^b*(?:a<step>)?(?:/<step>)?(<run>)<step>$`
}

func generatedPatterns(t *testing.T, pair e2e.Pair) {
	count, native := setting("QUERIES", 60), map[string]int{}
	for n := range count {
		pattern := wire.Quote(generate(rand.New(rand.NewPCG(uint64(setting("SEED", 1)), uint64(n))), "pattern", 2+n%3).String())
		groups := []string{"", `\1`, `\1,\2`}[min(strings.Count(pattern, "(")-strings.Count(pattern, "(?"), 2)]
		sql := fmt.Sprintf(`SELECT id, s ~ %[1]s, s ~* %[1]s, substring(s, %[1]s), regexp_replace(s || '', %[1]s, '<\&:%[2]s>', '%[3]s') `+
			`FROM (SELECT id, s COLLATE %[4]s FROM short_texts) x ORDER BY id`, pattern, groups, []string{"", "g", "i"}[n%3], []string{`"default"`, "czech"}[n%2])
		split := "SELECT id, piece FROM short_texts, regexp_split_to_table(s, " + pattern + ") WITH ORDINALITY x(piece, n) ORDER BY id, n"
		for function, sql := range map[string]string{" regexp_replace(": sql, "regexp_split_to_array(": split} {
			if o := try(t, pair, 0, sql); o.wrong() {
				t.Errorf("%s\n\t%s", sql, o)
			}
			if strings.Contains(text(t, e2e.Ask(t, pair.Proxy, 0, "EXPLAIN ACCELERATION "+sql)), function) {
				native[function]++
			}
		}
	}
	require.Greater(t, native[" regexp_replace("], count/8)
	require.Greater(t, native["regexp_split_to_array("], count/20)
}

// failedSelfTest uses a collation that PostgreSQL sorts by in another way than it compares.
func failedSelfTest(t *testing.T, proxy *e2e.Proxy, pair e2e.Pair) {
	proxy.Await(t, "the test has failed", func() bool { return strings.Contains(proxy.Log(), "the self-test gives another result") })
	for _, query := range collatedQueries {
		sql := fmt.Sprintf(query, "(SELECT id, k, s COLLATE by_number FROM texts WHERE strpos(s, '٣') = 0) x")
		require.NotContains(t, text(t, e2e.Ask(t, pair.Proxy, 0, "EXPLAIN ACCELERATION "+sql)), "collated_", sql)
		o := try(t, pair, 0, sql)
		require.True(t, o.same() && o.accelerated(), "%s\n%s", sql, o)
	}
}
