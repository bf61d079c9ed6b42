package sql

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/sqltext"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

var checkout = flag.String("postgres", "", "a checkout of PostgreSQL, for BenchmarkRegressionScripts")

var (
	// Nothing is dropped or emptied, so that every query finds its tables afterwards.
	builds = regexp.MustCompile(`(?is)^(CREATE\s+(OR REPLACE\s+)?(TEMP\w*\s+|UNLOGGED\s+|RECURSIVE\s+|MATERIALIZED\s+)?` +
		`(TABLE|VIEW|TYPE|DOMAIN|FUNCTION|AGGREGATE|OPERATOR|COLLATION|SEQUENCE)|ALTER\s+(TABLE|TYPE)|INSERT|COPY\s.*\sFROM)\b`)
	temporary = regexp.MustCompile(`(?i)^(CREATE\s+(?:OR REPLACE\s+)?)(?:TEMP\w*|UNLOGGED)\s`)
	reads     = regexp.MustCompile(`(?i)^[\s(]*(SELECT|WITH|TABLE|VALUES)\b`)
	ends      = regexp.MustCompile(`;\s*(--.*)?$`)
	dataFile  = regexp.MustCompile(`^\\set filename :abs_srcdir '(.*)'`)
	fromInput = regexp.MustCompile(`(?i)FROM\s+(stdin|:'filename')`)
	comments  = regexp.MustCompile(`(?m)^\s*--.*\n`)
	// shared are the scripts whose tables the others read.
	shared = []string{"test_setup", "create_misc", "create_table", "create_type", "create_aggregate", "create_view"}
	// uncounted are the queries that are no reports on users' tables.
	uncounted = regexp.MustCompile(`^source: (no_user_table|not_read_only)`)
)

// step is a statement of a script, with the rows that it copies in.
type step struct{ sql, input string }

