package frontend

import (
	"fmt"
	"strings"
	"testing"
)

const (
	report   = "SELECT /*echo*/ g, sum(v), avg(v) FROM t GROUP BY g ORDER BY g"
	filtered = "SELECT /*echo*/ count(*), avg(v) FROM t WHERE g < $1"
	undone   = "SELECT /*undo*/ count(*) FROM t"
	failing  = "SELECT /*error*/ sum(id / (g - g)) FROM t"
	temp     = "CREATE TEMP TABLE w (x int UNIQUE DEFERRABLE INITIALLY DEFERRED)"
	written  = "SELECT /*echo*/ count(*) FROM w"
)

func TestSimpleQueries(t *testing.T) {
	compare(t, []exchangeCase{
		{"plain", 2, 0, func(c *client) { c.queries(report, "", "SELECT 1", "BEGIN", report+";", "COMMIT") }},
		{"no rows and no columns", 2, 0, func(c *client) { c.queries("SELECT /*echo*/ 1 WHERE false", "SELECT /*echo*/ FROM t LIMIT 2") }},
		{"back to the source", 0, 0, func(c *client) {
			c.queries(temp, undone, "SELECT /*source*/ 1", "BEGIN", "INSERT INTO w VALUES (1)", undone, "SELECT x + 0 FROM w", "RELEASE accelproxy")
		}},
		{"errors abort the transaction", 1, 1, func(c *client) { c.queries(failing, "BEGIN", failing, report, "COMMIT", report) }},
		{"errors abort only the savepoint", 2, 0, func(c *client) {
			c.queries(temp, "BEGIN", "INSERT INTO w VALUES (1)", "SAVEPOINT s", failing, "ROLLBACK TO s",
				"SELECT /*echo*/ 1 / (id - id) FROM t", "ROLLBACK TO s", written, "COMMIT")
		}},
		{"PostgreSQL's own errors", 0, 0, func(c *client) {
			c.queries("SELECT /*echo*/ nothing", "SELECT /*echo*/ $1::int", "SELECT /*echo*/ FROM FROM", "BEGIN", "SELECT /*echo*/ 1 / 0", "SELECT 1")
		}},
		{"notices of a statement that runs", 1, 0, func(c *client) { c.queries("SELECT /*echo*/ noisy()") }},
		{"notices come once", 0, 0, func(c *client) {
			long := strings.Repeat("x", 70)
			c.queries("SELECT /*source*/ 1 AS "+long, "SELECT /*echo*/ "+long)
		}},
		{"notifications", 1, 0, func(c *client) {
			c.queries("LISTEN news", "NOTIFY news, 'x'", "SELECT /*echo*/ pg_notify('news', 'y')")
		}},
		{"reported settings", 1, 0, func(c *client) { c.queries("SELECT /*echo*/ set_config('TimeZone', 'Asia/Tokyo', false)") }},
		{"kept statements come back", 4, 0, func(c *client) {
			c.queries(report, "DEALLOCATE ALL", report, "DISCARD ALL", report, "PREPARE p AS SELECT 1", "DEALLOCATE p", report)
		}},
		{"the unnamed statement goes", 1, 0, func(c *client) {
			c.say(parse("", report), syncMessage)
			c.queries(report)
			c.say(bind("", ""), execute("", 0), syncMessage)
		}},
		{"queries sent together", 2, 0, func(c *client) {
			c.say(query(report), query("SELECT 1 / 0"), query(report))
			c.until('Z')
			c.until('Z')
		}},
		{"a query after unsynced work", 0, 1, func(c *client) { c.say(steps(temp), query(written)) }},
		{"a query that is skipped", 0, 0, func(c *client) { c.say(steps("SELECT 1 / 0"), query(report), syncMessage) }},
		{"large messages", 2, 0, func(c *client) {
			c.queries("SELECT /*echo*/ repeat('x', 900000)", "SELECT repeat('y', 900000)",
				"SELECT /*echo*/ length('"+strings.Repeat("x", 900_000)+"')",
				"SELECT /*echo*/ length('"+strings.Repeat("x", maxGathered)+"')")
		}},
	})
}

