package accelerator_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
	"accelproxy/priority"
)

func TestNumericFunctions(t *testing.T) {
	o := newOracle(t)
	o.load(t, "n", `SELECT v * sign FROM (`+list("numeric", `0,0.000,1,1.0,2,3,0.5,0.05,0.00005,9999,10000,9999.9999,0.0001,1e19,1e38,1e-20,
		18446744073709551615,18446744073709551616,340282366920938463463374607431768211455,340282366920938463463374607431768211456,
		1e200,7e-1100,NaN,Infinity`)+` UNION ALL SELECT round(random()::numeric * random()::numeric * 10::numeric ^ (i % 31 - 5), i % 23)
		FROM generate_series(1, 40) i) s(v), unnest('{1,-1}'::int[]) sign`)
	for _, operator := range strings.Fields("+ - * / %") {
		pairs := " FROM n a, n b"
		if operator == "/" || operator == "%" {
			pairs += " WHERE trim(b.v::text, '0.') IS DISTINCT FROM ''"
		}
		pairs += " ORDER BY a.id, b.id"
		o.same(t, "SELECT a.v, b.v, a.v "+operator+" b.v"+strings.Replace(pairs, "trim(", "btrim(", 1), "SELECT a.v, b.v, num_text('.."+operator+"', a.v, b.v)"+pairs)
	}
	for _, function := range []string{"round", "trunc"} {
		places := " FROM n, generate_series(-41, 41) s(i) ORDER BY id, i"
		o.same(t, "SELECT v, "+function+"(v, i)"+places, "SELECT v, num_text('.."+function[:1]+"', v, i::INTEGER)"+places)
	}
	o.same(t, "SELECT floor(v), ceil(v), -v, abs(v) FROM n ORDER BY id",
		"SELECT num_text('.f', v), num_text('.c', v), num_text('.n', v), num_text('.a', v) FROM n ORDER BY id")
	o.load(t, "floats", list("float8", "0,-0,1e30,1e-30,100,0.1,999999.5,NaN,Infinity,-Infinity")+random("(random() - 0.5) * 10 ^ (i % 40 - 20)"))
	o.same(t, "SELECT v::numeric, v::float4::numeric FROM floats ORDER BY id",
		"SELECT num_text('.', v::DOUBLE), num_text('.', v::DOUBLE::FLOAT) FROM floats ORDER BY id")
	o.same(t, "SELECT sum(v) FROM n GROUP BY id % 19 ORDER BY id % 19", "SELECT num_sum(string_agg(v, ' ')) FROM n GROUP BY id % 19 ORDER BY id % 19")
	o.same(t, "SELECT dense_rank() OVER (ORDER BY v) FROM n ORDER BY id", "SELECT dense_rank() OVER (ORDER BY num_key('.', v)) FROM n ORDER BY id")
	o.same(t, "SELECT 'NaN'::numeric / 0, 'NaN'::numeric % 0, 5e-9000 * 3e-9000",
		"SELECT num_text('../', 'NaN', '0'), num_text('..%', 'NaN', '0'), num_text('..*', '.' || repeat('0', 8999) || '5', '.' || repeat('0', 8999) || '3')")
}

func TestJSONBFunctions(t *testing.T) {
	o := newOracle(t)
	o.load(t, "docs", `SELECT unnest(ARRAY[NULL, 'null', '1', '1.50', 'true', '""', '"a"', '"null"', '[]', '{}', '[[]]', '[null]', '"\"\\\/\b\f\n\r\t\u0001\u007fé😀\ufffd"',
		'["a", "b, c", 1e2, {"a": [1, 2]}, "]", "\\"]', '{"a": null, "": "", "b, c": {"a": "}", "x": [":"]}, "\\": "\"", "1": 1, "é\n": []}']::jsonb[])`)
	o.load(t, "keys", `SELECT unnest(ARRAY[NULL, '', 'a', 'b, c', 'x', '\', '1', 'null', E'é\n', '"a"'])`)
	pairs, indexes := " FROM docs d, keys k ORDER BY d.id, k.id", " FROM docs, generate_series(-8, 8) s(i) ORDER BY id, i"
	o.same(t, "SELECT d.v -> k.v, d.v ->> k.v, d.v ? k.v"+pairs, "SELECT jsonb_field(d.v, k.v), jsonb_field_text(d.v, k.v), jsonb_has(d.v, k.v)"+pairs)
	o.same(t, "SELECT v -> i, v #>> '{}'"+indexes, "SELECT jsonb_element(v, i::INTEGER), jsonb_text(v)"+indexes)
	arrays := " FROM docs, generate_series(1, 900) s(i) WHERE v IS NULL OR v::text LIKE '[%'"
	o.same(t, "SELECT e FROM (SELECT id, i, v"+arrays+") a, jsonb_array_elements(v) WITH ORDINALITY x(e, n) ORDER BY i, id, n",
		"SELECT e FROM (SELECT id, i, v"+arrays+") a, unnest(jsonb_elements(v)) WITH ORDINALITY x(e, n) ORDER BY i, id, n")
}