func readScript(b *testing.B, dir, name string) (steps []step) {
	text, err := os.ReadFile(filepath.Join(dir, "sql", name+".sql"))
	require.NoError(b, err)
	var sql string
	var data []byte
	for rest := comments.ReplaceAllString(string(text), ""); rest != ""; {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		if file := dataFile.FindStringSubmatch(line); file != nil {
			data, _ = os.ReadFile(filepath.Join(dir, file[1]))
		}
		if strings.HasPrefix(line, `\`) {
			sql = ""
			continue
		}
		if sql += line + "\n"; !ends.MatchString(line) {
			continue
		}
		if _, err := sqltext.Scan(sql); err != nil && strings.Contains(err.Error(), "unterminated") {
			continue
		}
		s := step{sql: strings.TrimSpace(sql)}
		if from := fromInput.FindStringSubmatch(sql); from != nil && from[1][0] == ':' {
			s = step{strings.Replace(s.sql, from[1], "stdin", 1), string(data)}
		} else if from != nil && strings.Contains(rest, "\\.\n") {
			s.input, rest, _ = strings.Cut(rest, "\\.\n")
		}
		steps, sql = append(steps, s), ""
	}
	return steps
}

// BenchmarkRegressionScripts builds the tables of PostgreSQL's regression scripts, each script's in a schema of its
// own, and reports the share of their queries that is accelerated. It lists the others, and every answer that differs.
func BenchmarkRegressionScripts(b *testing.B) {
	require.NotEmpty(b, *checkout, "pass -postgres DIR")
	dir := filepath.Join(*checkout, "src", "test", "regress")
	schedule, err := os.ReadFile(filepath.Join(dir, "parallel_schedule"))
	require.NoError(b, err)
	var names []string
	for _, line := range regexp.MustCompile(`(?m)^test: (.*)`).FindAllStringSubmatch(string(schedule), -1) {
		names = append(names, strings.Fields(line[1])...)
	}
	db := pgtest.Own(b, scratch.Options{Settings: map[string]string{"jit": "off", "max_locks_per_transaction": "512"}})
	conn, queries := db.Connect(b), map[string][]string{}
	for _, name := range names {
		_, err := conn.Exec(b.Context(), "SET statement_timeout = '1s'; CREATE SCHEMA "+schemaOf(name)+"; "+pathOf(name))
		require.NoError(b, err)
		// The scripts try many statements that must fail.
		for _, s := range readScript(b, dir, name) {
			switch {
			case reads.MatchString(s.sql) && !strings.Contains(s.sql, "pg_stat_activity"):
				queries[name] = append(queries[name], s.sql)
			case !builds.MatchString(s.sql):
			case strings.EqualFold(s.sql[:4], "COPY"):
				if fromInput.MatchString(s.sql) {
					_, _ = conn.PgConn().CopyFrom(b.Context(), strings.NewReader(s.input), s.sql)
				}
			default:
				_, _ = conn.Exec(b.Context(), temporary.ReplaceAllString(s.sql, "$1"))
			}
		}
	}
	db.Exec(b, `DO $$ DECLARE t regclass; BEGIN
		FOR t IN SELECT oid FROM pg_class WHERE relkind = 'r' AND relpersistence = 'p' AND oid >= 16384 LOOP
			EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', t); COMMIT;
		END LOOP; END $$`, "ANALYZE")
	proxy := e2e.Start(b, db, "--tables", "*.*", "--source", db.URL, "--no-automatic-mqts")
	proxy.WaitLong(b, 1)
	for front := pgtest.Connect(b, proxy.URL); pgtest.Value[bool](b, front, "SELECT bool_or(state = 'loading') FROM accel.tables"); {
		time.Sleep(time.Second)
	}
	compareScripts(b, proxy.Pair(b), names, queries)
}

func schemaOf(script string) string { return pgx.Identifier{"of_" + script}.Sanitize() }

func pathOf(script string) string {
	if slices.Contains(shared, script) {
		return "SET search_path = public"
	}
	return "SET search_path = " + schemaOf(script) + ", public"
}

func compareScripts(b *testing.B, pair e2e.Pair, names []string, queries map[string][]string) {
	total, scanning, different, routes := 0, 0, 0, map[string]int{}
	for _, name := range names {
		pair.Both(b, "RESET ALL; SET accel.min_cost = 0; SET statement_timeout = '10s'; "+pathOf(name))
		for _, sql := range queries[name] {
			pair.Both(b, "BEGIN READ ONLY")
			if want := e2e.Ask(b, pair.Source, 0, sql); want.Error == "" {
				got := e2e.Ask(b, pair.Proxy, 0, sql)
				_, _ = pair.Proxy.Exec(b.Context(), "ROLLBACK")
				if o := (outcome{want, got, e2e.Route(b, pair.Proxy)}); !uncounted.MatchString(o.route) {
					if o.accelerated() || scansTable(b, pair, sql) {
						scanning++
					}
					total++
					routes[o.route]++
					if !o.accelerated() {
						fmt.Printf("%s\t%s\t%s\n", o.route, name, strings.Join(strings.Fields(sql), " "))
					} else if !o.same() && !o.reordered() {
						different++
						fmt.Printf("DIFFERENT\t%s\t%s\t%s\n", name, strings.Join(strings.Fields(sql), " "), o)
					}
				}
			}
			pair.Both(b, "ROLLBACK")
		}
	}
	for _, route := range slices.SortedFunc(maps.Keys(routes), func(x, y string) int { return cmp.Compare(routes[y], routes[x]) }) {
		fmt.Printf("%6d %s\n", routes[route], route)
	}
	b.ReportMetric(float64(total), "queries")
	b.ReportMetric(100*float64(routes["accelerator"])/float64(total), "%accelerated")
	b.ReportMetric(100*float64(routes["accelerator"])/float64(scanning), "%of-those-that-scan")
	b.ReportMetric(float64(different), "different")
}

// scansTable tells a query of a table from a call of a test's helper, which is refused before that is known.
func scansTable(b *testing.B, pair e2e.Pair, sql string) bool {
	plan := e2e.Ask(b, pair.Source, 0, "EXPLAIN (FORMAT JSON) "+sql)
	return plan.Error != "" || strings.Contains(*plan.Rows[0][0], `"Relation Name"`)
}

// reordered reports the same rows in another order.
func (o outcome) reordered() bool {
	sorted := func(r e2e.Reply) (rows []string) {
		for row := range r.Rows {
			rows = append(rows, showRow(r, row))
		}
		return slices.Sorted(slices.Values(rows))
	}
	return o.got.Error == o.want.Error && slices.Equal(sorted(o.want), sorted(o.got))
}
