package wire

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgproto3"
)

// Backend is a session on the source. On a client's, what runs is part of the client's transaction, and leaves
// its unnamed statement and its portals alone.
type Backend interface {
	// Exec sends the requests in one round trip. After a *pgconn.PgError the backend takes no more,
	// and the frontend undoes the failure if the execution then goes to the source.
	Exec(requests ...Request) ([]Batch, error)
	// Parameter returns a setting that the backend reports, such as TimeZone or client_encoding.
	Parameter(name string) string
}

// Writer is a client's Backend, on which a statement of ours can take the place of one of the client's that writes.
type Writer interface {
	Backend
	// CanWrite is false where a write would not end with the client's transaction.
	CanWrite() bool
	// Describe plans a request, and returns its columns.
	Describe(Request) ([]pgproto3.FieldDescription, error)
	// Write returns a request's rows and its command tag. Once it has succeeded, the source must not answer too.
	Write(Request) (rows Batch, tag string, err error)
}

// Racer is a client's Backend, on which a query can be tried and given up.
type Racer interface {
	// Race returns a query's rows. It gives ErrAbandoned if ctx ends first, if the rows pass mostBytes, or if the query
	// raises a notice or an error of its own. Any other error is as Exec's.
	Race(ctx context.Context, request Request, mostBytes int) (Batch, error)
}

// ErrAbandoned ends a race that has left the backend as it was.
var ErrAbandoned = errors.New("the query was abandoned on the source")

// Request is a statement of the proxy's own.
type Request struct {
	SQL    string
	Params []Param
	// Secrets are texts that the source must not log, such as rows of a table. SQL reads them by Secret.
	Secrets [][]byte
	// FirstSecret is the number of the first. A later request replaces the secrets of the same numbers.
	FirstSecret int
	// Formats are the result's format codes, as in Bind.
	Formats []int16
	// Keep leaves the statement prepared for the connection's life: for the few texts that never change.
	Keep bool
}

// Call is one execution of a statement.
type Call struct {
	// Params carry the types that the backend inferred.
	Params []Param
	// Fields describe the result, with the formats that the client asked for.
	Fields []pgproto3.FieldDescription
	// Fresh says that the backend parsed the statement for this very execution. A statement that was prepared
	// earlier keeps the meaning that its names and literals had then.
	Fresh bool
	// Described, if set, gives the Fields once a request has come back.
	Described func() []pgproto3.FieldDescription
}

// Param is a bound parameter. A nil Value is NULL.
type Param struct {
	OID    uint32
	Binary bool
	Value  []byte
}
