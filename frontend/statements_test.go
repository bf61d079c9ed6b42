package frontend

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/sqltext"
	"accelproxy/internal/testkit/pgtest"
)

func TestSeveralStatements(t *testing.T) {
	const count = "SELECT count(*) FROM w"
	compare(t, []exchangeCase{
		{"with transaction control", 2, 0, func(c *client) {
			c.queries("BEGIN; DELETE FROM t WHERE g = 1; " + report + "; ROLLBACK; " + report)
		}},
		{"one implicit transaction", 2, 0, func(c *client) {
			c.queries(temp, "INSERT INTO w VALUES (1); "+written+"; SELECT 1 / 0; INSERT INTO w VALUES (2)", count,
				"INSERT INTO w VALUES (1); "+failing, count, "INSERT INTO w VALUES (1); "+undone+"; "+written+";;", count)
		}},
		{"the commit fails", 1, 0, func(c *client) { c.queries(temp, "INSERT INTO w VALUES (1), (1); "+written, count) }},
		{"begin takes over", 2, 0, func(c *client) {
			c.queries(temp, "INSERT INTO w VALUES (1); "+written+"; BEGIN; "+written, "ROLLBACK", count)
		}},
		{"control without a block", 5, 0, func(c *client) {
			c.queries(temp)
			for i, control := range []string{"COMMIT", "ROLLBACK", "SAVEPOINT s", "COMMIT AND CHAIN", "VACUUM t"} {
				c.queries(fmt.Sprintf("INSERT INTO w VALUES (%d); %s; %s; SELECT 1 / 0", i, written, control), count)
			}
		}},
		{"errors in a block", 1, 1, func(c *client) {
			c.queries("BEGIN; "+failing+"; COMMIT", report+"; ROLLBACK", "ROLLBACK; "+report)
		}},
		{"settings", 2, 0, func(c *client) {
			c.queries("SET LOCAL extra_float_digits = -9; SELECT /*echo*/ pi()", "SET TimeZone = 'Asia/Tokyo'; SELECT /*echo*/ '2020-01-01 +00'::timestamptz")
		}},
		{"positions", 1, 1, func(c *client) {
			c.queries("SELECT /*echo*/ 'é'; SELECT nothing", temp+"; "+report+"; SELECT FROM FROM", count)
		}},
		{"semicolons that end nothing", 3, 0, func(c *client) {
			c.queries("SELECT /*echo*/ ';' AS \";\", $a$;$a$ -- ;\n", report+"; -- the end", "SELECT /*echo*/ length('"+strings.Repeat("a;", sqltext.Short)+"')",
				"CREATE FUNCTION pg_temp.f() RETURNS int BEGIN ATOMIC SELECT 1; SELECT /*echo*/ 2; END; SELECT pg_temp.f()")
		}},
		{"backslashes in strings", 0, 0, func(c *client) {
			c.queries("SET standard_conforming_strings = off", `SELECT 'a\'; SELECT /*echo*/ 1 --'`)
		}},
		{"copy", 1, 1, func(c *client) {
			c.queries(temp, "COPY (SELECT 1) TO STDOUT; "+report)
			c.say(query("COPY w FROM STDIN; "+written), frame('d', "3\n"), frame('c', ""))
		}},
	})
}

func TestSourceSQLIsSwappedIn(t *testing.T) {
	db := pgtest.New(t)
	p := serve(t, db.URL)
	c := connect(t, p.address, db)
	c.queries("SWAP /*swap*/ a.b = 1", "SHOW a.b")
	require.Equal(t, "D\x00\x01\x00\x00\x00\x011", c.last(3))
	c.say(steps("SWAP /*swap*/ a.b = 2", "SHOW a.b"), syncMessage)
	require.Equal(t, "D\x00\x01\x00\x00\x00\x012", c.last(3))
	c.queries("SWAP /*swap*/ a.b = 3; SELECT /*watch*/ current_setting('a.b')")
	require.Equal(t, "D\x00\x01\x00\x00\x00\x013", c.last(3))
	c.queries("SWAP /*swap*/ a.b = 4; SELECT /*echo*/ current_setting('a.b')")
	require.Equal(t, "D\x00\x01\x00\x00\x00\x014", c.last(3))
	require.EqualValues(t, 5, p.relayed.Load())
}

const (
	declare = "DECLARE c CURSOR FOR " + report
	sorted  = "SELECT /*echo*/ * FROM t ORDER BY v"
)

