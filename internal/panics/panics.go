// Package panics keeps a fault in one piece of work from ending the process.
package panics

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
)

// ErrInternal is in the chain of each error that stands for a panic.
var ErrInternal = errors.New("an internal error, whose details are in accelproxy's log")

// Catch runs work. It logs a panic with its stack, and returns ErrInternal, since the panic's own text may hold
// values of rows.
func Catch(logger *slog.Logger, work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			logger.Error("recovered from a panic", "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
			err = ErrInternal
		}
	}()
	return work()
}