func TestJSONBMembersAndKeys(t *testing.T) {
	o := newOracle(t)
	o.load(t, "docs", `SELECT unnest(ARRAY['{}', '{"a": 1.0}', '{"a": 1}', '{"a": 10}', '{"a": "1.0"}', '{"a": "1"}', '{"a": [0.50, 0.00]}', '{"a": [0.5, 0]}',
		'{"\".0": null, "b, c": {"a": "}: "}}']::jsonb[])`)
	o.same(t, "SELECT key, value FROM docs, jsonb_each(v) WITH ORDINALITY x(key, value, n) ORDER BY id, n",
		"SELECT jsonb_member_name(m), jsonb_member_value(m) FROM docs, unnest(jsonb_members(v)) WITH ORDINALITY x(m, n) ORDER BY id, n")
	o.same(t, "SELECT a.v = b.v FROM docs a, docs b ORDER BY a.id, b.id", "SELECT jsonb_key(a.v) = jsonb_key(b.v) FROM docs a, docs b ORDER BY a.id, b.id")
}

func TestArrayFunctions(t *testing.T) {
	o := newOracle(t)
	o.load(t, "words", `SELECT unnest(ARRAY[NULL, '', 'a', 'NULL', 'nUll', 'a b', '{', '},', '"', '\', E'\013', E'é\n', '[1]=', repeat('long, ', 9000)])`)
	o.load(t, "arrays", `SELECT ARRAY[a.v, b.v] FROM words a, words b UNION ALL VALUES ('{}'::text[]), (NULL), ('{{a},{"a b"}}'), ('[0:1]={a,NULL}')`)
	o.same(t, "SELECT ARRAY[v]::text FROM words ORDER BY id", "SELECT '{' || coalesce(pgarray_quote(v), 'NULL') || '}' FROM words ORDER BY id")
	o.same(t, "SELECT e, cardinality(v) FROM arrays, unnest(v) WITH ORDINALITY x(e, n) ORDER BY id, n",
		"SELECT e, pgarray_size(v) FROM arrays, unnest(pgarray_elements(v)) WITH ORDINALITY x(e, n) ORDER BY id, n")
	pairs := " FROM arrays a, words w WHERE w.v IS NOT NULL ORDER BY a.id, w.id"
	o.same(t, "SELECT w.v = ANY (a.v)"+pairs, "SELECT pgarray_has(a.v, w.v)"+pairs)
}

func TestToChar(t *testing.T) {
	o := newOracle(t)
	o.load(t, "times", list("timestamp", "1001-01-01,1969-12-31 23:59:59.999999,2021-01-03 12:00,2024-12-30 00:05,9998-12-31")+
		random("timestamp '1900-01-01' + random() * interval '200 years'"))
	for _, format := range []string{
		"YYYY YY IYYY IW ID Q MM WW DDD DD D", "FMyyyy FMyy FMiw FMmm FMww FMddd FMdd FMhh24 FMhh FMmi FMss FMms fmus", "HH24HH12HH:MI", "SS.MS", "US",
		"Month MONTH month FMMonth Mon MON mon", "Day DAY day FMDay Dy DY dy", "AM PM am pm", `"Q"Q 年%"" 1`, "DDDD",
	} {
		o.same(t, "SELECT to_char(v, '"+format+"') FROM times ORDER BY v", "SELECT pg_to_char(v::TIMESTAMP, '"+format+"') FROM times ORDER BY v::TIMESTAMP")
	}
}

