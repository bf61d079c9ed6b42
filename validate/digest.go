package validate

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/internal/report"
	"accelproxy/internal/wire"
)

// mostApproximate is how many numbers of one result are kept, to be compared one by one. Past it, their totals are.
const mostApproximate = 4 << 20

// strictness is how a column is compared once the hashes have differed.
type strictness int

const (
	// exact takes equal values for the same, however they are spelled: any of them can stand for its group.
	exact strictness = iota
	// approximate is for floats, which are added in any order.
	approximate
	// unordered is for items that are gathered in any order.
	unordered
	// undecided is for a column in which PostgreSQL's own answer varies.
	undecided
)

// digest reduces a result in text format to what is compared, in bounded memory.
type digest struct {
	types []uint32
	rows  int64
	// bag does not depend on the order of rows. sequence does, but sees only what a sort can tell apart.
	bag      uint64
	sequence *xxhash.Digest
	// summary adds up the numbers, and the bytes of all else. It is only reported.
	summary float64
	elapsed time.Duration
	buffer  []byte

	// The rest is for a query, whose columns have a strictness. A row's group is the hash of what must match exactly.
	columns       []columnDigest
	groupBag      uint64
	groupSequence *xxhash.Digest
	// groups has each row's, if there are approximate columns. kept counts their numbers.
	groups []uint64
	kept   int
	parts  []byte
}

// columnDigest is one column by itself.
type columnDigest struct {
	strictness
	bag            uint64
	numbers        []float64
	sum, magnitude float64
}

// newDigest takes no strictness for a table.
func newDigest(types []uint32, strict []strictness) *digest {
	d := &digest{types: types, sequence: xxhash.New(), groupSequence: xxhash.New()}
	for _, s := range strict {
		d.columns = append(d.columns, columnDigest{strictness: s})
	}
	return d
}

func (d *digest) add(row [][]byte) {
	d.rows++
	d.bag += hashOf(&d.buffer, row)
	d.buffer, d.parts = d.buffer[:0], d.parts[:0]
	for i, value := range row {
		number, finite := numberIn(d.types[i], value)
		if d.summary += number; !finite {
			d.summary += byteSum(value)
		}
		value = oneSpelling(d.types[i], value)
		if sortable(d.types[i]) {
			d.buffer = wire.AppendValue(d.buffer, value)
		}
		if d.columns != nil {
			d.parts = binary.LittleEndian.AppendUint64(d.parts, d.addValue(&d.columns[i], value, number, finite))
		}
	}
	_, _ = d.sequence.Write(d.buffer)
	group := xxhash.Sum64(d.parts)
	d.groupBag += group
	_, _ = d.groupSequence.Write(d.parts)
	if d.kept > 0 && d.whole() {
		d.groups = append(d.groups, group)
	}
}

// addValue returns the value's part in its row's group.
func (d *digest) addValue(c *columnDigest, value []byte, number float64, finite bool) (part uint64) {
	switch {
	case c.strictness == undecided, c.strictness == approximate && finite:
	case value == nil:
		part = 1
	case c.strictness == unordered:
		part = itemsHash(value)
	default:
		part = xxhash.Sum64(value)
	}
	if c.strictness == approximate {
		c.sum, c.magnitude = c.sum+number, c.magnitude+math.Abs(number)
		if d.kept++; d.whole() {
			c.numbers = append(c.numbers, number)
		}
	}
	c.bag += part
	return part
}

// whole reports whether every approximate number has been kept.
func (d *digest) whole() bool { return d.kept <= mostApproximate }

// itemsHash is the same for any order of the bytes, since the delimiter of a string_agg can be anything.
func itemsHash(value []byte) (hash uint64) {
	for i := range value {
		hash += xxhash.Sum64(value[i : i+1])
	}
	return hash
}

func hashOf(buffer *[]byte, values [][]byte) uint64 {
	*buffer = (*buffer)[:0]
	for _, value := range values {
		*buffer = wire.AppendValue(*buffer, value)
	}
	return xxhash.Sum64(*buffer)
}

func isFloat(oid uint32) bool { return oid == pgtype.Float4OID || oid == pgtype.Float8OID }

func isNumber(oid uint32) bool {
	return isFloat(oid) || oid == pgtype.NumericOID || oid == pgtype.Int2OID || oid == pgtype.Int4OID || oid == pgtype.Int8OID
}

// numberIn leaves out NaN, and what is so large that a sum would not be finite.
func numberIn(oid uint32, value []byte) (number float64, finite bool) {
	if isNumber(oid) {
		if n, err := strconv.ParseFloat(string(value), 64); err == nil && math.Abs(n) < 1e280 {
			return n, true
		}
	}
	return 0, false
}

func byteSum(value []byte) float64 {
	sum := 0
	for _, b := range value {
		sum += int(b)
	}
	if value == nil {
		sum = 1
	}
	return float64(sum)
}

// unsortable types have no order, or equal values that are printed differently.
var unsortable = []uint32{
	pgtype.JSONOID, pgtype.JSONBOID, pgtype.XMLOID, pgtype.IntervalOID, pgtype.RecordOID, pgtype.JSONArrayOID, pgtype.JSONBArrayOID,
	pgtype.NumericArrayOID, pgtype.IntervalArrayOID, pgtype.NumrangeOID, pgtype.PointOID, pgtype.LsegOID, pgtype.PathOID,
	pgtype.BoxOID, pgtype.PolygonOID, pgtype.LineOID, pgtype.CircleOID,
}

func sortable(oid uint32) bool { return !slices.Contains(unsortable, oid) }

// oneSpelling gives equal values the same text.
func oneSpelling(oid uint32, value []byte) []byte {
	switch {
	case oid == pgtype.NumericOID && bytes.IndexByte(value, '.') >= 0:
		return bytes.TrimSuffix(bytes.TrimRight(value, "0"), []byte("."))
	case isFloat(oid) && string(value) == "-0":
		return value[1:]
	case oid == pgtype.BPCharOID && value != nil:
		return append([]byte{}, bytes.TrimRight(value, " ")...)
	}
	return value
}

func (d *digest) side(ordered bool) *Side {
	hash := d.bag
	if ordered {
		hash += d.sequence.Sum64()
	}
	return &Side{Time: report.Of(d.elapsed), Rows: d.rows, Hash: fmt.Sprintf("%016x", hash), Summary: d.summary}
}
