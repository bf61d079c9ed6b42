package link

import (
	"bytes"
	"crypto/tls"
	"reflect"
)

// keptRecords is the largest buffer that an idle connection keeps.
const keptRecords = 4 << 10

// crypto/tls never shrinks the buffer that it reads records into, and offers no way to. One long message leaves
// some 20 KB on each leg for good.
var recordBuffer, _ = reflect.TypeFor[tls.Conn]().FieldByName("rawInput")

// releaseRecords frees that buffer if it is empty. It does nothing under a Go that has no such field.
func releaseRecords(conn *tls.Conn) {
	if recordBuffer.Type != reflect.TypeFor[bytes.Buffer]() {
		return
	}
	buffer := (*bytes.Buffer)(reflect.ValueOf(conn).Elem().FieldByIndex(recordBuffer.Index).Addr().UnsafePointer())
	if buffer.Len() == 0 && buffer.Cap() > keptRecords {
		*buffer = bytes.Buffer{}
	}
}
