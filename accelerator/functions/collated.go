package functions

import (
	"container/heap"
	"errors"
	"strconv"
	"sync"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
	"accelproxy/internal/collation"
)

// collated is a function whose first operand is a constant that names a collation.
func collated(f duck.Function, call func(*collation.Collation, duck.Chunk, *duck.Vector) error) duck.Function {
	f.Parameters = append([]capi.Type{capi.TypeVarchar}, f.Parameters...)
	f.Call = func(in duck.Chunk, out *duck.Vector) error {
		c, err := collation.Open(string(in.Columns[0].Bytes(0)))
		if err != nil {
			return err
		}
		return call(c, duck.Chunk{Rows: in.Rows, Columns: in.Columns[1:]}, out)
	}
	return f
}

func collatedFunctions() []duck.Function {
	const text = capi.TypeVarchar
	mapping := func(name string, change func(c *collation.Collation, room, text []byte) []byte) duck.Function {
		return collated(duck.Function{Name: name, Parameters: []capi.Type{text}, Result: text}, func(c *collation.Collation, in duck.Chunk, out *duck.Vector) error {
			return texts(in, out, func(room []byte, in []duck.Vector, row int) ([]byte, error) {
				return change(c, room, in[0].Bytes(row)), nil
			})
		})
	}
	return []duck.Function{
		mapping("collated_lower", (*collation.Collation).AppendLower), mapping("collated_upper", (*collation.Collation).AppendUpper),
		collated(duck.Function{Name: "collated_compare", Parameters: []capi.Type{text, text}, Result: capi.TypeInteger}, compareTexts),
		collated(duck.Function{Name: "collated_ranks", Variadic: true, Result: text}, rankTexts),
		collated(duck.Function{
			Name: "collated_leads", Result: capi.TypeBoolean, Variadic: true, Volatile: true,
			Parameters: []capi.Type{text, capi.TypeBigInt, capi.TypeInteger, capi.TypeBoolean, capi.TypeBoolean, capi.TypeBoolean},
		}, markLeading),
	}
}

func registerExtremes(conn *duck.Conn) error {
	register := func(name string, sign int) error {
		return conn.RegisterExtreme(name, func(spec string) (duck.Precedes, error) {
			c, err := collation.Open(spec)
			return func(a, b []byte) bool { return sign*c.Compare(a, b) < 0 }, err
		})
	}
	return errors.Join(register("collated_min", 1), register("collated_max", -1))
}

func compareTexts(c *collation.Collation, in duck.Chunk, out *duck.Vector) error {
	return strictly(in, out, func(row int) error {
		*duck.At[int32](out, row) = int32(c.Compare(in.Columns[0].Bytes(row), in.Columns[1].Bytes(row)))
		return nil
	})
}

// rankTexts takes a list of texts without NULLs, and gives their places in the order, with commas between them.
func rankTexts(c *collation.Collation, in duck.Chunk, out *duck.Vector) error {
	return texts(in, out, func(room []byte, in []duck.Vector, row int) ([]byte, error) {
		for _, rank := range c.Ranks(duck.Texts(&in[0], row)) {
			room = append(strconv.AppendInt(room, int64(rank), 10), ',')
		}
		return room[:max(len(room)-1, 0)], nil
	})
}

// leaders are the first texts that a query has seen, as a heap with the last of them on top.
type leaders struct {
	mutex   sync.Mutex
	compare func(a, b []byte) int
	texts   [][]byte
}

func (l *leaders) Len() int           { return len(l.texts) }
func (l *leaders) Less(i, j int) bool { return l.compare(l.texts[i], l.texts[j]) > 0 }
func (l *leaders) Swap(i, j int)      { l.texts[i], l.texts[j] = l.texts[j], l.texts[i] }
func (l *leaders) Push(text any)      { l.texts = append(l.texts, text.([]byte)) } //nolint:forcetypeassert // only offer pushes
func (*leaders) Pop() any             { panic("leaders are only replaced") }

// offer notes a text, and returns the last of the first n, or nil while there are fewer.
func (l *leaders) offer(compare func(a, b []byte) int, n int, text []byte) (last []byte) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	switch l.compare = compare; {
	case text == nil:
	case len(l.texts) < n:
		heap.Push(l, append([]byte{}, text...))
	case n > 0 && compare(text, l.texts[0]) < 0:
		l.texts[0] = append([]byte{}, text...)
		heap.Fix(l, 0)
	}
	if n == 0 || len(l.texts) < n {
		return nil
	}
	return l.texts[0]
}

// markLeading is false for a text that n others precede. Its operands are the text, and then constants: the
// snapshot's handle, n, whether the order descends, whether NULLs come first, and whether ties with the last count.
func markLeading(c *collation.Collation, in duck.Chunk, out *duck.Vector) error {
	asker, err := findAsker(*duck.At[int64](&in.Columns[1], 0))
	if err != nil {
		return err
	}
	flag := func(column int) bool { return *duck.At[bool](&in.Columns[column], 0) }
	n, compare, nullsFirst, ties := int(*duck.At[int32](&in.Columns[2], 0)), c.Compare, flag(4), flag(5)
	if flag(3) {
		compare = func(a, b []byte) int { return c.Compare(b, a) }
	}
	best, leads := asker.leaders, duck.Values[bool](out, in.Rows)
	last := best.offer(compare, n, nil)
	for row := range leads {
		if !in.Columns[0].Valid(row) {
			leads[row] = nullsFirst || last == nil
			continue
		}
		text, order := in.Columns[0].Bytes(row), -1
		if last != nil {
			order = compare(text, last)
		}
		if leads[row] = order < 0 || order == 0 && ties; order < 0 {
			last = best.offer(compare, n, text)
		}
	}
	return nil
}