func TestCursors(t *testing.T) {
	compare(t, []exchangeCase{
		{"in one message", 1, 0, func(c *client) {
			c.queries("BEGIN; "+declare+"; FETCH 20 IN c", "FETCH 20 IN c", "FETCH c", "CLOSE c; COMMIT")
		}},
		{"in an implicit block", 1, 0, func(c *client) { c.queries(declare+"; FETCH ALL c", "FETCH c", declare) }},
		{"as psycopg does", 1, 0, func(c *client) {
			c.queries("BEGIN")
			c.say(parse("", `DECLARE "C" CURSOR FOR `+filtered), bind("", "", "9"), describe("P", ""), execute("", 0), syncMessage)
			c.say(describe("P", "C"), syncMessage)
			c.say(steps(`FETCH FORWARD 100 FROM "C"`), syncMessage)
			c.queries(`CLOSE "C"`, `FETCH "C"`)
		}},
		{"the data is that of the declaration", 1, 0, func(c *client) { c.queries("BEGIN", declare, "DELETE FROM t", "FETCH ALL c") }},
		{"in binary and under new settings", 1, 0, func(c *client) {
			c.queries("BEGIN", "DECLARE c CURSOR FOR SELECT /*echo*/ *, v::float8 / 7, '2020-01-01 +00'::timestamptz FROM t ORDER BY v")
			c.say(parse("", "FETCH 20 c"), bindBinary(), describe("P", ""), execute("", 0), syncMessage)
			c.queries("FETCH 2 c", "SET TimeZone = 'Asia/Tokyo'", "FETCH 2 c")
		}},
		{"in binary where text loses digits", 0, 1, func(c *client) {
			c.queries("BEGIN", "SET extra_float_digits = -5", "DECLARE c CURSOR FOR SELECT /*echo*/ pi()")
			c.say(parse("", "FETCH c"), bindBinary(), execute("", 0), syncMessage)
		}},
		{"by Execute and FETCH in turn", 2, 0, func(c *client) {
			c.queries("BEGIN", declare, "FETCH 3 c")
			c.say(execute("c", 3), parse("", report), bind("p", ""), execute("p", 4), syncMessage)
			c.queries("FETCH 3 c", "FETCH 3 p")
			c.say(execute("c", 0), execute("p", 2), bind("q", ""), syncMessage)
		}},
		{"with every option", 3, 0, func(c *client) {
			c.queries("BEGIN", "DECLARE a SCROLL CURSOR FOR "+report, "DECLARE b CURSOR WITH HOLD FOR "+report, "DECLARE c BINARY INSENSITIVE CURSOR FOR "+sorted,
				"DECLARE d CURSOR FOR "+undone, "SELECT name, is_holdable, is_binary, is_scrollable FROM pg_cursors ORDER BY 1",
				"FETCH LAST a; FETCH b; FETCH 9 c; FETCH d", "COMMIT", "FETCH 3 b", "FETCH a")
		}},
		{"held outside a block, as psqlODBC does", 4, 0, func(c *client) {
			c.queries("DECLARE a CURSOR WITH HOLD FOR "+sorted, `BEGIN;declare "SQL_CUR0x1" cursor with hold for `+sorted+`;fetch 9 in "SQL_CUR0x1"`, "COMMIT")
			c.say(steps("DECLARE b CURSOR WITH HOLD FOR "+sorted), syncMessage)
			c.queries("BEGIN", "DECLARE c CURSOR WITH HOLD FOR "+report, "ROLLBACK", "FETCH c", "FETCH 9 a", `FETCH ALL "SQL_CUR0x1"`)
			c.say(describe("P", "b"), parse("f", "FETCH 3 b"), describe("S", "f"), bind("", "f"), describe("P", ""), execute("", 0), syncMessage)
			c.queries("CLOSE a", "DECLARE a CURSOR WITH HOLD FOR SELECT 1 AS id, 2 AS g, 3::numeric(10, 2) AS v, '' AS note", "FETCH a")
		}},
		{"read in functions and by the client in turn", 2, 0, func(c *client) {
			const next = "DO $$ DECLARE c refcursor := 'c'; r record; BEGIN FETCH c INTO r; RAISE NOTICE '%', r; END $$"
			c.queries("BEGIN", "DECLARE c CURSOR FOR "+sorted, "DECLARE d CURSOR FOR "+report, "FETCH 2 c", next, "FETCH c", next,
				"SELECT cursor_to_xml('d', 2, true, true, '')", "FETCH d")
		}},
		{"where current of", 1, 4, func(c *client) {
			c.queries("BEGIN")
			for _, sql := range []string{"* FROM t WHERE v > 9", "id FROM t ORDER BY id DESC LIMIT 5", "g FROM seen WHERE g > (SELECT 3)", "id FROM t UNION ALL SELECT 1", "* FROM t ORDER BY v"} {
				c.queries("DECLARE c CURSOR FOR SELECT /*echo*/ "+sql, "FETCH 2 c", "DELETE FROM t WHERE CURRENT OF c RETURNING id", "CLOSE c")
			}
		}},
		{"backward over many rows", 2, 1, func(c *client) {
			for _, rows := range []string{"18", "40"} {
				c.queries("BEGIN", "DECLARE c CURSOR FOR SELECT /*echo*/ id, repeat('x', (id % 20 > 0)::int << 20) FROM t WHERE id <= "+rows+" ORDER BY v",
					"MOVE ALL c", "MOVE BACKWARD 3 c", "MOVE FIRST c", "COMMIT")
			}
		}},
		{"types", 2, 2, func(c *client) {
			c.queries("BEGIN", `DECLARE c CURSOR FOR SELECT /*echo*/ 'a'::char(3), 'a '::bpchar, b'101', '{1.5,NULL}'::numeric(4, 2)[], NULL,
				'a b'::mood, '-1 day 02:00'::interval, '[1,3)'::int4range, '{"a": "\\"}'::json, '\x005c'::bytea, box '(0,0),(1,1)', 'x'::"char", -0.0::float4`, "FETCH c",
				"DECLARE d CURSOR FOR SELECT /*echo*/ ROW(1, 2)", "FETCH d", "SET DateStyle = SQL",
				"DECLARE e CURSOR FOR SELECT /*echo*/ '1800-01-01 +00'::timestamptz", "FETCH e", "DECLARE f CURSOR FOR SELECT /*echo*/ 1 WHERE false", "FETCH f")
		}},
		{"among a user's operators, functions and casts", 1, 1, func(c *client) {
			c.queries("BEGIN", `CREATE FUNCTION trap(name, text) RETURNS bool LANGUAGE sql AS 'SELECT 1 / 0 > 0';
				CREATE OPERATOR = (FUNCTION = trap, LEFTARG = name, RIGHTARG = text);
				CREATE FUNCTION unnest(text[]) RETURNS SETOF text LANGUAGE sql AS 'SELECT 0::text';
				CREATE FUNCTION to_mood(text) RETURNS mood LANGUAGE sql AS 'SELECT NULL::mood';
				CREATE CAST (text AS mood) WITH FUNCTION to_mood; CREATE TEMP TABLE pg_cursors (); SET search_path = public, pg_catalog`,
				declare, "FETCH c", "DECLARE d CURSOR FOR SELECT /*echo*/ 'a b'::mood", "FETCH d", "ROLLBACK")
		}},
		{"a name used again", 3, 0, func(c *client) {
			c.queries("BEGIN", "SAVEPOINT s", declare, "FETCH c", "ROLLBACK TO s", "DECLARE c CURSOR FOR SELECT 5", "FETCH c", "CLOSE ALL", declare,
				"DO $$ DECLARE r refcursor := 'c'; BEGIN CLOSE r; OPEN r FOR SELECT 6; END $$", "FETCH c", declare)
		}},
		{"an error waits for the fetch", 0, 0, func(c *client) { c.queries("BEGIN", "DECLARE c CURSOR FOR "+failing, "FETCH c") }},
		{"no scroll", 1, 0, func(c *client) {
			c.queries("BEGIN", "DECLARE c NO SCROLL CURSOR FOR "+report, "MOVE BACKWARD ALL c", "FETCH ABSOLUTE 3 c", "MOVE 0 c", "FETCH PRIOR c")
		}},
		{"every direction", 1, 0, func(c *client) {
			c.queries("BEGIN", "DECLARE c CURSOR FOR SELECT /*echo*/ v FROM t WHERE g = 1 ORDER BY v")
			random := rand.New(rand.NewPCG(1, 2))
			for range 500 {
				n := []int{0, 1, -1, 2, -3, 5, 19, 20, 21, -20, -21, 30}[random.IntN(12)]
				ways := []string{"NEXT", "PRIOR", "FIRST", "LAST", "ALL", "BACKWARD ALL"}
				for _, way := range []string{"ABSOLUTE", "RELATIVE", "FORWARD", "BACKWARD", "", "RELATIVE"} {
					ways = append(ways, fmt.Sprint(way, " ", n))
				}
				sql := []string{"FETCH ", "MOVE "}[random.IntN(2)] + ways[random.IntN(len(ways))] + " FROM c"
				c.heard = append(c.heard, sql)
				c.queries(sql)
			}
		}},
	})
}

