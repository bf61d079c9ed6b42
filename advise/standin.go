package advise

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/frontend"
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
type place struct{ index, at int }

const sampleDate = "2024-01-01"

// after has the literal that can follow some words.
var after = map[string]string{
	"interval": "'1'", "date": "'" + sampleDate + "'", "timestamp": "'" + sampleDate + "'", "timestamptz": "'" + sampleDate + "'",
	"with time zone": "'" + sampleDate + "'", "without time zone": "'" + sampleDate + "'", "at time zone": "'UTC'", "time": "'12:00'",
	"extract (": "'day'", "date_trunc (": "'day'", "date_part (": "'day'", "numeric": "'1'", "text": "'a'", "jsonb": "'{}'", "escape": "'!'",
}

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
	words := make([]string, len(tokens))
	for i, t := range tokens {
		if words[i] = strings.ToLower(sql[t.Start:t.End]); t.Token == pg.Token_PARAM || isLiteral(t) {
			words[i] = "?"
		}
	}
	// A GROUP BY keeps its literals where it repeats the select list, and the two must match again.
	around := func(i int) string { return strings.Join(words[max(i-2, 0):min(i+2, len(words))], " ") }
	twins := map[string]string{}
	for i, t := range tokens {
		if isLiteral(t) && i > 0 && words[i-1] != "by" && (t.Token == pg.Token_SCONST || words[max(i-2, 0)] != "?") {
			twins[around(i)] = sql[t.Start:t.End]
		}
	}
	d := &draft{}
	var text strings.Builder
	var end int32
	for i, t := range tokens {
		number, _ := strconv.Atoi(strings.TrimPrefix(sql[t.Start:t.End], "$"))
		if t.Token != pg.Token_PARAM || number < 1 || number > mostParams {
			continue
		}
		text.WriteString(sql[end:t.Start])
		end, d.types = t.End, append(d.types, make([]uint32, max(number-len(d.types), 0))...)
		literal := twins[around(i)]
		for n := 1; n <= min(3, i); n++ {
			literal = cmp.Or(literal, after[strings.Join(words[i-n:i], " ")])
		}
		if literal == "" {
			d.params = append(d.params, place{number - 1, text.Len()})
		}
		text.WriteString(cmp.Or(literal, sql[t.Start:t.End]))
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

func isLiteral(t *pg.ScanToken) bool {
	return t.Token == pg.Token_SCONST || t.Token == pg.Token_ICONST || t.Token == pg.Token_FCONST
}

const (
	// mostGuesses bounds the errors that one statement leaves in the source's log.
	mostGuesses = 24
	neighbours  = 4

	indeterminateType = "42P18"
)

var (
	paramNumber = regexp.MustCompile(`\$(\d+)`)
	// typeErrors are a missing or ambiguous function or operator, and types that cannot be matched or cast.
	typeErrors = []string{"42883", "42725", "42804", "42846", indeterminateType}
)

// describe finds types for the parameters. Where PostgreSQL cannot infer one, it tries some on the parameters
// nearest to the error, and keeps the first with which that error goes away.
func (d *draft) describe(try func(sql string, types []uint32) (frontend.Call, error)) (frontend.Call, error) {
	call, err := try(d.sql, d.types)
	for guesses := 0; ; {
		stuck, ok := errors.AsType[*pgconn.PgError](err)
		if !ok || !slices.Contains(typeErrors, stuck.Code) {
			return call, err
		}
		moved := false
		for _, types := range d.guesses(stuck) {
			if guesses++; guesses > mostGuesses {
				break
			}
			next, failure := try(d.sql, types)
			if again, ok := errors.AsType[*pgconn.PgError](failure); !ok || again.Position > stuck.Position || again.Code == indeterminateType && *again != *stuck {
				call, err, d.types, moved = next, failure, types, true
				break
			}
		}
		if !moved {
			return call, err
		}
	}
}

func (d *draft) guesses(stuck *pgconn.PgError) (all [][]uint32) {
	open := slices.DeleteFunc(slices.Clone(d.params), func(p place) bool { return d.types[p.index] != 0 })
	if match := paramNumber.FindStringSubmatch(stuck.Message); match != nil {
		open = slices.DeleteFunc(open, func(p place) bool { return strconv.Itoa(p.index+1) != match[1] })
	}
	distance := func(p place) int { return max(p.at-int(stuck.Position), 2*(int(stuck.Position)-p.at)) }
	slices.SortFunc(open, func(a, b place) int { return distance(a) - distance(b) })
	for _, p := range open[:min(len(open), neighbours)] {
		for _, oid := range []uint32{pgtype.Int4OID, pgtype.TextOID} {
			types := slices.Clone(d.types)
			types[p.index] = oid
			all = append(all, types)
		}
	}
	return all
}