func TestStepShift(t *testing.T) {
	o := newOracle(t)
	o.same(t, "SELECT i + CASE WHEN i >= 4 THEN 7 WHEN i >= 2 THEN NULL WHEN i >= -1 THEN -3600 END::int8 FROM generate_series(-3, 6) i",
		"SELECT epoch_ms(step_shift(make_timestamp(i * 1000000), '-1:-3600,2:,4:7')) // 1000 FROM generate_series(-3, 6) s(i)")
}

func TestBadArgumentsAreDataErrors(t *testing.T) {
	node, _ := serve(t, priority.Limits{})
	for call, message := range map[string]string{
		"num_text('../', '1', '0.0')": "division by zero", "num_text('..%', 'Infinity', '0')": "division by zero",
		"num_text('..+', '1e5', '1')": "syntax", "num_key('.', '')": "syntax", "num_sum('1  2')": "syntax",
		"num_text('..*', repeat('9', 70000), repeat('9', 70000))": "overflows", "num_text('..r', '1', 2147483647)": "2000 places",
		"num_text('.+', 1)": "steps", "num_text('..', 1)": "steps", "num_digits('.', repeat('9', 39))": "128 bits",
		"len(jsonb_elements('{}'))": "cannot extract", "step_shift(make_timestamp(0), '2:1,1:1')": "ascending",
		"ask_integer(0, 0)": "handle", "error('raised')": "raised", "2147483647 + 1": "Overflow", "'x'::INTEGER": "convert",
	} {
		_, err := run(t.Context(), node, oneColumn("SELECT "+call))
		requireRefusal(t, err, replica.DataError)
		require.ErrorContains(t, err, message)
	}
}

func TestAskSendsEachRowOnce(t *testing.T) {
	node, _ := serve(t, priority.Limits{})
	exec(t, node, "CREATE TABLE t AS SELECT nullif(i % 3000, 0)::VARCHAR AS s FROM range(600000) r(i)")
	snapshot := pin(t, node)
	query := oneColumn(fmt.Sprintf("SELECT count(*) FROM t WHERE ask_varchar(%d, 1, s, NULL) = coalesce(s, 'none') AND ask_varchar(%[1]d, 2) = 'none'", snapshot.Handle()))
	asked := map[int]int{}
	query.Ask = func(call int, arguments wire.Batch) (answers wire.Batch, err error) {
		asked[call] += arguments.Rows
		for row := range arguments.All() {
			if len(row) == 0 || row[0] == nil {
				row = [][]byte{[]byte("none")}
			}
			answers.Append(row[0])
		}
		return answers, nil
	}
	// Each query asks afresh, since another's calls may have the same numbers.
	for range 2 {
		clear(asked)
		got, err := read(t.Context(), snapshot, query)
		require.NoError(t, err)
		require.Equal(t, []string{"600000"}, lines(got))
		require.Equal(t, map[int]int{1: 3000, 2: 1}, asked)
	}
}

func TestAskFailures(t *testing.T) {
	node, _ := serve(t, priority.Limits{})
	attempt := func(answer wire.Batch, failure error) error {
		snapshot := pin(t, node)
		query := oneColumn(fmt.Sprintf("SELECT ask_integer(%d, 1, i) FROM range(1) r(i)", snapshot.Handle()))
		query.Ask = func(int, wire.Batch) (wire.Batch, error) { return answer, failure }
		_, err := read(t.Context(), snapshot, query)
		return err
	}
	refused := errors.New("the source refused")
	require.ErrorIs(t, attempt(wire.Batch{}, refused), refused)
	require.ErrorContains(t, attempt(wire.Batch{}, nil), "0 answers")
	var short wire.Batch
	short.Append([]byte{1})
	require.ErrorContains(t, attempt(short, nil), "does not fit")
	require.Error(t, attempt(wire.Batch{Data: []byte("D"), Rows: 1}, nil))
}
