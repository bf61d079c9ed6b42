package sql

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/offload/ducksql"
)

var columnsOf = map[string][]string{
	"int": {"i4", "i2", "i8"}, "float": {"f8", "f4"}, "numeric": {"d", "u", "frac"}, "text": {"t", "v", "tc"}, "bpchar": {"c"},
	"bool": {"b"}, "date": {"day"}, "time": {"tm"}, "timestamp": {"ts"}, "timestamptz": {"tz"}, "interval": {"span"},
	"jsonb": {"doc"}, "json": {"doc::json"}, "array": {"tags", "ids"}, "inet": {"ip"},
	"any": {"t", "i4", "d", "u", "frac", "c", "b", "m", "key", "doc", "f8", "f4", "day", "tm", "ts", "tz", "span", "tags"},
}

var constantsOf = map[string][]string{
	"int":         {"2", "0", "1", "(-1)", "3", "20", "NULL::int", "3000000000"},
	"float":       {"2::float8", "0.5::float8", "0::float8", "(-3)::float8"},
	"numeric":     {"3.0", "1000::numeric", "(-0.5)", "0.10", "0::numeric", "(-7.125)", "1e-20", "12345678901234567890123456789012345678.9"},
	"text":        {"'a'", "''", "' '", "'k'", "'é'", "'12'", "NULL::text"},
	"interval":    {"interval '1 day'", "interval '-1 month 1 day 1 hour'", "interval '15 minutes'", "interval '14 days'"},
	"timestamp":   {"timestamp '2024-01-01 00:07'"},
	"timestamptz": {"timestamptz '2024-01-01 00:07+00'"},
	"date":        {"date '2024-03-10'"},
	"jsonb":       {`'{"k": "x"}'::jsonb`, `'{"k": null}'::jsonb`, `'{"o": {}}'::jsonb`, `'{}'::jsonb`, `'{"n": 1.1}'::jsonb`, `'{"o": {"k": true}}'::jsonb`},
	"array":       {"'{o,k}'::text[]", "'{a,1}'::text[]", "'{}'::text[]", "'{b,NULL}'::text[]", "'{2}'::int[]", "'{1,7}'::int[]"},
	"any":         {"'{1,7}'::int[]"},
	"bit":         {"('x' || md5(a.t))::bit(64)", "('x' || a.i2 + 3)::bit(64)"},
	"inet":        {"inet '10.0.0.0/8'", "inet '10.1.2.3'", "inet '::/0'"},
	"range": {"int4range(2, 7)", "int8range(NULL, 3, '(]')", "numrange(0.5, 1.1, '(]')", "'empty'::numrange", "daterange('2024-01-31', NULL)",
		"tsrange('2000-01-01', 'infinity')", "'(,)'::tstzrange", "tstzrange('2024-03-10 06:59:59+00', '2024-11-03 06:30+00')"},
}

func quoted(words ...string) (list []string) {
	for _, word := range words {
		list = append(list, "'"+word+"'")
	}
	return list
}

