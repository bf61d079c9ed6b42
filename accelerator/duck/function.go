package duck

/*
void callFunction(void *info, void *input, void *output);
void dropHanded(void *extra);
*/
import "C"

import (
	"fmt"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// Function is a scalar function written in Go. DuckDB may fold it, and calls it from several threads.
type Function struct {
	Name       string
	Parameters []capi.Type
	// Variadic accepts further arguments of any type, and NULLs even where they are constants.
	Variadic bool
	// Volatile has DuckDB call it once for each row, where the query says.
	Volatile bool
	// Result is the type of the result, or with List set, of its elements.
	Result capi.Type
	List   bool
	// Fields make the result a struct.
	Fields []Field
	// Call fills out for a chunk of arguments. Its error or panic fails the query, as one that IsData.
	Call func(arguments Chunk, out *Vector) error
}

// Field is a part of a struct.
type Field struct {
	Name string
	Type capi.Type
}

func (f Function) resultType() capi.LogicalType {
	if f.Fields != nil {
		var types []capi.LogicalType
		var names []string
		for _, field := range f.Fields {
			t := capi.CreateLogicalType(field.Type)
			defer capi.DestroyLogicalType(&t)
			types, names = append(types, t), append(names, field.Name)
		}
		return capi.CreateStructType(types, names)
	}
	t := capi.CreateLogicalType(f.Result)
	if !f.List {
		return t
	}
	defer capi.DestroyLogicalType(&t)
	return capi.CreateListType(t)
}

// Register adds a function to the connection's database.
func (c *Conn) Register(f Function) error {
	raw := capi.CreateScalarFunction()
	defer capi.DestroyScalarFunction(&raw)
	capi.ScalarFunctionSetName(raw, f.Name)
	for _, t := range f.Parameters {
		declare(raw, t, capi.ScalarFunctionAddParameter)
	}
	if f.Variadic {
		declare(raw, capi.TypeAny, capi.ScalarFunctionSetVarargs)
		capi.ScalarFunctionSetSpecialHandling(raw)
	}
	if f.Volatile {
		capi.ScalarFunctionSetVolatile(raw)
	}
	result := f.resultType()
	defer capi.DestroyLogicalType(&result)
	capi.ScalarFunctionSetReturnType(raw, result)
	capi.ScalarFunctionSetExtraInfo(raw, handOver(&f), C.dropHanded)
	capi.ScalarFunctionSetFunction(raw, C.callFunction)
	if capi.RegisterScalarFunction(c.Raw, raw) == capi.StateError {
		return &Error{capi.ErrorTypeCatalog, "cannot register function " + f.Name}
	}
	return nil
}

func declare(raw capi.ScalarFunction, t capi.Type, set func(capi.ScalarFunction, capi.LogicalType)) {
	logical := capi.CreateLogicalType(t)
	defer capi.DestroyLogicalType(&logical)
	set(raw, logical)
}

//export callFunction
func callFunction(infoPointer, inputPointer, outputPointer unsafe.Pointer) {
	info, input := capi.FunctionInfo{Ptr: infoPointer}, capi.DataChunk{Ptr: inputPointer}
	f := handed[Function](capi.ScalarFunctionGetExtraInfo(info))
	defer func() {
		if cause := recover(); cause != nil {
			capi.ScalarFunctionSetError(info, fmt.Sprintf("%s failed: %v", f.Name, cause))
		}
	}()
	arguments := Chunk{int(capi.DataChunkGetSize(input)), make([]Vector, capi.DataChunkGetColumnCount(input))}
	if arguments.Rows == 0 {
		return
	}
	for i := range arguments.Columns {
		raw := capi.DataChunkGetVector(input, capi.IdxT(i))
		if i < len(f.Parameters) {
			arguments.Columns[i] = NewVector(raw, Type{ID: f.Parameters[i]})
		} else {
			arguments.Columns[i] = NewVector(raw, TypeOf(raw))
		}
	}
	out := NewVector(capi.Vector{Ptr: outputPointer}, Type{ID: f.Result})
	if err := f.Call(arguments, &out); err != nil {
		capi.ScalarFunctionSetError(info, err.Error())
	}
}
