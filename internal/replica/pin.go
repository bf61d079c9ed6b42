package replica

import (
	"context"
	"errors"
	"time"

	"accelproxy/internal/wire"
)

// Accelerator is a node, or a set of nodes, as the proxy sees it.
type Accelerator interface {
	// Pin opens a snapshot that holds all the tables at one commit. A *Refusal says why it cannot;
	// any other error is a failure of the accelerator. ctx bounds the wait, not the snapshot's life.
	Pin(ctx context.Context, request PinRequest) (Snapshot, error)
	Controller
}

// PinRequest names what a query reads and how fresh that must be.
type PinRequest struct {
	Tables []Want
	// Fence is pg_current_wal_insert_lsn() after the query began. Zero accepts any commit.
	Fence uint64
	// MaxAge also accepts a copy whose oldest unapplied commit is younger than this.
	MaxAge time.Duration
	// Wait is the longest wait for the copy to reach the fence.
	Wait time.Duration
	// Impatient refuses at once where the wait is likely to be in vain.
	Impatient bool
	// Estimate is the source's likely time, where the benefit test ran.
	Estimate time.Duration
	// Export pins the copy at the exact position of a snapshot that the source exports.
	Export bool
	// Transaction is set for a query whose snapshot was taken before it began.
	Transaction *Transaction
	// Filters names, by table, the columns that the query compares with constants. Organizing keys are picked from it.
	Filters map[uint32][]int16
	// Server is the value of ServerSQL on the query's backend, and Collations are those that it uses beside the default.
	Server     string
	Collations []uint32
	// Node is the preferred node, if any.
	Node string
}

// Want is a leaf table and the value of FingerprintSQL that the query's own backend sees for it.
type Want struct {
	OID         uint32
	Fingerprint string
}

// Pinned describes a snapshot's contents.
type Pinned struct {
	Tables   map[uint32]Table
	Position uint64
	// Summaries lists each table's.
	Summaries map[uint32][]Summary
	// Expressions lists each table's stored expressions.
	Expressions map[uint32][]StoredColumn
	// Collations are those of the request's Server that the node has proved to have too, by OID.
	Collations map[uint32]Proof
	// Cluster is set if the tables lie in the cluster, where only a query's Fragments can read them.
	Cluster bool
	// Exported is the name for SET TRANSACTION SNAPSHOT, valid while the snapshot is open.
	Exported string
}

// Table is a leaf table in a snapshot.
type Table struct {
	// Name is its identifier in DuckDB, or in the cluster, a FROM item for Trino.
	Name string
	Rows int64
	// Columns has the copied columns, by attribute number.
	Columns map[int16]Column
}

// Column bounds what a column holds. The bounds may be wider than the truth, never narrower.
type Column struct {
	// Unfit is set once a value had no exact form in the column's Storage: no query may read the column.
	Unfit bool
	// Special is set by NaN or an infinity in a numeric, float, date or timestamp.
	Special bool
	// Digits and Scale are the most digits before and after the point in a numeric or an integer.
	Digits, Scale int
}

// Snapshot is one DuckDB transaction. It runs one query at a time.
type Snapshot interface {
	Pinned() Pinned
	// Handle is the first argument of the ask_ functions in this snapshot's queries.
	Handle() int64
	Query(query Query) (Cursor, error)
	Close()
}

// Query is DuckDB SQL and the form of its result.
type Query struct {
	SQL      string
	Columns  []Encoding
	Priority Priority
	// Fragments run first.
	Fragments []Fragment
	// Ask serves ask_<kind>(handle, call, arguments...). It gets rows of arguments that this query has not
	// yet asked about, and returns a row of one value for each. Both are in PostgreSQL's binary format for
	// their Kind. It is called only within Cursor.Next, on that goroutine, and its error is Next's.
	Ask func(call int, arguments wire.Batch) (wire.Batch, error)
}

// Answer calls Ask, if there is one.
func (q Query) Answer(call int, arguments wire.Batch) (wire.Batch, error) {
	if q.Ask == nil {
		return wire.Batch{}, errors.New("the query calls an ask_ function, but has no Ask")
	}
	return q.Ask(call, arguments)
}

// ErrUnfinished refuses a query while the snapshot's last one has rows left. After an error from Next,
// a snapshot can only be closed.
var ErrUnfinished = errors.New("the snapshot's previous query has not ended")

// Encoding is how one result column is sent. The DuckDB type decides the bytes, as PostgreSQL would send
// the matching type under the settings named at Kind.
type Encoding struct {
	Binary bool
	// OID matters in three cases: timestamptz as text ends in +00; a numeric or a jsonb held as text is
	// converted when Binary is set.
	OID uint32
}

// Cursor streams a result.
type Cursor interface {
	// Next returns io.EOF after the last batch. Cancelling ctx interrupts DuckDB. An error that the data
	// caused (overflow, a failed cast, error()) is a *Refusal with cause DataError.
	Next(ctx context.Context) (wire.Batch, error)
}

// Cause is why a healthy accelerator did not answer.
type Cause string

// The causes.
const (
	NotAccelerated Cause = "table_not_accelerated"
	Altered        Cause = "table_altered"
	Behind         Cause = "data_not_current"
	SwitchedOff    Cause = "acceleration_off"
	DataError      Cause = "data_error"
	TooLarge       Cause = "too_complex"
	NoGain         Cause = "no_gain"
)

// Refusal is an answer of "ask the source".
type Refusal struct {
	Cause  Cause
	Detail string
	// Advice says what to do, where the cause alone would mislead.
	Advice string
}

func (r *Refusal) Error() string { return string(r.Cause) + ": " + r.Detail }

// Transaction asks for the tables exactly as a snapshot on the source sees them. The request's Fence must have been
// read after the snapshot, and its MaxAge and Export do not count. No summary is offered, and a Table may be a view.
type Transaction struct {
	// Session names the client's connection, for whose later queries the node keeps the snapshot. Zero keeps nothing.
	// A session's pin waits until its previous one is closed.
	Session uint64
	// Snapshot is pg_current_snapshot() as text.
	Snapshot string
	// Catalog, if set, must still hold on the source.
	Catalog *Stamp
}