func TestRowsAreReleasedWithTheirPortal(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, fixture)
	p := serve(t, db.URL)
	c := connect(t, p.address, db)
	for _, end := range [][]byte{query("ROLLBACK TO s"), query("CLOSE c"), query("COMMIT AND CHAIN"), query("ROLLBACK"), append(closing("P", "c"), syncMessage...)} {
		c.queries("ROLLBACK", "BEGIN", "SAVEPOINT s")
		c.say(parse("", report), bind("c", ""), execute("c", 1), syncMessage)
		eventually(t, &p.rows, 1)
		c.say(end)
		eventually(t, &p.rows, 0)
	}
}

func TestPrepareAndExecute(t *testing.T) {
	const dated = "SELECT /*echo*/ '2020-01-01'::timestamptz"
	compare(t, []exchangeCase{
		{"arguments", 4, 1, func(c *client) {
			c.queries("PREPARE p AS "+filtered, "EXECUTE p(4)", "execute P ('7')", "EXECUTE p(2.6)", "EXECUTE p(NULL)", "EXECUTE p(1 + 1)",
				"EXECUTE p", "EXECUTE p('x')", "EXECUTE p(1, 2)", "EXECUTE nothing")
		}},
		{"declared types", 1, 0, func(c *client) {
			c.queries(`PREPARE "Q"(int[], date, text) AS SELECT /*echo*/ count(*), $2, $3 FROM t WHERE g = ANY($1)`, `EXECUTE "Q"(ARRAY[1, -2], date '2020-02-03', E'\\''')`)
		}},
		{"arguments without parameters", 1, 0, func(c *client) { c.queries("PREPARE p AS "+report, "EXECUTE p(1)") }},
		{"an error", 0, 0, func(c *client) { c.queries("PREPARE p AS "+failing, "EXECUTE p") }},
		{"in one message", 1, 0, func(c *client) { c.queries("PREPARE p AS " + report + "; EXECUTE p; DEALLOCATE p; EXECUTE p") }},
		{"names are shared with the protocol", 2, 0, func(c *client) {
			c.queries("PREPARE p AS " + filtered)
			c.say(parse("q", report), bind("", "p", "3"), execute("", 0), syncMessage)
			c.queries("EXECUTE q", "DEALLOCATE q", "PREPARE q AS SELECT 1", "PREPARE q AS "+report, "EXECUTE q")
			c.say(bind("", "q"), execute("", 0), syncMessage)
		}},
		{"literals keep their time zone", 1, 2, func(c *client) {
			c.say(parse("q", dated), syncMessage)
			c.queries("PREPARE p AS "+dated, "EXECUTE p", "SET TimeZone = 'Asia/Tokyo'", "EXECUTE p")
			c.say(bind("", "q"), execute("", 0), syncMessage)
		}},
	})
}

