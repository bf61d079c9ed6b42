package frontend

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"accelproxy/internal/wire"
)

const (
	// headerSize is a message's tag and length.
	headerSize = 5
	// maxMessage is the longest message that PostgreSQL takes.
	maxMessage = 1<<30 - 1
	// maxIdentifier is where PostgreSQL cuts names short, those of statements and portals too.
	maxIdentifier = 63
)

// SQLSTATEs.
const (
	protocolViolation    = "08P01"
	featureNotSupported  = "0A000"
	invalidAuthorization = "28000"
	deadlockDetected     = "40P01"
	wrongState           = "55000"
	lockNotAvailable     = "55P03"
	queryCanceled        = "57014"
	adminShutdown        = "57P01"
	cannotConnectNow     = "57P03"
	internalError        = "XX000"
)

var (
	nul          = []byte{0}
	syncMessage  = encode(nil, &pgproto3.Sync{})
	flushMessage = encode(nil, &pgproto3.Flush{})

	errShutdown  = fatal(adminShutdown, "terminating connection due to administrator command")
	errCancelled = wire.Errorf(queryCanceled, "canceling statement due to user request")
	errGone      = errors.New("the connection has closed")
)

// messageSize includes the header, which data starts with.
func messageSize(data []byte) int { return 1 + int(binary.BigEndian.Uint32(data[1:])) }

func identifier(name []byte) string { return string(name[:min(len(name), maxIdentifier)]) }

// encode is for messages that are known to be small.
func encode(to []byte, message pgproto3.Message) []byte {
	to, err := message.Encode(to)
	if err != nil {
		panic(err)
	}
	return to
}

func commandComplete(tag string) []byte {
	return encode(nil, &pgproto3.CommandComplete{CommandTag: []byte(tag)})
}

func fatal(code, format string, args ...any) *pgconn.PgError {
	e := wire.Errorf(code, format, args...)
	e.Severity, e.SeverityUnlocalized = "FATAL", "FATAL"
	return e
}

func decodeError(body []byte) *pgconn.PgError {
	var response pgproto3.ErrorResponse
	if err := response.Decode(body); err != nil {
		return wire.Errorf(protocolViolation, "the source sent a malformed error: %v", err)
	}
	return pgconn.ErrorResponseToPgError(&response)
}

func errorResponse(err error) []byte {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		e = wire.Errorf(internalError, "%v", err)
	}
	response := pgproto3.ErrorResponse{
		Severity: e.Severity, SeverityUnlocalized: e.SeverityUnlocalized, Code: e.Code,
		Message: withoutNul(e.Message), Detail: withoutNul(e.Detail), Hint: withoutNul(e.Hint),
		Position: e.Position, InternalPosition: e.InternalPosition, InternalQuery: e.InternalQuery, Where: e.Where,
		SchemaName: e.SchemaName, TableName: e.TableName, ColumnName: e.ColumnName, DataTypeName: e.DataTypeName,
		ConstraintName: e.ConstraintName, File: e.File, Line: e.Line, Routine: e.Routine,
	}
	if response.Severity == "" {
		response.Severity = "ERROR"
	}
	if response.SeverityUnlocalized == "" {
		response.SeverityUnlocalized = response.Severity
	}
	return encode(nil, &response)
}

// withoutNul keeps text that may quote a client's value from ending its field early.
func withoutNul(text string) string { return string(bytes.ReplaceAll([]byte(text), nul, []byte(`\0`))) }
