// Package wire holds rows in the form in which PostgreSQL sends them, so that
// they pass from DuckDB to a client without being encoded twice. It also makes errors for clients.
package wire

import (
	"encoding/binary"
	"iter"
)

// rowHeader is a DataRow's tag, length and column count.
const rowHeader = 7

// Batch is a run of whole DataRow messages.
type Batch struct {
	Data []byte
	Rows int
}

// Append adds one row. A nil value is NULL.
func (b *Batch) Append(values ...[]byte) {
	start := len(b.Data)
	b.Data = append(b.Data, 'D', 0, 0, 0, 0)
	b.Data = binary.BigEndian.AppendUint16(b.Data, uint16(len(values)))
	for _, v := range values {
		b.Data = AppendValue(b.Data, v)
	}
	binary.BigEndian.PutUint32(b.Data[start+1:], uint32(len(b.Data)-start-1))
	b.Rows++
}

// AppendValue adds a value behind its length, as rows and arrays carry it.
func AppendValue(dst, v []byte) []byte {
	if v == nil {
		return append(dst, 0xff, 0xff, 0xff, 0xff)
	}
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(v))), v...)
}

// Extend adds the rows of another batch.
func (b *Batch) Extend(more Batch) {
	b.Data = append(b.Data, more.Data...)
	b.Rows += more.Rows
}

// Cut splits the batch after n rows.
func (b Batch) Cut(n int) (head, tail Batch) {
	if n >= b.Rows {
		return b, Batch{}
	}
	at := 0
	for range n {
		at += 1 + int(binary.BigEndian.Uint32(b.Data[at+1:]))
	}
	return Batch{b.Data[:at:at], n}, Batch{b.Data[at:], b.Rows - n}
}

// All yields each row's values. The slice is reused; the values point into the batch.
func (b Batch) All() iter.Seq[[][]byte] {
	return func(yield func([][]byte) bool) {
		var values [][]byte
		for rest := b.Data; len(rest) > 0; {
			count := int(binary.BigEndian.Uint16(rest[rowHeader-2:]))
			rest, values = rest[rowHeader:], values[:0]
			for range count {
				size := int(int32(binary.BigEndian.Uint32(rest)))
				rest = rest[4:]
				if size < 0 {
					values = append(values, nil)
					continue
				}
				values, rest = append(values, rest[:size:size]), rest[size:]
			}
			if !yield(values) {
				return
			}
		}
	}
}
