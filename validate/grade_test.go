package validate

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// digested reads rows such as "1,a 2,NULL" of a numeric and a text.
func digested(rows string) *digest {
	d := newDigest([]uint32{pgtype.NumericOID, pgtype.TextOID})
	for row := range strings.FieldsSeq(rows) {
		number, text, _ := strings.Cut(row, ",")
		values := [][]byte{[]byte(number), []byte(text)}
		if text == "NULL" {
			values[1] = nil
		}
		d.add(values)
	}
	return d
}

func TestDigests(t *testing.T) {
	for _, c := range []struct {
		source, copy string
		rows, order  bool
		apart        string
	}{
		{"1,a 2,b", "1,a 2,b", true, true, ""},
		{"1,a 2,b", "2,b 1,a", true, false, ""},
		{"1.0,a 1.00,a", "1.00,a 1.0,a", true, true, ""},
		{"1.0,a", "1.00,a", false, false, ""},
		{"1,a 1,a 2,b", "1,a 2,b 2,b", false, false, "the values of column 1 differ"},
		{"100000,a", "100009,a", false, false, ""},
		{"100000,a", "100011,a", false, false, "the values of column 1 differ"},
		{"1000000000,a", "1000000000,b", false, false, "the values of column 2 differ"},
		{"1,", "1,NULL", false, false, "the values of column 2 differ"},
		{"NaN,a", "0,a", false, false, "the values of column 1 differ"},
		{"1,a", "1,a 0,", false, false, "the row counts differ"},
	} {
		a := answers{digested(c.source), digested(c.copy)}
		assert.Equal(t, []any{c.rows, c.order, c.apart}, []any{a.same(false), a.same(true), a.apart()}, "%s against %s", c.source, c.copy)
	}
}

func TestLatitude(t *testing.T) {
	for sql, construct := range map[string]string{
		"SELECT a, sum(b), rank() OVER (ORDER BY a), array_agg(c) FROM t GROUP BY 1 ORDER BY 2 LIMIT 3": "",
		"SELECT DISTINCT a FROM t":                                        "",
		"SELECT * FROM (SELECT a FROM t LIMIT 3) s":                       "LIMIT or DISTINCT ON",
		"SELECT row_number() OVER (ORDER BY a) FROM t":                    "row_number",
		"SELECT lag(b) OVER w FROM t WINDOW w AS (ORDER BY a)":            "lag",
		"SELECT (array_agg(a))[1] FROM t":                                 "array_agg",
		"SELECT sum(a) OVER (ORDER BY b ROWS UNBOUNDED PRECEDING) FROM t": "a ROWS frame",
	} {
		shuffled, found, err := shuffleTies(sql, true)
		require.NoError(t, err)
		assert.Equal(t, construct, found, sql)
		assert.Equal(t, construct != "", strings.Contains(shuffled, "random()"), shuffled)
	}
}

func TestDiffKeepsLittleOfATableThatIsAllWrong(t *testing.T) {
	d := newDiff([]column{{Name: "id", Key: true}, {Name: "v"}})
	pass := func(visit func(int, [][]byte)) {
		for i := range 100_000 {
			visit(inSource, [][]byte{fmt.Append(nil, i), nil})
			visit(inCopy, [][]byte{fmt.Append(nil, i), {}})
		}
	}
	pass(d.survey)
	assert.Greater(t, d.narrow(), 40_000)
	pass(d.collect)
	assert.Less(t, len(d.kept), 200)
	assert.Len(t, d.differences(), len(d.kept))
	assert.Contains(t, d.differences()[0], "differs in v")
}

func TestHistoryIsBoundedAndLeavesOtherFormatsAlone(t *testing.T) {
	dir, quiet := t.TempDir(), slog.New(slog.DiscardHandler)
	future := filepath.Join(dir, "future.json")
	require.NoError(t, os.WriteFile(future, []byte(`{"version": 2, "kind": "manual"}`), 0o600))
	s := openStore(dir, quiet)
	require.NoError(t, s.put(newRun(nightlyRun)))
	var last Run
	for range keptRuns + 2 {
		last = newRun(manualRun)
		require.NoError(t, s.put(last))
	}
	runs := openStore(dir, quiet).list()
	require.Len(t, runs, keptRuns+1)
	assert.WithinDuration(t, last.At, runs[0].At, time.Nanosecond)
	assert.Equal(t, nightlyRun, runs[keptRuns].Kind)
	assert.FileExists(t, future)
}
