package ducksql

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
	"accelproxy/offload/pgsql"
)

const (
	microsPerSecond = 1_000_000
	microsPerDay    = 86_400 * microsPerSecond
	// epochDays separates PostgreSQL's epoch, 2000, from DuckDB's, 1970.
	epochDays = 10_957
	// maxTargets stays under PostgreSQL's limit on a select list.
	maxTargets = 1000
)

// constant is a value that is known while printing.
type constant struct {
	expr *tree.Expr
	null bool
	// text is set for the types held as text, and for others that no integer gives. float is set for floats, and
	// integer for integers, days and microseconds.
	text         string
	float        float64
	integer      int64
	months, days int32
}

// Format is the format code in which a type's values travel: binary, except for those held as text.
func Format(t *tree.Type) int16 {
	if KindOf(t) == replica.Varchar {
		return 0
	}
	return 1
}

var plainNumber = regexp.MustCompile(`^(0|-?[1-9]\d*)(\.\d+)?$`)

// obvious reads the literals that need no help from PostgreSQL.
func obvious(e *tree.Expr) (value, bool) {
	if e.Op == tree.Cast && e.Mods == nil && e.Element == nil && e.Args[0].Op == tree.Literal && widens(e.Args[0].Type, e.Type) {
		e = &tree.Expr{Op: tree.Literal, Type: e.Type, Text: e.Args[0].Text}
	}
	switch {
	case e.Op == tree.Null:
		return decode(e, e.Type, nil), true
	case e.Op != tree.Literal:
	case e.Type.Is("text", "varchar", "bpchar"), e.Type.Is("numeric") && plainNumber.MatchString(e.Text):
		return decode(e, e.Type, []byte(e.Text)), true
	case e.Type.Is("int4", "int8"):
		if n, err := strconv.ParseInt(e.Text, 10, 64); err == nil && (e.Type.Is("int8") || n == int64(int32(n))) {
			return decode(e, e.Type, binary.BigEndian.AppendUint64(nil, uint64(n))), true
		}
	}
	return value{}, false
}

// widens reports a cast that leaves a literal's text as it is.
func widens(from, to *tree.Type) bool {
	return from.Is("int4", "int8") && to.Is("int8", "numeric") || class(from) == "text" && class(to) == "text"
}

// fold has PostgreSQL evaluate constants, in as few queries as it can.
func (p *printer) fold(exprs []*tree.Expr) {
	var pending []*tree.Expr
	for _, e := range exprs {
		if _, ok := obvious(e); !ok && e.Op != tree.Once {
			pending = append(pending, e)
		}
	}
	for chunk := range slices.Chunk(pending, maxTargets) {
		texts := mapped(chunk, pgsql.Constant)
		formats := mapped(chunk, func(e *tree.Expr) int16 { return Format(e.Type) })
		for row := range eligibility.Must(p.source.Evaluate("SELECT "+list(texts), formats)).All() {
			for i, e := range chunk {
				p.constants[texts[i]] = decode(e, e.Type, row[i])
			}
		}
	}
}

func (p *printer) constant(e *tree.Expr) value {
	v, ok := obvious(e)
	if e.Op == tree.Once {
		v = p.once(e)
	} else if !ok {
		p.checkTravels(e.Type)
		text := pgsql.Constant(e)
		if _, ok = p.constants[text]; !ok {
			p.fold([]*tree.Expr{e})
		}
		v = p.constants[text]
	}
	v.collation = e.Collation
	return v
}

// OnceSQL is the expression for PostgreSQL that gives the value of a tree.Once.
func OnceSQL(e *tree.Expr) string {
	if e.Value.Constant {
		return pgsql.Constant(e.Value)
	}
	return "ARRAY(SELECT " + pgsql.Constant(e.Value) + ")"
}

// once is a constant without an expression, so that PostgreSQL is sent its value and never evaluates it again. It is
// not given where the backend stays at one snapshot.
func (p *printer) once(e *tree.Expr) value {
	p.checkTravels(e.Type)
	sql := OnceSQL(e)
	if data, ok := p.given[sql]; ok {
		return decode(nil, e.Type, data)
	}
	for row := range eligibility.Must(p.source.Evaluate("SELECT "+sql, []int16{Format(e.Type)})).All() {
		p.constants[sql] = decode(nil, e.Type, row[0])
	}
	return p.constants[sql]
}

