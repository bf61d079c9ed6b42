package duck

import (
	"sync"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// flushBytes bounds the text that a Writer holds back.
const flushBytes = 256 << 10

// Writer fills a vector. It hands DuckDB many long texts as one, since each call into C costs more than most
// functions do for a row.
type Writer struct {
	vector *Vector
	// long holds the texts of rows, whose pointers are offsets into it until they are flushed.
	long []byte
	rows []int32
}

var writers = sync.Pool{New: func() any { return &Writer{} }}

// NewWriter starts on a vector, which is whole only after Close.
func NewWriter(v *Vector) *Writer {
	w, _ := writers.Get().(*Writer)
	w.vector = v
	return w
}

// Set stores a value given as the bytes in which it is held. nil is NULL.
func (w *Writer) Set(row int, value []byte) {
	v := w.vector
	switch {
	case value == nil:
		v.SetNull(row)
	case v.Type.ID != capi.TypeVarchar:
		copy(unsafe.Slice((*byte)(unsafe.Add(v.data, row*len(value))), len(value)), value)
	case len(value) <= InlineText || len(value) > flushBytes:
		v.SetBytes(row, value)
	default:
		*At[text](v, row) = text{uint32(len(value)), [4]byte(value), uintptr(len(w.long))}
		if w.long, w.rows = append(w.long, value...), append(w.rows, int32(row)); len(w.long) > flushBytes {
			w.flush()
		}
	}
}

// flush has DuckDB set the first row, to learn where it keeps the text.
func (w *Writer) flush() {
	if len(w.rows) == 0 {
		return
	}
	first := At[text](w.vector, int(w.rows[0]))
	own := *first
	w.vector.SetBytes(int(w.rows[0]), w.long)
	base := first.pointer
	*first = own
	for _, row := range w.rows {
		At[text](w.vector, int(row)).pointer += base
	}
	w.long, w.rows = w.long[:0], w.rows[:0]
}

// Close stores what is held back.
func (w *Writer) Close() {
	w.flush()
	w.vector = nil
	writers.Put(w)
}
