package wire

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
)

// Array builds the text of an array that PostgreSQL reads alike under any DateStyle, IntervalStyle and TimeZone.
type Array struct{ text []byte }

func (a *Array) separate() {
	if a.text == nil {
		a.text = append(a.text, '{')
	} else {
		a.text = append(a.text, ',')
	}
}

// AddText adds an item that is in text format. Nil is NULL.
func (a *Array) AddText(item []byte) {
	if a.separate(); item == nil {
		a.text = append(a.text, "NULL"...)
		return
	}
	a.text = append(a.text, '"')
	for at := bytes.IndexAny(item, `"\`); at >= 0; at = bytes.IndexAny(item, `"\`) {
		a.text, item = append(append(a.text, item[:at]...), '\\', item[at]), item[at+1:]
	}
	a.text = append(append(a.text, item...), '"')
}

// AddBinary adds an item in the binary format of a boolean, an integer, a float, a uuid, or a date or time type.
func (a *Array) AddBinary(oid uint32, item []byte) {
	if item == nil {
		a.AddText(nil)
		return
	}
	a.separate()
	switch n := Signed(item); oid {
	case pgtype.UUIDOID:
		a.text = hex.AppendEncode(a.text, item)
	case pgtype.Float4OID:
		a.text = appendFloat(a.text, float64(math.Float32frombits(binary.BigEndian.Uint32(item))), n < 0, 32)
	case pgtype.Float8OID:
		a.text = appendFloat(a.text, math.Float64frombits(uint64(n)), n < 0, 64)
	case pgtype.DateOID:
		a.text = appendMoment(a.text, n, math.MaxInt32, n*secondsPerDay, 0, "-01-02")
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		a.text = appendMoment(a.text, n, math.MaxInt64, n/1e6, n%1e6, "-01-02 15:04:05.999999+00")
	case pgtype.TimeOID:
		a.text = appendClock(a.text, uint64(n))
	case pgtype.IntervalOID:
		a.text = appendInterval(a.text, Signed(item[12:]), Signed(item[8:12]), Signed(item[:8]))
	default:
		a.text = strconv.AppendInt(a.text, n, 10)
	}
}

// Size is about the length of Text.
func (a *Array) Size() int { return len(a.text) }

// Text ends the array.
func (a *Array) Text() []byte {
	if a.text == nil {
		return []byte("{}")
	}
	return append(a.text, '}')
}

// Signed reads a big-endian integer.
func Signed(data []byte) int64 {
	n := int64(int8(data[0]))
	for _, b := range data[1:] {
		n = n<<8 | int64(b)
	}
	return n
}

func appendFloat(to []byte, f float64, negative bool, bits int) []byte {
	if math.IsNaN(f) && negative {
		to = append(to, '-')
	}
	return strconv.AppendFloat(to, f, 'g', -1, bits)
}

const (
	secondsPerDay = 86_400
	// epoch is PostgreSQL's, 2000-01-01, in Unix time.
	epoch = 10_957 * secondsPerDay
)

func appendMoment(to []byte, raw, infinity, seconds, micros int64, afterYear string) []byte {
	switch raw {
	case infinity:
		return append(to, "infinity"...)
	case -infinity - 1:
		return append(to, "-infinity"...)
	}
	at := time.Unix(epoch+seconds, micros*1000).UTC()
	year, era := at.Year(), ""
	if year <= 0 {
		year, era = 1-year, " BC"
	}
	return append(at.AppendFormat(fmt.Appendf(to, "%04d", year), afterYear), era...)
}

func appendClock(to []byte, micros uint64) []byte {
	seconds := micros / 1e6
	return fmt.Appendf(to, "%02d:%02d:%02d.%06d", seconds/3600, seconds/60%60, seconds%60, micros%1e6)
}

// appendInterval signs every field: under IntervalStyle sql_standard a leading minus would stand for all.
func appendInterval(to []byte, months, days, micros int64) []byte {
	to = fmt.Appendf(to, "%+d mons %+d days ", months, days)
	if micros < 0 {
		return appendClock(append(to, '-'), -uint64(micros))
	}
	return appendClock(append(to, '+'), uint64(micros))
}
