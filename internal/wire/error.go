package wire

import (
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
)

// Errorf returns an error that reaches the client as one of PostgreSQL's own would, with an SQLSTATE.
func Errorf(code, format string, args ...any) *pgconn.PgError {
	return &pgconn.PgError{Severity: "ERROR", SeverityUnlocalized: "ERROR", Code: code, Message: fmt.Sprintf(format, args...)}
}
