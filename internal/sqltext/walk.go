package sqltext

import (
	"reflect"

	"google.golang.org/protobuf/proto"
)

// Walk visits each part of a parse tree, in a fixed order. It is on the path of every new query, where protobuf's
// own reflection is several times slower than Go's.
func Walk(tree proto.Message, visit func(proto.Message)) { walk(reflect.ValueOf(tree), visit) }

func walk(v reflect.Value, visit func(proto.Message)) {
	switch v.Kind() {
	case reflect.Interface:
		walk(v.Elem(), visit)
	case reflect.Slice:
		for i := range v.Len() {
			walk(v.Index(i), visit)
		}
	case reflect.Pointer:
		if v.IsNil() || !v.CanInterface() {
			return
		}
		if message, ok := v.Interface().(proto.Message); ok {
			visit(message)
		}
		for i := range v.Elem().NumField() {
			walk(v.Elem().Field(i), visit)
		}
	}
}