// elements returns the items of a constant array that is not NULL, as values of type t.
func (p *printer) elements(array value, t *tree.Type) (items []value) {
	if Textual(t) || class(t) == "int" || t.Is("uuid") {
		var texts pgtype.FlatArray[[]byte]
		if err := pgtype.NewMap().Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(array.known.text), &texts); err != nil {
			eligibility.Abandon(err)
		}
		return mapped(texts, func(text []byte) value {
			if text != nil && class(t) == "int" {
				text = binary.BigEndian.AppendUint64(nil, uint64(eligibility.Must(strconv.ParseInt(string(text), 10, 64))))
			} else if text != nil && t.Is("uuid") {
				text = eligibility.Must(hex.DecodeString(strings.ReplaceAll(string(text), "-", "")))
			}
			return decode(nil, t, text)
		})
	}
	if array.known.expr == nil {
		// In a statement, a function's result could reach the source's log.
		eligibility.Unsupportedf("the items of a function's array of %s", t.SQL)
	}
	sql := "SELECT pg_catalog.unnest(" + pgsql.Constant(array.known.expr) + ")"
	for row := range eligibility.Must(p.source.Evaluate(sql, []int16{Format(t)})).All() {
		items = append(items, decode(nil, t, row[0]))
	}
	return items
}

// evaluateText has PostgreSQL compute a constant of the printer's own.
func (p *printer) evaluateText(sql string) string {
	if _, ok := p.constants[sql]; !ok {
		for row := range eligibility.Must(p.source.Evaluate("SELECT "+sql, nil)).All() {
			p.constants[sql] = decode(nil, tree.TextType, row[0])
		}
	}
	return p.constants[sql].known.text
}

func quoteTrimmed(text string) string { return wire.Quote(strings.TrimRight(text, " ")) }

// decode turns a value in the Format of its type into a literal.
func decode(e *tree.Expr, t *tree.Type, data []byte) value {
	k := &constant{expr: e, null: data == nil}
	v := value{typ: t, known: k}
	kind := KindOf(t)
	switch {
	case t.Is("numeric"):
		k.text = string(data)
		return numberLiteral(v)
	case data == nil:
		v.sql = cast("NULL", v.kind())
	case kind == replica.Varchar:
		k.text = string(data)
		v.sql = wire.Quote(k.text)
	case kind == replica.Boolean:
		k.integer, v.sql = wire.Signed(data), fmt.Sprint(data[0] != 0)
	case kind == replica.UUID:
		k.text = fmt.Sprintf("%x", data)
	case kind == replica.Float, kind == replica.Double:
		if k.float = math.Float64frombits(uint64(wire.Signed(data))); kind == replica.Float {
			k.float = float64(math.Float32frombits(binary.BigEndian.Uint32(data)))
		}
		v.special, v.whole = math.IsNaN(k.float) || math.IsInf(k.float, 0), k.float == math.Trunc(k.float) && math.Abs(k.float) < 1<<31
		k.text = strings.TrimPrefix(strconv.FormatFloat(k.float, 'g', -1, 8*len(data)), "+")
	case kind == replica.Interval:
		k.integer, k.days, k.months = wire.Signed(data[:8]), int32(wire.Signed(data[8:12])), int32(wire.Signed(data[12:]))
		if k.months == math.MaxInt32 || k.months == math.MinInt32 {
			eligibility.Unsupportedf("an infinite interval")
		}
		v.sql = interval(fmt.Sprint(k.months), fmt.Sprint(k.days), fmt.Sprint(k.integer))
	case kind == replica.Date, kind == replica.Timestamp, kind == replica.Time:
		k.integer = wire.Signed(data)
		v.sql, k.text = moment(kind, k.integer)
		v.special = strings.HasSuffix(k.text, "infinity")
	default:
		k.integer = wire.Signed(data)
		v.sql = cast(fmt.Sprint(k.integer), v.kind())
	}
	if v.sql == "" {
		v.sql = cast(wire.Quote(k.text), v.kind())
	}
	return v
}

// moment gives either an expression, or a text to cast.
func moment(kind replica.Kind, n int64) (sql, text string) {
	switch {
	case kind == replica.Time:
		seconds := n / microsPerSecond
		return "", fmt.Sprintf("%02d:%02d:%02d.%06d", seconds/3600, seconds/60%60, seconds%60, n%microsPerSecond)
	case n == math.MaxInt64, kind == replica.Date && n == math.MaxInt32:
		return "", "infinity"
	case n == math.MinInt64, kind == replica.Date && n == math.MinInt32:
		return "", "-infinity"
	case kind == replica.Date:
		return fmt.Sprintf("(DATE '2000-01-01' + (%d))", n), ""
	case n >= math.MaxInt64-epochDays*microsPerDay:
		eligibility.Unsupportedf("a timestamp beyond DuckDB's range")
	}
	return fmt.Sprintf("make_timestamp(%d)", n+epochDays*microsPerDay), ""
}

// text returns a constant's text, if it is one.
func (v value) text() (string, bool) {
	if v.known == nil || v.known.null {
		return "", false
	}
	return v.known.text, true
}

// within returns an integer constant, if it is one and lies in the range.
func (v value) within(low, high int64) (int, bool) {
	if v.known == nil || v.known.null || v.known.integer < low || v.known.integer > high {
		return 0, false
	}
	return int(v.known.integer), true
}
