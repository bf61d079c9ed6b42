package duck

// The bindings do not wrap aggregate functions.

/*
#include <stdint.h>
#include <stdlib.h>
void *duckdb_create_aggregate_function(void);
void duckdb_destroy_aggregate_function(void **function);
void duckdb_aggregate_function_set_name(void *function, const char *name);
void duckdb_aggregate_function_add_parameter(void *function, void *type);
void duckdb_aggregate_function_set_return_type(void *function, void *type);
void duckdb_aggregate_function_set_functions(void *function, void *size, void *init, void *update, void *combine, void *finalize);
void duckdb_aggregate_function_set_destructor(void *function, void *destroy);
void duckdb_aggregate_function_set_extra_info(void *function, void *extra, void *destroy);
void *duckdb_aggregate_function_get_extra_info(void *info);
void duckdb_aggregate_function_set_error(void *info, const char *error);
int duckdb_register_aggregate_function(void *connection, void *function);

typedef struct { uintptr_t order; char *text; size_t length; } extreme;

void dropHanded(void *extra);
uint64_t extremeSize(void *info);
void extremeInit(void *info, extreme *state);
void extremeUpdate(void *info, void *input, extreme **states);
void extremeCombine(void *info, extreme **from, extreme **to, uint64_t count);
void extremeFinalize(void *info, extreme **states, void *output, uint64_t count, uint64_t offset);
void extremeDestroy(extreme **states, uint64_t count);
*/
import "C"

import (
	"runtime/cgo"
	"sync"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// Precedes is an order of texts.
type Precedes func(a, b []byte) bool

// extreme is an aggregate's orders by name. A state outlives the chunk that named its order, so it holds a handle.
type extreme struct {
	find    func(name string) (Precedes, error)
	handles sync.Map
}

// RegisterExtreme adds an aggregate of two texts: the constant name of an order, and the values. It gives the first
// value in that order. It is not for windows, and takes no ORDER BY.
func (c *Conn) RegisterExtreme(name string, find func(order string) (Precedes, error)) error {
	raw := C.duckdb_create_aggregate_function()
	defer C.duckdb_destroy_aggregate_function(&raw)
	spelled := C.CString(name)
	defer C.free(unsafe.Pointer(spelled))
	C.duckdb_aggregate_function_set_name(raw, spelled)
	text := capi.CreateLogicalType(capi.TypeVarchar)
	defer capi.DestroyLogicalType(&text)
	C.duckdb_aggregate_function_add_parameter(raw, text.Ptr)
	C.duckdb_aggregate_function_add_parameter(raw, text.Ptr)
	C.duckdb_aggregate_function_set_return_type(raw, text.Ptr)
	C.duckdb_aggregate_function_set_functions(raw, C.extremeSize, C.extremeInit, C.extremeUpdate, C.extremeCombine, C.extremeFinalize)
	C.duckdb_aggregate_function_set_destructor(raw, C.extremeDestroy)
	C.duckdb_aggregate_function_set_extra_info(raw, handOver(&extreme{find: find}), C.dropHanded)
	if C.duckdb_register_aggregate_function(c.Raw.Ptr, raw) != 0 {
		return &Error{capi.ErrorTypeCatalog, "cannot register aggregate " + name}
	}
	return nil
}

func (e *extreme) order(name string) (cgo.Handle, error) {
	known, ok := e.handles.Load(name)
	if !ok {
		precedes, err := e.find(name)
		if err != nil {
			return 0, err
		}
		known, _ = e.handles.LoadOrStore(name, cgo.NewHandle(precedes))
	}
	handle, _ := known.(cgo.Handle)
	return handle, nil
}

func kept(state *C.extreme) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(state.text)), state.length)
}

// offer keeps a copy of a text that precedes the one kept.
func offer(state *C.extreme, order cgo.Handle, precedes Precedes, text []byte) {
	if state.order != 0 && !precedes(text, kept(state)) {
		return
	}
	if state.order == 0 || int(state.length) < len(text) {
		C.free(unsafe.Pointer(state.text))
		state.text = (*C.char)(C.malloc(C.size_t(len(text) + 1)))
	}
	state.order, state.length = C.uintptr_t(order), C.size_t(len(text))
	copy(kept(state), text)
}

//export extremeSize
func extremeSize(unsafe.Pointer) C.uint64_t { return C.sizeof_extreme }

//export extremeInit
func extremeInit(_ unsafe.Pointer, state *C.extreme) {
	// The memory is not yet zero, and Go must not take what it holds for a pointer.
	clear(unsafe.Slice((*byte)(unsafe.Pointer(state)), C.sizeof_extreme))
}

//export extremeUpdate
func extremeUpdate(info, inputPointer unsafe.Pointer, states **C.extreme) {
	input := capi.DataChunk{Ptr: inputPointer}
	rows := int(capi.DataChunkGetSize(input))
	if rows == 0 {
		return
	}
	names, texts := NewVector(capi.DataChunkGetVector(input, 0), Type{}), NewVector(capi.DataChunkGetVector(input, 1), Type{})
	e := handed[extreme](C.duckdb_aggregate_function_get_extra_info(info))
	order, err := e.order(string(names.Bytes(0)))
	if err != nil {
		message := C.CString(err.Error())
		defer C.free(unsafe.Pointer(message))
		C.duckdb_aggregate_function_set_error(info, message)
		return
	}
	precedes, _ := order.Value().(Precedes)
	for row, state := range unsafe.Slice(states, rows) {
		if texts.Valid(row) {
			offer(state, order, precedes, texts.Bytes(row))
		}
	}
}

//export extremeCombine
func extremeCombine(_ unsafe.Pointer, from, to **C.extreme, count C.uint64_t) {
	for i, state := range unsafe.Slice(from, count) {
		if order := cgo.Handle(state.order); order != 0 {
			precedes, _ := order.Value().(Precedes)
			offer(unsafe.Slice(to, count)[i], order, precedes, kept(state))
		}
	}
}

//export extremeFinalize
func extremeFinalize(_ unsafe.Pointer, states **C.extreme, output unsafe.Pointer, count, offset C.uint64_t) {
	out := NewVector(capi.Vector{Ptr: output}, Type{ID: capi.TypeVarchar})
	for i, state := range unsafe.Slice(states, count) {
		if state.order == 0 {
			out.SetNull(int(offset) + i)
		} else {
			out.SetBytes(int(offset)+i, kept(state))
		}
	}
}

//export extremeDestroy
func extremeDestroy(states **C.extreme, count C.uint64_t) {
	for _, state := range unsafe.Slice(states, count) {
		C.free(unsafe.Pointer(state.text))
		state.order, state.text = 0, nil
	}
}
