package validate

import (
	"encoding/json"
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

// digested reads rows such as "1,a,0.5 2,NULL,NaN" of a numeric, a text and two floats.
func digested(rows string, text strictness) *digest {
	d := newDigest([]uint32{pgtype.NumericOID, pgtype.TextOID, pgtype.Float8OID, pgtype.Float8OID}, []strictness{exact, text, approximate, approximate})
	for row := range strings.FieldsSeq(rows) {
		values := make([][]byte, len(d.types))
		for i, value := range strings.Split(row, ",") {
			if value != "NULL" {
				values[i] = []byte(value)
			}
		}
		d.add(values)
	}
	return d
}

func TestDigests(t *testing.T) {
	const column1, column2, column3 = "the values of column 1 differ", "the values of column 2 differ", "the values of column 3 differ"
	const misplaced = "each column has the right values, but in the wrong rows"
	for _, c := range []struct {
		source, copy string
		rows, order  bool
		apart        string
	}{
		{"1,a 2,b", "1,a 2,b", true, true, ""},
		{"1,a 2,b", "2,b 1,a", true, false, ""},
		{"1.0,a 1.00,a", "1.00,a 1.0,a", true, true, ""},
		{"1.0,a", "1.00,a", false, false, ""},
		{"1,a 1,a 2,b", "1,a 2,b 2,b", false, false, column1},
		{"100000000,a", "100000001,a", false, false, column1},
		{"0.333333333333333333333,a", "0.333333333333333333334,a", false, false, column1},
		{"1,a 4,b", "2,a 3,b", false, false, column1},
		{"1,ab", "1,ba", false, false, column2},
		{"1,", "1,NULL", false, false, column2},
		{"NaN,a", "0,a", false, false, column1},
		{"1,a", "1,a 0,", false, false, "the row counts differ"},
		{"1,a 2,b", "2,a 1,b", false, false, misplaced},
		{"1,a,100000", "1,a,100009", false, false, ""},
		{"1,a,100000", "1,a,100011", false, false, column3},
		{"1,a,1e-13", "1,a,0", false, false, ""},
		{"1,a,NaN", "1,a,0", false, false, column3},
		{"1,a,NULL", "1,a,0", false, false, column3},
		{"1,a,Infinity", "1,a,-Infinity", false, false, column3},
		{"1,a,1e12 2,b,5", "1,a,1e12 2,b,6", false, false, column3},
		{"1,a,5 2,b,6", "1,a,6 2,b,5", false, false, misplaced},
		{"1,a,5,1 1,a,6,2", "1,a,5,2 1,a,6,1", false, false, misplaced},
		{"1,a,5.0000001,1 1,a,5,2", "1,a,5,1 1,a,5.0000001,2", false, false, ""},
	} {
		a := answers{digested(c.source, exact), digested(c.copy, exact)}
		assert.Equal(t, []any{c.rows, c.order, c.apart}, []any{a.same(false), a.same(true), a.apart()}, "%s against %s", c.source, c.copy)
	}
	assert.Empty(t, answers{digested("1,ab 2,cd", unordered), digested("2,dc 1,ba", unordered)}.apart())
	assert.Equal(t, column2, answers{digested("1,ad", unordered), digested("1,bc", unordered)}.apart())
	assert.Equal(t, misplaced, answers{digested("1,ab 2,cd", unordered), digested("1,dc 2,ba", unordered)}.apart())

	for copied, inOrder := range map[string]bool{"1,a,5 2,b,5.0000002 3,c,7": true, "2,b,5 1,a,5.0000001 3,c,7": true, "3,c,7 1,a,5 2,b,5": false} {
		assert.Equal(t, inOrder, answers{digested("1,a,5 2,b,5.0000001 3,c,7", exact), digested(copied, exact)}.inOrder(), copied)
	}
}

func TestVersion1Opens(t *testing.T) {
	runs := openStore("testdata/version1", slog.New(slog.DiscardHandler)).list()
	require.Len(t, runs, 2)
	nightly, manual := runs[0], runs[1]
	assert.Equal(t, "it failed; see the proxy's log", nightly.Unfinished())
	assert.Empty(t, manual.Unfinished())
	assert.Equal(t, Tally{OK: 2, Differing: 1, NotAccelerated: 1}, manual.Tally())
	stored, err := os.ReadFile((&store{dir: "testdata/version1"}).path(manual))
	require.NoError(t, err)
	again, err := json.Marshal(manual)
	require.NoError(t, err)
	assert.JSONEq(t, string(stored), string(again))
}

func TestTies(t *testing.T) {
	for sql, construct := range map[string]string{
		"SELECT sum(b)::text FROM t":                summation,
		"SELECT array_agg(DISTINCT a)::text FROM t": "",
		"SELECT *, array_agg(a) FROM t GROUP BY a":  "array_agg",
		"SELECT a, max(b), rank() OVER (ORDER BY a), array_agg(c) FROM t GROUP BY 1 ORDER BY 2 LIMIT 3": "",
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
	pass(d.sum)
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
