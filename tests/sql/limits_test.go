package sql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
)

func numbered(count int, separator, format string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, separator)
}

// TestLongLists compares lists of every kind that are too long to print one by one.
func TestLongLists(t *testing.T) {
	pair := serve(t, "edges.sql").Pair(t)
	for column, item := range map[string]string{
		"i4": "%d", "i8": "-%d", "d": "%d.5", "u": "1e%d", "f8": "%d.5", "f4": "'%d.5'", "t": "'%d'", "c": "'%d '", "b": "%d = 0", "m": "left('ok', 2 + %d)::mood",
		"day": "date '2024-01-01' + %d", "tm": "time '00:00' + %d * interval '30 min'", "ts": "timestamp '1999-12-01' + %d * interval '1 day'",
		"tz": "timestamptz '2024-03-31 00:00+00' + %d * interval '1 hour'", "span": "'%d days'", "key": "'00000000-0000-0000-0000-%012d'", "doc": "'%d.5'",
	} {
		list := numbered(300, ", ", item)
		if column == "day" || column == "ts" {
			list += ", 'infinity'"
		}
		pair.Accelerated(t, fmt.Sprintf("SELECT id, %[1]s IN (%[2]s), %[1]s NOT IN (%[2]s, NULL) FROM e ORDER BY id", column, list))
		pair.Accelerated(t, fmt.Sprintf("SELECT count(*) FROM wild WHERE %s IN (%s)", column, list))
	}
	pair.Accelerated(t, "SELECT count(*) FROM e WHERE i8 <> ALL ($1) OR t = ANY ($2)", "{"+numbered(300, ",", "%d")+"}", "{"+numbered(300, ",", `"%d"`)+"}")
	pair.Accelerated(t, "SELECT x.*, d FROM e RIGHT JOIN (VALUES "+numbered(300, ", ", `(%d, %[1]d.50, 'a''"\%[1]d', interval '-%[1]d months 1.5 s')`)+
		", (NULL, 0.1, NULL, NULL)) x (id, n, s, i) USING (id) ORDER BY s")
}

func TestTheNodeKeepsToItsMemory(t *testing.T) {
	proxy := e2e.Serve(t, load(t, "words.sql"), "--memory", "256MiB", "--temp-space", "16MiB")
	pair := proxy.Pair(t)
	pair.Both(t, "SET accel.mode = 'all'")
	pair.Accelerated(t, "SELECT count(*) FROM words WHERE id IN ("+numbered(100_000, ",", "%d")+")")
	for _, sql := range []string{
		"SELECT count(*) FROM words WHERE " + numbered(3000, " OR ", "id + 1 = %d"),
		"SELECT max(length(s || n)) FROM (SELECT s, row_number() OVER (ORDER BY id % 9) n FROM (SELECT id, replace(many, 'a', repeat('x', 1000)) s FROM words OFFSET 1) x) x",
	} {
		require.Regexp(t, "^560D5.*too_complex", e2e.Ask(t, pair.Proxy, 0, sql).Error)
	}
	pair.Accelerated(t, "SELECT count(*) FROM words")
}
