package validate

import (
	"bytes"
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

const (
	// tolerance is how far apart two summaries may be, as a share of the larger.
	tolerance = 0.0001
	// floatNoise is what floats that cancel out may leave behind.
	floatNoise = 1e-6
)

// digest reduces a result in text format to what is compared, in constant memory.
type digest struct {
	types []uint32
	rows  int64
	// bag does not depend on the order of rows. sequence does, but sees only what a sort can tell apart.
	bag      uint64
	sequence *xxhash.Digest
	columns  []total
	elapsed  time.Duration
	buffer   []byte
}

// total is one column's summary.
type total struct {
	sum, magnitude float64
	// bytes adds up those of values that are no finite number. Items gathered in another order give the same.
	bytes float64
}

func newDigest(types []uint32) *digest {
	return &digest{types: types, sequence: xxhash.New(), columns: make([]total, len(types))}
}

func (d *digest) add(row [][]byte) {
	d.rows++
	d.bag += hashOf(&d.buffer, row)
	d.buffer = d.buffer[:0]
	for i, value := range row {
		d.columns[i].add(d.types[i], value)
		if sortable(d.types[i]) {
			d.buffer = wire.AppendValue(d.buffer, oneSpelling(d.types[i], value))
		}
	}
	_, _ = d.sequence.Write(d.buffer)
}

func hashOf(buffer *[]byte, values [][]byte) uint64 {
	*buffer = (*buffer)[:0]
	for _, value := range values {
		*buffer = wire.AppendValue(*buffer, value)
	}
	return xxhash.Sum64(*buffer)
}

func isFloat(oid uint32) bool { return oid == pgtype.Float4OID || oid == pgtype.Float8OID }

func (t *total) add(oid uint32, value []byte) {
	if isFloat(oid) || oid == pgtype.NumericOID || oid == pgtype.Int2OID || oid == pgtype.Int4OID || oid == pgtype.Int8OID {
		// The bound keeps the sum finite, and leaves out NaN.
		if n, err := strconv.ParseFloat(string(value), 64); err == nil && math.Abs(n) < 1e280 {
			t.sum, t.magnitude = t.sum+n, t.magnitude+math.Abs(n)
			return
		}
	}
	sum := 0
	for _, b := range value {
		sum += int(b)
	}
	if value == nil {
		sum = 1
	}
	t.bytes += float64(sum)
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
	s := &Side{Time: report.Of(d.elapsed), Rows: d.rows, Hash: fmt.Sprintf("%016x", hash)}
	for _, c := range d.columns {
		s.Summary += c.sum + c.bytes
	}
	return s
}

// answers are the digests of both sides.
type answers struct{ source, copy *digest }

func (a answers) sameRows() bool { return a.source.rows == a.copy.rows && a.source.bag == a.copy.bag }

func (a answers) same(ordered bool) bool {
	return a.sameRows() && (!ordered || a.source.sequence.Sum64() == a.copy.sequence.Sum64())
}

// apart names what differs by more than the tolerance, if anything does. Columns are compared one by one, so that
// a large one cannot drown the others.
func (a answers) apart() string {
	far := func(x, y float64) bool { return math.Abs(x-y) > tolerance*max(x, y) }
	if far(float64(a.source.rows), float64(a.copy.rows)) {
		return "the row counts differ"
	}
	for i, s := range a.source.columns {
		c := a.copy.columns[i]
		allowed := tolerance * max(s.magnitude, c.magnitude)
		if isFloat(a.source.types[i]) {
			allowed = max(allowed, floatNoise)
		}
		if math.Abs(s.sum-c.sum) > allowed || far(s.bytes, c.bytes) {
			return fmt.Sprintf("the values of column %d differ", i+1)
		}
	}
	return ""
}
