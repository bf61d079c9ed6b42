package duck

import (
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// VectorSize is the most rows in a chunk.
const VectorSize = 2048

// Type is a column's type.
type Type struct {
	ID capi.Type
	// Width and Scale describe a DECIMAL. It is held in an int16, int32, int64 or Int128 up to
	// 4, 9, 18 and 38 digits.
	Width, Scale int
}

// TypeOf asks a vector for its type.
func TypeOf(raw capi.Vector) Type { return takeType(capi.VectorGetColumnType(raw)) }

func takeType(logical capi.LogicalType) Type {
	defer capi.DestroyLogicalType(&logical)
	t := Type{ID: capi.GetTypeId(logical)}
	if t.ID == capi.TypeDecimal {
		t.Width, t.Scale = int(capi.DecimalWidth(logical)), int(capi.DecimalScale(logical))
	}
	return t
}

// Int128 is how HUGEINT, a wide DECIMAL and UUID are held. A UUID has its top bit flipped.
type Int128 struct {
	Low  uint64
	High int64
}

// Interval is how INTERVAL is held.
type Interval struct {
	Months, Days int32
	Micros       int64
}

// text is how VARCHAR is held: up to 12 bytes in place, more behind the pointer.
type text struct {
	length  uint32
	prefix  [4]byte
	pointer uintptr
}

// InlineText is the longest VARCHAR that is held in place.
const InlineText = 12

// Vector is one column of a chunk, in DuckDB's memory.
type Vector struct {
	Raw  capi.Vector
	Type Type

	data     unsafe.Pointer
	validity unsafe.Pointer
}

// NewVector wraps a flat vector. Wrap it again after its chunk is reset.
func NewVector(raw capi.Vector, t Type) Vector {
	return Vector{raw, t, capi.VectorGetData(raw), capi.VectorGetValidity(raw)}
}

// Values gives the first n values, to read or write. T must be the type in which they are held.
func Values[T any](v *Vector, n int) []T { return unsafe.Slice((*T)(v.data), n) }

// At points to one value. T must be the type in which it is held.
func At[T any](v *Vector, row int) *T {
	return (*T)(unsafe.Add(v.data, uintptr(row)*unsafe.Sizeof(*new(T))))
}

// Integer reads an integer of any size, or a DECIMAL without its point.
func (v *Vector) Integer(row int) Int128 {
	var n int64
	switch id, width := v.Type.ID, v.Type.Width; {
	case id == capi.TypeHugeInt || width > 18:
		return *At[Int128](v, row)
	case id == capi.TypeBigInt || width > 9:
		n = *At[int64](v, row)
	case id == capi.TypeInteger || width > 4:
		n = int64(*At[int32](v, row))
	default:
		n = int64(*At[int16](v, row))
	}
	return Int128{uint64(n), n >> 63}
}

// Valid reports that a row is not NULL.
func (v *Vector) Valid(row int) bool {
	return v.validity == nil || *(*uint64)(unsafe.Add(v.validity, row>>6<<3))>>(row&63)&1 != 0
}

// SetNull makes a row NULL.
func (v *Vector) SetNull(row int) {
	if v.validity == nil {
		capi.VectorEnsureValidityWritable(v.Raw)
		v.validity = capi.VectorGetValidity(v.Raw)
	}
	*(*uint64)(unsafe.Add(v.validity, row>>6<<3)) &^= 1 << (row & 63)
}

// Bytes gives a VARCHAR or BLOB without copying it.
func (v *Vector) Bytes(row int) []byte {
	t := At[text](v, row)
	if t.length <= InlineText {
		return unsafe.Slice(&t.prefix[0], t.length)
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&t.pointer)), t.length)
}

// SetBytes stores a copy of a VARCHAR, which must be valid UTF-8.
func (v *Vector) SetBytes(row int, value []byte) {
	if len(value) > InlineText {
		capi.UnsafeVectorAssignStringElementLen(v.Raw, capi.IdxT(row), value)
		return
	}
	t := At[text](v, row)
	*t = text{length: uint32(len(value))}
	copy(unsafe.Slice(&t.prefix[0], InlineText), value)
}

// SetPinned stores a VARCHAR of more than InlineText bytes without copying it. It must stay pinned while the vector is read.
func (v *Vector) SetPinned(row int, value []byte) {
	*At[text](v, row) = text{uint32(len(value)), [4]byte(value), uintptr(unsafe.Pointer(&value[0]))}
}

// ListEntry is how a list is held: a run of the elements of all the vector's lists.
type ListEntry struct {
	Offset, Length uint64
}

// Elements makes room for the n elements of all a vector's lists.
func (v *Vector) Elements(n int) (Vector, error) {
	if capi.ListVectorReserve(v.Raw, capi.IdxT(n)) == capi.StateError ||
		capi.ListVectorSetSize(v.Raw, capi.IdxT(n)) == capi.StateError {
		return Vector{}, &Error{capi.ErrorTypeOutOfMemory, "no room for the elements of a list"}
	}
	raw := capi.ListVectorGetChild(v.Raw)
	return NewVector(raw, TypeOf(raw)), nil
}

// List gives the elements of one row's list. T must be the type in which they are held.
func List[T any](v *Vector, row int) []T {
	entry, elements := At[ListEntry](v, row), Vector{data: capi.VectorGetData(capi.ListVectorGetChild(v.Raw))}
	return Values[T](&elements, int(entry.Offset+entry.Length))[entry.Offset:]
}

// Texts gives the elements of one row's list of texts, without copying them.
func Texts(v *Vector, row int) [][]byte {
	entry, elements := At[ListEntry](v, row), Vector{data: capi.VectorGetData(capi.ListVectorGetChild(v.Raw))}
	texts := make([][]byte, entry.Length)
	for i := range texts {
		texts[i] = elements.Bytes(int(entry.Offset) + i)
	}
	return texts
}

// Field gives one of a struct's fields.
func (v *Vector) Field(i int) Vector {
	raw := capi.StructVectorGetChild(v.Raw, capi.IdxT(i))
	return NewVector(raw, TypeOf(raw))
}
