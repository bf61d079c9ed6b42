package iceberg

import (
	"encoding/binary"
	"math"

	"github.com/twmb/murmur3"
)

// Bucket is where the bucket transform puts a string, or another value in the form that it is hashed in.
func Bucket(value []byte, buckets int) int { return int(murmur3.Sum32(value)&math.MaxInt32) % buckets }

// AppendLong gives that form of an integer or a date. It is also that of a long's bound.
func AppendLong(dst []byte, n int64) []byte { return binary.LittleEndian.AppendUint64(dst, uint64(n)) }

// AppendDecimal gives that of a decimal, from its unscaled 128 bits: two's complement in as few bytes as hold it.
func AppendDecimal(dst []byte, high int64, low uint64) []byte {
	all := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(high)), low)
	for sign := byte(high >> 63); len(all) > 1 && all[0] == sign && (all[1]^sign)&0x80 == 0; {
		all = all[1:]
	}
	return append(dst, all...)
}
