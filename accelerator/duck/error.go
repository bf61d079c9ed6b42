package duck

import (
	"errors"
	"slices"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// Error is an error that DuckDB raised.
type Error struct {
	Type    capi.ErrorType
	Message string
}

func (e *Error) Error() string { return e.Message }

// IsData reports an error that values caused: an overflow, a failed cast, error(), a function's complaint.
func IsData(err error) bool {
	return is(err, capi.ErrorTypeOutOfRange, capi.ErrorTypeConversion, capi.ErrorTypeDecimal,
		capi.ErrorTypeDivideByZero, capi.ErrorTypeInvalidInput)
}

// IsOutOfMemory reports that a statement needed more than the limits on memory and on temporary files allow.
func IsOutOfMemory(err error) bool { return is(err, capi.ErrorTypeOutOfMemory) }

// IsFatal reports an error after which the database cannot be trusted.
func IsFatal(err error) bool {
	return is(err, capi.ErrorTypeFatal, capi.ErrorTypeDataCorruption)
}

// IsCorrupt reports that the database's file is damaged.
func IsCorrupt(err error) bool { return is(err, capi.ErrorTypeDataCorruption) }

// IsUnreadable reports that Open could not use the file.
func IsUnreadable(err error) bool { return is(err, capi.ErrorTypeErrorIO) }

func is(err error, types ...capi.ErrorType) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && slices.Contains(types, e.Type)
}

func resultError(result *capi.Result) error {
	if message := capi.ResultError(result); message != "" {
		return &Error{capi.ResultErrorType(result), message}
	}
	return nil
}
