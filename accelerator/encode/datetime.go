package encode

import (
	"errors"
	"math"
	"strconv"
	"time"

	"accelproxy/accelerator/duck"
)

const (
	secondMicros = 1_000_000
	daySeconds   = 86400
	dayMicros    = daySeconds * secondMicros
	// DuckDB counts from 1970, PostgreSQL from 2000.
	epochDays   = 10957
	epochMicros = epochDays * dayMicros
	// PostgreSQL's dates run from 4714-11-24 BC to 5874897-12-31.
	firstDay, lastDay = -2440588, 2145042905
)

var (
	errDateRange      = errors.New("date out of range")
	errTimestampRange = errors.New("timestamp out of range")
	errIntervalRange  = errors.New("interval out of range")
)

// SourceDate gives PostgreSQL's own count. Both use the extreme values as infinities, except that
// DuckDB's negative one is the opposite of its positive one.
func SourceDate(days int32) (int32, error) {
	switch {
	case days == math.MaxInt32:
		return days, nil
	case days == -math.MaxInt32:
		return math.MinInt32, nil
	case days < firstDay || days > lastDay:
		return 0, errDateRange
	}
	return days - epochDays, nil
}

// SourceTimestamp is the same for a timestamp.
func SourceTimestamp(micros int64) (int64, error) {
	switch {
	case micros == math.MaxInt64:
		return micros, nil
	case micros == -math.MaxInt64:
		return math.MinInt64, nil
	case micros < firstDay*dayMicros:
		return 0, errTimestampRange
	}
	return micros - epochMicros, nil
}

func appendDate(dst []byte, days int32) ([]byte, error) {
	switch count, err := SourceDate(days); {
	case err != nil:
		return dst, err
	case count == math.MaxInt32 || count == math.MinInt32:
		return appendInfinity(dst, count < 0), nil
	}
	dst, era := appendDay(dst, int64(days))
	return append(dst, era...), nil
}

func appendTimestamp(dst []byte, micros int64, zone string) ([]byte, error) {
	switch count, err := SourceTimestamp(micros); {
	case err != nil:
		return dst, err
	case count == math.MaxInt64 || count == math.MinInt64:
		return appendInfinity(dst, count < 0), nil
	}
	days, clock := micros/dayMicros, micros%dayMicros
	if clock < 0 {
		days, clock = days-1, clock+dayMicros
	}
	dst, era := appendDay(dst, days)
	dst = appendClock(append(dst, ' '), uint64(clock))
	return append(append(dst, zone...), era...), nil
}

func appendInfinity(dst []byte, negative bool) []byte {
	if negative {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

func appendDay(dst []byte, days int64) (_ []byte, era string) {
	y, month, day := time.Unix(days*daySeconds, 0).UTC().Date()
	if y <= 0 {
		y, era = 1-y, " BC"
	}
	dst = appendPair(appendPair(dst, uint64(y/100)), uint64(y%100))
	dst = appendPair(append(dst, '-'), uint64(month))
	return appendPair(append(dst, '-'), uint64(day)), era
}

// appendPair appends at least two digits.
func appendPair(dst []byte, n uint64) []byte {
	if n >= 100 {
		return strconv.AppendUint(dst, n, 10)
	}
	return append(dst, '0'+byte(n/10), '0'+byte(n%10))
}

func appendClock(dst []byte, micros uint64) []byte {
	seconds, fraction := micros/secondMicros, micros%secondMicros
	dst = appendPair(dst, seconds/3600)
	dst = appendPair(append(dst, ':'), seconds/60%60)
	dst = appendPair(append(dst, ':'), seconds%60)
	if fraction == 0 {
		return dst
	}
	dst = appendPair(appendPair(appendPair(append(dst, '.'), fraction/10000), fraction/100%100), fraction%100)
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

func appendInterval(dst []byte, v duck.Interval) []byte {
	start, afterNegative := len(dst), false
	begin := func(negative bool) {
		if len(dst) > start {
			dst = append(dst, ' ')
		}
		if negative {
			dst = append(dst, '-')
		} else if afterNegative {
			dst = append(dst, '+')
		}
		afterNegative = negative
	}
	units := [...]string{" year", " mon", " day"}
	for i, n := range [...]int32{v.Months / 12, v.Months % 12, v.Days} {
		if n == 0 {
			continue
		}
		begin(n < 0)
		if dst = append(strconv.AppendUint(dst, magnitude(int64(n)), 10), units[i]...); n != 1 {
			dst = append(dst, 's')
		}
	}
	if v.Micros != 0 || len(dst) == start {
		begin(v.Micros < 0)
		dst = appendClock(dst, magnitude(v.Micros))
	}
	return dst
}

func magnitude(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}