func TestExtendedProtocol(t *testing.T) {
	compare(t, []exchangeCase{
		{"describe before sync", 1, 0, func(c *client) {
			c.send(parse("", filtered), describe("S", ""), flushMessage)
			c.until('T')
			c.say(bind("", "", "7"), execute("", 0), syncMessage)
		}},
		{"flush instead of sync", 1, 0, func(c *client) {
			c.send(steps(report), flushMessage)
			c.until('C')
			c.say(syncMessage)
		}},
		{"the unnamed statement survives", 3, 0, func(c *client) {
			c.say(parse("", filtered), syncMessage)
			c.say(bind("", "", "5"), execute("", 0), syncMessage)
			c.say(bind("", "", "20"), execute("", 0), syncMessage)
			c.say(bindBinary([]byte{0, 0, 0, 9}), describe("P", ""), execute("", 0), syncMessage)
		}},
		{"null and empty parameters", 2, 0, func(c *client) {
			c.say(parse("", "SELECT /*echo*/ $1::text IS NULL"), bindBinary(nil), execute("", 0), syncMessage)
			c.say(bindBinary([]byte{}), execute("", 0), syncMessage)
		}},
		{"paged portal", 1, 0, func(c *client) {
			c.queries("BEGIN")
			c.say(parse("", report), bind("p", ""), describe("P", "p"), syncMessage)
			for range 5 {
				c.say(execute("p", 10), syncMessage)
				c.queries("SELECT 1")
			}
			c.queries("COMMIT")
			c.say(execute("p", 10), syncMessage)
		}},
		{"a portal ends at sync", 1, 0, func(c *client) {
			c.say(parse("", report), bind("p", ""), execute("p", 4), execute("p", 4), syncMessage)
			c.say(execute("p", 4), syncMessage)
		}},
		{"two portals in turn", 2, 0, func(c *client) {
			c.say(parse("s", report), bind("p", "s"), bind("q", "s"), execute("p", 3), execute("q", 5), execute("p", 0), execute("q", 0), syncMessage)
		}},
		{"a portal and savepoints", 2, 0, func(c *client) {
			c.queries("BEGIN")
			c.say(parse("s", report), bind("outer", "s"), execute("outer", 2), syncMessage)
			c.queries("SAVEPOINT s")
			c.say(bind("inner", "s"), execute("inner", 2), syncMessage)
			c.say(bind("outer", "s"), closing("P", "outer"), syncMessage)
			c.say(execute("outer", 2), syncMessage)
			c.queries("ROLLBACK TO s")
			c.say(execute("outer", 2), execute("inner", 2), syncMessage)
		}},
		{"a closed portal's name is free", 1, 0, func(c *client) {
			c.queries("BEGIN")
			c.say(parse("", report), bind("p", ""), execute("p", 2), closing("P", "p"), parse("", "SELECT 1"), bind("p", ""), execute("p", 2), syncMessage)
		}},
		{"a name that is taken", 1, 0, func(c *client) {
			c.say(parse("a", "SELECT 1"), parse("b", report), syncMessage)
			c.say(parse("a", report), syncMessage, bind("", "a"), execute("", 0), syncMessage)
			c.until('Z')
			c.say(parse("b", "SELECT 2"), syncMessage)
			c.say(bind("", "b"), execute("", 0), syncMessage)
		}},
		{"long names are cut", 0, 0, func(c *client) {
			name := strings.Repeat("n", maxIdentifier)
			c.say(parse(name+"a", report), closing("S", name+"b"), parse(name+"c", "SELECT 1"), bind("", name+"a"), execute("", 0), syncMessage)
		}},
		{"a statement replaced before its portal runs", 0, 1, func(c *client) {
			c.say(parse("", filtered), bind("p", "", "3"), parse("", "SELECT $1::text"), execute("p", 0), syncMessage)
		}},
		{"begin sent with the query", 1, 0, func(c *client) { c.say(steps("BEGIN READ ONLY", report, undone), syncMessage) }},
		{"a pipeline reads its write", 2, 0, func(c *client) {
			c.say(steps("BEGIN", "INSERT INTO t VALUES (0, 0, 1)", report, "ROLLBACK", report), syncMessage)
		}},
		{"and chain", 1, 0, func(c *client) { c.say(steps("BEGIN", "COMMIT AND CHAIN", undone, report), syncMessage) }},
		{"a pipeline skips after an error", 1, 0, func(c *client) {
			c.say(steps("SELECT 1 / 0", report), syncMessage)
			c.say(steps(failing, report, "SELECT 1"), syncMessage, steps(report), syncMessage)
			c.until('Z')
		}},
		{"undone and bound again", 0, 0, func(c *client) {
			c.say(parse("", undone+" WHERE g < $1"), bind("p", "", "4"), execute("p", 0), syncMessage)
		}},
		{"an implicit transaction keeps its work", 2, 0, func(c *client) {
			c.queries(temp)
			c.say(steps("INSERT INTO w VALUES (1)", undone, written, "INSERT INTO w VALUES (2)"), syncMessage)
			c.say(steps("INSERT INTO w VALUES (3)", failing), syncMessage)
			c.say(steps("INSERT INTO w VALUES (1)", written), syncMessage)
			c.queries("SELECT x + 0 FROM w")
		}},
		{"an implicit transaction that goes on to commit", 0, 1, func(c *client) { c.say(steps(temp, written, "COMMIT"), syncMessage) }},
		{"copy in", 3, 0, func(c *client) {
			c.queries(temp)
			for _, data := range []string{"1\n2\n", "x\n"} {
				c.send(steps("COPY w FROM STDIN"), syncMessage)
				c.until('G')
				c.say(frame('d', data), frame('c', ""), syncMessage)
				c.queries(written)
			}
			c.say(query("COPY w FROM STDIN"), frame('d', "3\n"), frame('c', ""))
			c.queries(written)
		}},
		{"a copy that fails before it reads", 1, 0, func(c *client) {
			c.queries("CREATE TEMP VIEW v AS SELECT 1 AS x")
			c.say(steps("COPY v FROM STDIN"), syncMessage)
			c.say(frame('c', ""), syncMessage)
			c.queries(report)
		}},
		{"function call", 1, 0, func(c *client) {
			const version = "\x00\x00\x00\x59"
			c.say(frame('F', version+"\x00\x00\x00\x00\x00\x00"))
			c.queries(report)
		}},
		{"a deep pipeline", 100, 0, func(c *client) {
			var messages []byte
			for i := range 100 {
				messages = append(append(messages, steps(fmt.Sprint("SELECT /*echo*/ ", i), "SELECT /*watch*/ 1")...), syncMessage...)
			}
			c.send(messages)
			for range 100 {
				c.until('Z')
			}
		}},
	})
}
