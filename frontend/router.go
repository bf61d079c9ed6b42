package frontend

import (
	"context"
	"net/netip"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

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
	// Inspect sees the text of every statement, on the relay's hot path unless the text is long. It neither
	// blocks nor keeps sql.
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
	// PostgreSQL has checked privileges and holds its locks. An error takes the Result's place: it goes
	// to the client (a *pgconn.PgError as it is) and aborts its transaction.
	// A client's cancel request cancels ctx.
	Run(ctx context.Context, backend wire.Backend, call wire.Call) (Result, error)
	// Declined reports an execution that Intercept asked for, but whose place in a pipeline or
	// transaction leaves only the source. An error goes to the client instead.
	Declined(why string) error
	// Relayed reports how long the source took over an execution.
	Relayed(elapsed time.Duration)
}

// Planner is a Statement whose first request has the backend plan it. A simple Query is then only parsed, in that same
// round trip: the request gives the Parse's error, and Call.Described the columns.
type Planner interface {
	Statement
	Plans()
}

// Failer is a Statement that also hears of the executions that fail on the source.
type Failer interface {
	// RelayFailed is called in place of Relayed.
	RelayFailed(elapsed time.Duration, err *pgconn.PgError)
}
