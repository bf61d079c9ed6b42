package duck

/*
#include <stdint.h>
#include <stdlib.h>
*/
import "C"

import (
	"runtime/cgo"
	"unsafe"
)

// handOver gives DuckDB a value to keep, until it calls dropHanded.
func handOver[T any](value *T) unsafe.Pointer {
	kept := C.malloc(C.sizeof_uintptr_t)
	*(*cgo.Handle)(kept) = cgo.NewHandle(value)
	return kept
}

func handed[T any](kept unsafe.Pointer) *T {
	value, _ := (*cgo.Handle)(kept).Value().(*T)
	return value
}

//export dropHanded
func dropHanded(kept unsafe.Pointer) {
	(*cgo.Handle)(kept).Delete()
	C.free(kept)
}
