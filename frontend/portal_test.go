package frontend

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/pgtest"
)

const (
	readInBlock = "DO $$ DECLARE c refcursor := 'C_1'; r record; BEGIN FETCH c INTO r; RAISE NOTICE '%', r; END $$"
	reader      = "CREATE FUNCTION pg_temp.next(c refcursor DEFAULT 'C_1') RETURNS text LANGUAGE plpgsql AS $$ DECLARE r record; BEGIN FETCH c INTO r; RETURN r; END $$"
)

func (c *client) openPortal(sql string, limit uint32) {
	c.say(parse("", sql), bind("C_1", ""), execute("C_1", limit), syncMessage)
}

func TestPortalsReadOnTheSource(t *testing.T) {
	compare(t, []exchangeCase{
		{"by a block", 1, 0, func(c *client) {
			c.queries("BEGIN")
			c.openPortal(sorted, 9)
			c.say(steps("SHOW DateStyle"), syncMessage)
			c.queries("SHOW TimeZone", "SAVEPOINT s", `MOVE 2 "C_1"`, readInBlock, "ROLLBACK TO s")
			c.say(execute("C_1", 3), syncMessage)
		}},
		{"by a function that knows the name", 2, 0, func(c *client) {
			for _, limit := range []uint32{9, 0} {
				c.queries("BEGIN", reader)
				c.openPortal(sorted, limit)
				c.queries("DELETE FROM t", "SELECT pg_temp.next()")
				c.say(execute("C_1", 3), syncMessage)
				c.queries("ROLLBACK")
			}
		}},
		{"in a pipeline with no BEGIN", 1, 0, func(c *client) {
			c.say(parse("", sorted), bind("C_1", ""), execute("C_1", 2),
				parse("", "SELECT cursor_to_xml($1, 1, true, true, '')"), bind("", "", "C_1"), execute("", 0), execute("C_1", 2), syncMessage)
		}},
		{"by WHERE CURRENT OF", 2, 0, func(c *client) {
			const remove = `DELETE FROM t WHERE CURRENT OF "C_1" RETURNING id`
			c.say(parse("remove", remove), syncMessage)
			for _, message := range [][]byte{query(remove), append(append(bind("", "remove"), execute("", 0)...), syncMessage...)} {
				c.queries("BEGIN")
				c.openPortal("SELECT /*echo*/ * FROM t WHERE v > 9", 4)
				c.say(message)
				c.queries("ROLLBACK")
			}
		}},
	})
}

func TestPortalThatOnlyTheProxyCanGoOnWith(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, fixture+"; CREATE SEQUENCE runs")
	for name, test := range map[string]struct{ sql, between string }{
		"its order is open":      {"SELECT /*echo*/ id FROM t ORDER BY random()", "SELECT 'C_1'"},
		"no reader was expected": {"SELECT /*echo*/ id FROM t ORDER BY nextval('runs')", "SELECT 1"},
		"the block was aborted":  {sorted, ""},
	} {
		t.Run(name, func(t *testing.T) {
			p := serve(t, db.URL)
			c := connect(t, p.address, db)
			c.queries("BEGIN")
			c.openPortal(test.sql, 9)
			if test.between == "" {
				c.queries("SAVEPOINT s", "RELEASE nothing", "ROLLBACK TO s; "+readInBlock)
				require.Contains(t, c.last(2), "E ERROR 34000")
				return
			}
			c.queries(test.between, "SAVEPOINT s", readInBlock)
			require.Contains(t, c.last(2), `portal "C_1" cannot be run`)
			c.queries("ROLLBACK TO s")
			c.say(describe("P", "C_1"), syncMessage)
			require.Contains(t, c.last(2), "T\x00\x01id")
			batches := p.batches.Load()
			c.queries(`FETCH 10 "C_1"`)
			c.say(execute("C_1", 0), syncMessage)
			require.Equal(t, "CSELECT 581\x00", c.last(2))
			require.Greater(t, p.batches.Load(), batches, "the router gave the rest")
			if strings.Contains(test.sql, "runs") {
				c.queries("SELECT currval('runs')")
				require.Equal(t, "D\x00\x01\x00\x00\x00\x03600", c.last(3), "the source has not run it again")
			}
			c.queries("COMMIT")
			require.Equal(t, "CCOMMIT\x00", c.last(2))
		})
	}
}

func TestAnErrorInCatchingUpFailsTheStatement(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, "CREATE SEQUENCE runs")
	p := serve(t, db.URL)
	c := connect(t, p.address, db)
	for _, message := range [][]byte{query(readInBlock), append(steps(readInBlock), syncMessage...)} {
		c.queries("ALTER SEQUENCE runs RESTART", "BEGIN")
		c.openPortal("SELECT /*echo*/ 1 / (2 - nextval('runs'))", 1)
		c.say(message)
		require.Contains(t, c.last(2), "division by zero")
		require.Equal(t, "ZE", c.last(1))
		c.queries("ROLLBACK")
		require.Equal(t, "ZI", c.last(1))
	}
	require.EqualValues(t, 2, p.answered.Load())
}

func TestCursorsOutliveAReset(t *testing.T) {
	compare(t, []exchangeCase{
		{"simple", 2, 0, func(c *client) {
			c.queries("SET TimeZone = 'Asia/Tokyo'", "SET a.b = 1", "BEGIN", declare, "DECLARE h CURSOR WITH HOLD FOR "+report,
				"RESET ALL", "SHOW a.b", "FETCH 3 c", "COMMIT", "FETCH 3 h", "SHOW TimeZone", "RESET ALL")
		}},
		{"in one message", 1, 0, func(c *client) { c.queries(declare + "; reset all; FETCH 3 c") }},
		{"extended", 1, 0, func(c *client) {
			c.queries("BEGIN")
			c.say(steps(declare, "RESET ALL", "FETCH 3 c"), syncMessage)
		}},
		{"by a function", 1, 0, func(c *client) {
			c.queries("BEGIN", "DECLARE c CURSOR FOR "+sorted, "DO $$ BEGIN RESET ALL; END $$", "FETCH 3 c", "FETCH ALL c", "FETCH FIRST c")
		}},
	})
}