var (
	units = quoted("year", "isoyear", "quarter", "month", "week", "day", "DAYS", "dow", "isodow", "doy", "hour", "minute", "second",
		"milliseconds", "microseconds", "epoch", "century", "s", "ms")
	zoneNames = quoted("America/New_York", "UTC", "UTC+3", "Asia/Kathmandu", "EST", "Australia/Lord_Howe")
	likes     = quoted("van%", "%_", `\_id\%`, "%ß%", "ab", "ab%", "%É%", `%\\`, `a\`, "%i%", "")
	patterns  = quoted("der", `^\w+$`, `\bB`, "^[a-v]{2,}.*g$", `\d|_`, "(a|b)$", "[^a-z ]", "", "^$", `\.`, "a{1}", `[\w-]+\W`, "()")
	// textsFor are the constants that mean something to a function.
	textsFor = map[string][]string{
		"date_trunc": append(units[:len(units):len(units)], zoneNames...), "extract": units, "date_part": units, "timezone": zoneNames,
		"~~": likes, "!~~": likes, "~~*": likes, "!~~*": likes, "~": patterns, "!~": patterns, "~*": patterns, "!~*": patterns,
		"regexp_like": patterns, "regexp_substr": patterns, "format": quoted("%s", "é%s-%s", "%s%s%s ", "%%s", "%L", "%s%"),
		"regexp_replace": quoted("g", `\D`, "^[a-v]+", `n.*$`, `\W+`),
		"to_char":        quoted("YYYY-MM", "IYYY-IW Dy", "FMMonth YYYY", "HH12:MI am", "HH24", `"Q"Q BC`, "SS.US TZ", "J", "Mon CC RM", "DDTH", "Day D", "SSSS"),
	}
	typesOf = map[string][]string{
		"int": {"int4", "int2", "int8"}, "float": {"float8", "float4"}, "numeric": {"numeric", "numeric(6,1)", "numeric(3)"},
		"text": {"text", "varchar(2)"}, "bpchar": {"char(3)", "bpchar"},
	}
)

// calls spells every use of a row of the function table over the edge tables a and b.
func calls(name, args string) []string {
	if args == "..." {
		args = "text any any"
	}
	lists := [][]string{nil}
	for i, classes := range strings.Fields(args) {
		var operands []string
		for class := range strings.SplitSeq(classes, "|") {
			for _, column := range columnsOf[class] {
				operands = append(operands, []string{"a.", "b."}[i%2]+column)
			}
			if special := textsFor[name]; special != nil && class == "text" {
				operands = append(operands, special...)
			} else {
				operands = append(operands, constantsOf[class]...)
			}
		}
		var longer [][]string
		for _, list := range lists {
			for _, operand := range operands {
				longer = append(longer, append(list[:i:i], operand))
			}
		}
		lists = longer
	}
	var texts []string
	for _, list := range lists {
		joined := strings.Join(list, ", ")
		to, isCast := strings.CutPrefix(name, "::")
		switch {
		case !strings.Contains(joined, "a.") && !strings.Contains(joined, "b."):
		case isCast && typesOf[to] == nil:
			texts = append(texts, joined+name)
		case isCast:
			for _, t := range typesOf[to] {
				texts = append(texts, joined+"::"+t)
			}
		case name == "[]":
			texts = append(texts, fmt.Sprintf("(%s)[%s]", list[0], list[1]))
		case name[0] >= 'a' && name[0] <= 'z':
			texts = append(texts, fmt.Sprintf("pg_catalog.%s(%s)", name, joined))
		case len(list) == 1:
			texts = append(texts, name+" "+joined)
		default:
			texts = append(texts, strings.Join(list, " "+name+" "))
		}
	}
	return texts
}

// cross compares an expression over every pair of rows. One row's error would hide the others' values, so
// rows are then taken apart.
func cross(t *testing.T, pair e2e.Pair, expr, table string, wrap func(string) string) (accelerated bool) {
	t.Helper()
	var aliases []string
	for _, alias := range []string{"a", "b"} {
		if strings.Contains(expr, alias+".") {
			aliases = append(aliases, alias)
		}
	}
	var visit func(where string, depth int)
	visit = func(where string, depth int) {
		sql := fmt.Sprintf("SELECT %s.id, %s FROM %s WHERE %s ORDER BY %[1]s.id", strings.Join(aliases, ".id, "), expr,
			table+" "+strings.Join(aliases, ", "+table+" "), where)
		o := try(t, pair, int16(depth%2), wrap(sql))
		accelerated = accelerated || o.accelerated()
		if !o.same() || o.broken() {
			t.Errorf("%s\n\t%s", sql, o)
			return
		}
		if o.invalid() || depth == len(aliases) || !strings.Contains(o.route, "data_error") {
			return
		}
		for id := 1; id <= 7; id++ {
			visit(fmt.Sprintf("%s AND %s.id = %d", where, aliases[depth], id), depth+1)
		}
	}
	visit("true", 0)
	return accelerated
}

// TestFunctionTable crosses each row of the function table with edge values. EDGE_CALLS raises the number
// of spellings tried for each.
func TestFunctionTable(t *testing.T) {
	pair := serve(t, "edges.sql").Pair(t)
	pair.Both(t, "SET timezone = 'America/New_York'")
	random := rand.New(rand.NewPCG(uint64(setting("SEED", 1)), 0))
	for _, rule := range ducksql.Rules {
		for name := range strings.FieldsSeq(rule.Names) {
			texts := calls(name, rule.Args)
			random.Shuffle(len(texts), func(i, j int) { texts[i], texts[j] = texts[j], texts[i] })
			accelerated := 0
			for _, text := range texts {
				if cross(t, pair, text, "e", asItIs) {
					accelerated++
					cross(t, pair, text, "wild", asItIs)
				}
				if accelerated >= setting("EDGE_CALLS", 1) {
					break
				}
			}
			assert.Positive(t, accelerated, "%s(%s) was never accelerated", name, rule.Args)
		}
	}
}