func TestCopyOut(t *testing.T) {
	options := []string{
		"", "(FORMAT binary)", "CSV HEADER", "WITH (FORMAT csv, NULL 'NULL', FORCE_QUOTE (id), HEADER false)", "(FORMAT csv, FORCE_QUOTE *)",
		`(FORMAT csv, DELIMITER E'\t', QUOTE '''', ESCAPE '\')`, "(DELIMITER ',', NULL '')", `(DELIMITER E'\x01');`,
	}
	queries := []string{"id, v AS \"a,\"\"b\", note FROM t ORDER BY id", "note AS id FROM t ORDER BY t.id", "id FROM t WHERE false"}
	compare(t, []exchangeCase{
		{"formats", int64(len(options) * len(queries)), 0, func(c *client) {
			for _, option := range options {
				for _, sql := range queries {
					c.queries("COPY (SELECT /*echo*/ " + sql + ") TO STDOUT " + option)
				}
			}
		}},
		{"an error", 0, 0, func(c *client) {
			c.queries("COPY ("+failing+") TO STDOUT", "BEGIN", "COPY ("+failing+") TO STDOUT CSV HEADER")
		}},
		{"extended", 1, 0, func(c *client) {
			c.say(parse("", "COPY ("+report+") TO STDOUT"), encode(nil, &pgproto3.Bind{}), describe("P", ""), execute("", 2), syncMessage)
		}},
		{"left to the source", 0, 1, func(c *client) {
			c.queries("COPY ("+report+") TO STDOUT (ENCODING 'latin1')", "COPY ("+report+") TO STDOUT (FORMAT binary, HEADER)",
				"COPY (SELECT /*echo*/ nothing) TO STDOUT", "BEGIN", "COPY ("+undone+") TO STDOUT", "COPY t (id) TO STDOUT")
		}},
	})
}
