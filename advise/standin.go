package advise

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/internal/sqltext"
)

// mostParams is PostgreSQL's limit.
const mostParams = 65535

// draft is a recorded statement on its way back to one that PostgreSQL accepts. Recording put parameters in place
// of literals, also where the grammar takes none, and lost their types. A draft is only planned, never run.
type draft struct {
	sql    string
	types  []uint32
	params []place
}

// place is where a parameter stands.
type place struct {
	index, at int
	// compared is set where the other operand gives the type.
	compared bool
}

const (
	value      = "?value"
	sampleDate = "2024-01-01"
)

// after has the literal that can follow some words.
var after = map[string]string{
	"interval": "'1'", "date": "'" + sampleDate + "'", "timestamp": "'" + sampleDate + "'", "timestamptz": "'" + sampleDate + "'",
	"with time zone": "'" + sampleDate + "'", "without time zone": "'" + sampleDate + "'", "at time zone": "'UTC'", "time": "'12:00'",
	"extract (": "'day'", "date_trunc (": "'day'", "date_part (": "'day'", "numeric": "'1'", "text": "'a'", "escape": "'!'",
}

var valueTokens = []pg.Token{pg.Token_PARAM, pg.Token_SCONST, pg.Token_ICONST, pg.Token_FCONST}

var comparisons = []string{"=", "<>", "!=", "when", "like"}

var samples = map[uint32]string{
	pgtype.Int2OID: "1", pgtype.Int4OID: "1", pgtype.Int8OID: "1", pgtype.NumericOID: "1", pgtype.Float4OID: "1", pgtype.Float8OID: "1",
	pgtype.TextOID: "a", pgtype.VarcharOID: "a", pgtype.BPCharOID: "a", pgtype.BoolOID: "t", pgtype.IntervalOID: "1 day",
	pgtype.DateOID: sampleDate, pgtype.TimestampOID: sampleDate, pgtype.TimestamptzOID: sampleDate,
}

func newDraft(sql string) (*draft, error) {
	tokens, err := sqltext.Scan(sql)
	if err != nil {
		return nil, err
	}
	// words have one mark for all values, and texts what is written.
	words, texts := make([]string, len(tokens)), make([]string, len(tokens))
	for i, t := range tokens {
		texts[i] = sql[t.Start:t.End]
		if words[i] = strings.ToLower(texts[i]); slices.Contains(valueTokens, t.Token) || i > 1 && words[i-2] == "extract" {
			words[i] = value
		}
	}
	rejoin(words, texts)
	before := func(i, n int) string { return strings.Join(words[max(i-n, 0):i], " ") }
	d := &draft{}
	var text strings.Builder
	var end int32
	for i, t := range tokens {
		if words[i] != value {
			continue
		}
		start, number := t.Start, paramOf(texts[i])
		literal := cmp.Or(after[before(i, 3)], after[before(i, 2)], after[before(i, 1)])
		if number > 0 && literal != "" {
			texts[i], number = literal, 0
		} else if number > 0 && i > 0 && tokens[i-1].Token == pg.Token_IDENT {
			// A type's name, as in inet $1.
			start = tokens[i-1].Start
			texts[i] += "::" + texts[i-1]
		}
		text.WriteString(sql[end:start])
		if number > 0 {
			d.types = append(d.types, make([]uint32, max(number-len(d.types), 0))...)
			d.params = append(d.params, place{number - 1, text.Len(), slices.Contains(comparisons, before(i, 1))})
		}
		text.WriteString(texts[i])
		end = t.End
	}
	// A number that is no longer used still needs a type.
	for i := range d.types {
		d.types[i] = pgtype.TextOID
	}
	for _, p := range d.params {
		d.types[p.index] = 0
	}
	d.sql = text.String() + sql[end:]
	return d, nil
}

// paramOf is a parameter's number, or 0 for anything else.
func paramOf(text string) int {
	digits, marked := strings.CutPrefix(text, "$")
	if number, err := strconv.Atoi(digits); marked && err == nil && number <= mostParams {
		return number
	}
	return 0
}

// mostKeys bounds the expressions that rejoin searches for.
const mostKeys = 200

var keyEnds = []string{",", ")", ";", "asc", "desc", "nulls", "having", "order", "limit", "offset", "fetch", "window", "union", "except", "intersect", "rows", "range"}

// rejoin makes each expression of a GROUP BY or an ORDER BY the same as its repeats again. Recording gave each its
// own parameters, and left some their literals.
func rejoin(words, texts []string) {
	keys := 0
	for at := 0; at < len(words) && keys < mostKeys; at++ {
		for more := words[at] == "by"; more; more = at < len(words) && words[at] == "," {
			start := at + 1
			for depth := 0; ; {
				if at++; at == len(words) || depth == 0 && slices.Contains(keyEnds, words[at]) {
					break
				}
				depth += strings.Count(words[at], "(") - strings.Count(words[at], ")")
			}
			if key := words[start:at]; len(key) > 1 && slices.Contains(key, value) && keys < mostKeys {
				keys++
				unify(words, texts, key)
			}
			for at < len(words) && slices.Contains([]string{"asc", "desc", "nulls", "first", "last"}, words[at]) {
				at++
			}
		}
	}
}

func unify(words, texts, key []string) {
	var repeats []int
	for at := range len(words) - len(key) + 1 {
		if slices.Equal(words[at:at+len(key)], key) {
			repeats = append(repeats, at)
		}
	}
	for i, word := range key {
		chosen := texts[repeats[0]+i]
		for _, at := range repeats {
			if paramOf(texts[at+i]) == 0 {
				chosen = texts[at+i]
			}
		}
		for _, at := range repeats {
			if word == value && paramOf(texts[at+i]) > 0 {
				texts[at+i] = chosen
			}
		}
	}
}
