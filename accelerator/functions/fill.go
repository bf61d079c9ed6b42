package functions

import (
	"sync"

	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

// fillMemoBytes bounds the answers that are remembered for one stretch of rows.
const fillMemoBytes = 16 << 20

// filling gives the one handle of stored expressions to one database at a time.
var filling sync.Mutex

// ServeFill answers the asks of a stored expression, whose text has a fixed handle, until end is called.
func ServeFill(ask func(call int, arguments wire.Batch) (wire.Batch, error)) (end func()) {
	filling.Lock()
	a := NewAsker(ask, &Memo{Limit: fillMemoBytes})
	a.Close()
	a.Handle = replica.FillHandle
	askers.Store(a.Handle, a)
	return func() {
		a.Close()
		filling.Unlock()
	}
}
