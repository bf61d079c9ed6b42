package history

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Execution is one run of a query that has ended, in whatever way.
type Execution struct {
	// Shape is sqltext.Shape of SQL.
	Shape uint64
	// SQL is read only when the shape is new, and is shown without literals and comments.
	SQL, Role   string
	Accelerated bool
	// Reason is the stable name of why it ran on the source, Detail names the cause, and Advice says what
	// to do. None may hold a literal or row data.
	Reason, Detail, Advice string
	Outcome                Outcome
	Elapsed                time.Duration
	// Stages divide Elapsed. For a run on the source they are the time spent before the query was left to it.
	Stages Stages
	// Estimate is a guess at the source's time for an accelerated run, used until that has been measured.
	Estimate time.Duration
	// Summaries are the names of those that served it, and Expressions the stored ones, without literals. Tables
	// are the OIDs of the leaves that it reads, if it was bound. The history keeps all three, so they must not change.
	Summaries, Expressions []string
	Tables                 []uint32
	// Own marks a statement of accelproxy's own commands, which is no part of the workload. See IsOwn.
	Own bool
}

// IsOwn reports whether a client with this application_name is validate or advise, which lists the tables as replication does.
func IsOwn(application string) bool {
	return application == ValidateApplication || application == AdviseApplication || application == "accelproxy"
}

// The names under which our own commands connect.
const (
	ValidateApplication = "accelproxy validate"
	AdviseApplication   = "accelproxy advise"
)

// Stage is a step in answering a query.
type Stage int

// The stages, in the order in which they begin.
const (
	// Probe is the source's check of the statement, and the benefit test.
	Probe Stage = iota
	Bind
	// Wait is for the copy to be current, and for a place in the accelerator's queue.
	Wait
	Compile
	// Run is the engine's work, without Asks: what PostgreSQL computes for it meanwhile.
	Run
	Asks
	Send
	stageCount
)

func (s Stage) String() string {
	return [stageCount]string{"probe", "bind", "wait", "compile", "run", "asks", "send"}[s]
}

// Stages is the time spent in each Stage.
type Stages [stageCount]time.Duration

// Outcome is how a run ended.
type Outcome int

// The outcomes.
const (
	OK Outcome = iota
	Failed
	Cancelled
	TimedOut
	outcomeCount
)

func (o Outcome) String() string {
	return [outcomeCount]string{"ok", "error", "cancelled", "timed out"}[o]
}

// OutcomeOf classifies the error that the client got, or nil.
func OutcomeOf(err error) Outcome {
	failure, _ := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		return OK
	case errors.Is(err, context.DeadlineExceeded):
		return TimedOut
	case errors.Is(err, context.Canceled):
		return Cancelled
	case failure == nil:
		return Failed
	// PostgreSQL gives a cancel and a statement_timeout one SQLSTATE, so under another lc_messages both count as cancels.
	case failure.Code == ErrCancelled.Code && strings.Contains(failure.Message, "timeout"),
		failure.Code == codeLockTimeout, failure.Code == codeTransactionTimeout:
		return TimedOut
	case failure.Code == ErrCancelled.Code, failure.Code == codeTerminated:
		return Cancelled
	}
	return Failed
}

const (
	codeLockTimeout        = "55P03"
	codeTransactionTimeout = "25P04"
	codeTerminated         = "57P01"
)
