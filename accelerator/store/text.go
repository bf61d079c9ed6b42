package store

import (
	"bytes"
	"encoding/hex"
	"math"
	"strconv"
	"time"

	"accelproxy/accelerator/duck"
	"accelproxy/internal/replica"
)

// textSetters read PostgreSQL's output under the settings named at replica.Kind.
var textSetters = map[replica.Kind]setter{
	replica.Boolean:  sized(1, func(c *column, row int, v []byte) { put(c, row, v[0] == 't') }),
	replica.Smallint: textInteger[int16], replica.Integer: textInteger[int32], replica.Bigint: textInteger[int64],
	replica.Float: textFloat(32), replica.Double: textFloat(64),
	replica.Decimal: (*column).textDecimal, replica.UUID: (*column).textUUID,
	replica.Date: (*column).textDate, replica.Time: (*column).textTime,
	replica.Timestamp: (*column).textTimestamp, replica.Interval: (*column).textInterval,
}

// scanner reads numbers and separators. After a mismatch, bad is set and what it returns means nothing.
type scanner struct {
	rest []byte
	bad  bool
}

func (s *scanner) done() bool { return !s.bad && len(s.rest) == 0 }

func (s *scanner) skip(prefix string) (found bool) {
	if found = len(s.rest) >= len(prefix) && string(s.rest[:len(prefix)]) == prefix; found {
		s.rest = s.rest[len(prefix):]
	}
	return found
}

func (s *scanner) sign() int64 {
	if s.skip("-") {
		return -1
	}
	s.skip("+")
	return 1
}

// number wraps around at 2^63, so that the least integer comes out right once its sign is applied.
func (s *scanner) number() (n int64) {
	i := 0
	for ; i < len(s.rest) && s.rest[i]-'0' < 10; i++ {
		n = n*10 + int64(s.rest[i]-'0')
	}
	s.rest, s.bad = s.rest[i:], s.bad || i == 0
	return n
}

func (s *scanner) after(separator string) int64 {
	s.bad = !s.skip(separator) || s.bad
	return s.number()
}

// clock returns microseconds.
func (s *scanner) clock() int64 {
	micros := ((s.number()*60+s.after(":"))*60 + s.after(":")) * 1e6
	if s.skip(".") {
		before := len(s.rest)
		fraction := s.number()
		micros += fraction * int64(powersOfTen[max(0, 6-(before-len(s.rest)))])
	}
	return micros
}

// date returns days since 2000. It takes the era from the end of the text.
func (s *scanner) date() int64 {
	year, month, day := s.number(), s.after("-"), s.after("-")
	var bc bool
	if s.rest, bc = bytes.CutSuffix(s.rest, []byte(" BC")); bc {
		year = 1 - year
	}
	return time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC).Unix()/86400 - epochDays
}

// infinite returns the value for an infinity, if v is one.
func infinite[T any](v []byte, low, high T) (T, bool) {
	if string(v) == "-infinity" {
		return low, true
	}
	return high, string(v) == "infinity"
}

func textInteger[T int16 | int32 | int64](c *column, row int, v []byte) bool {
	s := scanner{rest: v}
	putInteger(c, row, T(s.sign()*s.number()))
	return s.done()
}

func textFloat(bits int) setter {
	return func(c *column, row int, v []byte) bool {
		f, err := strconv.ParseFloat(string(v), bits)
		c.float(row, f)
		return err == nil
	}
}

func (c *column) textUUID(row int, v []byte) bool {
	if len(v) != 36 {
		return false
	}
	digits := make([]byte, 0, 32)
	digits = append(append(append(append(append(digits, v[:8]...), v[9:13]...), v[14:18]...), v[19:23]...), v[24:]...)
	var raw [16]byte
	_, err := hex.Decode(raw[:], digits)
	c.uuid(row, raw[:])
	return err == nil
}

func (c *column) textDate(row int, v []byte) bool {
	if days, ok := infinite[int32](v, math.MinInt32, math.MaxInt32); ok {
		c.date(row, days)
		return true
	}
	s := scanner{rest: v}
	c.date(row, int32(s.date()))
	return s.done()
}

func (c *column) textTime(row int, v []byte) bool {
	s := scanner{rest: v}
	put(c, row, s.clock())
	return s.done()
}

func (c *column) textTimestamp(row int, v []byte) bool {
	if micros, ok := infinite[int64](v, math.MinInt64, math.MaxInt64); ok {
		c.timestamp(row, micros)
		return true
	}
	s := scanner{rest: v}
	days := s.date()
	s.skip(" ")
	c.timestamp(row, days*dayMicros+s.clock())
	s.skip("+00")
	return s.done()
}

// textInterval reads, for example, "-1 years -2 mons +3 days -04:05:06.7".
func (c *column) textInterval(row int, v []byte) bool {
	if value, ok := infinite(v, beginlessInterval, endlessInterval); ok {
		c.interval(row, value)
		return true
	}
	var value duck.Interval
	s := scanner{rest: v}
	for len(s.rest) > 0 && !s.bad {
		sign := s.sign()
		start := s.rest
		switch n := int32(sign * s.number()); {
		case s.skip(" year"):
			value.Months += 12 * n
		case s.skip(" mon"):
			value.Months += n
		case s.skip(" day"):
			value.Days = n
		default:
			s.rest = start
			value.Micros = sign * s.clock()
		}
		s.skip("s")
		s.skip(" ")
	}
	c.interval(row, value)
	return s.done()
}
