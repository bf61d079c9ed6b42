package frontend

import (
	"context"
	"net/netip"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"accelproxy/internal/wire"
)

// Router decides which statements are answered in the source's place.
type Router interface {
	// Open is called once the source has authenticated a client. A nil Session relays everything.
	Open(Client) Session
}

// Client describes an authenticated connection.
type Client struct {
	User, Database, Application string
	Address                     netip.Addr
	// PID is the process id of the client's backend on the source.
	PID uint32
}

// Session follows one client. Its methods, and those of its statements, are never called concurrently.
type Session interface {
	// Inspect sees the text of every statement, on the relay's hot path: it neither blocks nor keeps sql.
	// A nil Statement is relayed and forgotten.
	Inspect(sql []byte) Statement
	Close()
}

// Statement is a statement that a Session follows. It may be executed many times.
type Statement interface {
	// SourceSQL is the text that the backend gets in place of the client's, or "" for no change.
	// The client's RowDescription always comes from the backend.
	SourceSQL() string
	// Intercept is asked before each execution, on the hot path. False sends it to the source.
	Intercept() bool
	// Run answers one execution. The backend has parsed, bound and planned the statement by then, so
	// PostgreSQL has checked privileges and holds its locks. Nil Rows and a nil error send the execution
	// to the source. An error goes to the client (a *pgconn.PgError as it is) and aborts its transaction.
	// A client's cancel request cancels ctx.
	Run(ctx context.Context, backend Backend, call Call) (Rows, error)
	// Declined reports an execution that Intercept asked for, but whose place in a pipeline or
	// transaction leaves only the source. An error goes to the client instead.
	Declined(why string) error
	// Relayed reports how long the source took over an execution.
	Relayed(elapsed time.Duration)
}

// Planner is a Statement that can have the backend plan it. A simple Query is then only parsed before Run,
// which saves planning it twice, and the memory that starting it would allocate.
type Planner interface {
	Statement
	Plans()
}

// Call is one execution of a statement.
type Call struct {
	// Params carry the types that the backend inferred.
	Params []Param
	// Fields describe the result, with the formats that the client asked for.
	Fields []pgproto3.FieldDescription
	// Unplanned, for a Planner only, says that PostgreSQL has not yet checked privileges.
	Unplanned bool
}

// Param is a bound parameter. A nil Value is NULL.
type Param struct {
	OID    uint32
	Binary bool
	Value  []byte
}

// Rows is an answer. It may stay open across other statements, as a portal does.
type Rows interface {
	// Next returns io.EOF after the last batch. A batch is valid until the next call.
	Next(ctx context.Context, backend Backend) (wire.Batch, error)
	// Tag is the command tag, or "" for a SELECT's.
	Tag() string
	Close()
}

// Backend is the client's own connection to the source, lent for one call of Run or Next. What runs on it
// is part of the client's transaction, and leaves its unnamed statement and its portals alone.
type Backend interface {
	// Exec sends the requests in one round trip. After a *pgconn.PgError the backend takes no more,
	// and the frontend undoes the failure if the execution then goes to the source.
	Exec(requests ...Request) ([]wire.Batch, error)
	// Parameter returns a setting that the backend reports, such as TimeZone or client_encoding.
	Parameter(name string) string
}

// Request is a statement of the proxy's own.
type Request struct {
	SQL    string
	Params []Param
	// Formats are the result's format codes, as in Bind.
	Formats []int16
	// Keep leaves the statement prepared for the connection's life: for the few texts that never change.
	Keep bool
}
