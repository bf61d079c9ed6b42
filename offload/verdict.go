package offload

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/eligibility"
	"accelproxy/eligibility/bind"
	"accelproxy/internal/replica"
	"accelproxy/internal/settings"
	"accelproxy/internal/wire"
)

// The SQLSTATEs of a query that may not run on the source, of the accelerator's failure, and of a cancel.
const (
	codeNotEligible = "560D5"
	codeFailed      = "58000"
	codeCancelled   = "57014"
)

// verdict is what becomes of an execution that gave no row. With a refusal alone, the source answers. An err goes to
// the client instead: the mode forbids the source, or there is no refusal because the statement itself has failed.
type verdict struct {
	refusal *eligibility.Refusal
	err     error
}

// final is an error of the source's that came after an effect, so that the statement must not run again.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

// settle applies the mode to the error of a step.
func (x *execution) settle(ctx context.Context, cause error) verdict {
	mode := x.session.settings.Mode
	if ctx.Err() != nil {
		return verdict{err: context.Cause(ctx)}
	}
	refusal := asRefusal(cause)
	switch {
	case refusal == nil && isSourceError(cause):
		return verdict{err: failed(cause)}
	case refusal == nil:
		x.session.router.Logger.Warn("the accelerator failed", "shape", x.shape.Hash, "error", cause)
		refusal = &eligibility.Refusal{Reason: eligibility.Failback}
		if !x.pinned {
			refusal.Reason = eligibility.NoAccelerator
		} else if mode != settings.EnableWithFailback {
			return verdict{refusal, failed(cause)}
		}
	}
	if testsBenefit(x.session.settings) {
		x.shape.Refused(refusal)
	}
	if mode == settings.All && !x.stores && refusal.Reason != eligibility.DataError && x.readsUserTable(refusal) {
		return verdict{refusal, notEligible(refusal)}
	}
	return verdict{refusal: refusal}
}

// readsUserTable tells a query that mode ALL must refuse from one that belongs to the source in any mode.
func (x *execution) readsUserTable(refusal *eligibility.Refusal) bool {
	if refusal.Reason == eligibility.NoTable {
		return false
	}
	view, err := x.session.router.trees.Catalogs.Open(x.source.memo)
	return err != nil || bind.OnlyReadsUserData(view, x.sql)
}

func isSourceError(err error) bool {
	_, ok := errors.AsType[*pgconn.PgError](err)
	return ok
}

// asRefusal returns the reason for the source that an error amounts to, or nil for a failure or a cancel.
func asRefusal(err error) *eligibility.Refusal {
	var refusal *eligibility.Refusal
	var byNode *replica.Refusal
	var invalid *settings.Invalid
	var pgErr *pgconn.PgError
	switch {
	case errors.As(err, new(final)):
	case errors.As(err, &refusal):
		return refusal
	case errors.As(err, &invalid):
		// The setting came by a way that PostgreSQL does not check. Writes and queries must go on.
		return &eligibility.Refusal{Reason: eligibility.Setting, Detail: invalid.Error()}
	case errors.As(err, &byNode) && byNode.Cause == replica.DataError:
		// The message may quote a row that the client's role may not read.
		return &eligibility.Refusal{Reason: eligibility.DataError}
	case errors.As(err, &byNode):
		return &eligibility.Refusal{Reason: eligibility.Reason(byNode.Cause), Detail: byNode.Detail, Remedy: byNode.Advice}
	case errors.As(err, &pgErr) && !strings.HasPrefix(pgErr.Code, "57"):
		return &eligibility.Refusal{Reason: eligibility.DataError, Detail: "SQLSTATE " + pgErr.Code}
	}
	return nil
}

func notEligible(refusal *eligibility.Refusal) error {
	err := wire.Errorf(codeNotEligible, "the statement cannot be executed in the accelerator: %s", refusal.Error())
	err.Hint = refusal.Advice()
	return err
}

// failed leaves the cause to the log: DuckDB's messages may quote rows.
func failed(cause error) error {
	pgErr, ok := errors.AsType[*pgconn.PgError](cause)
	if !ok {
		pgErr = wire.Errorf(codeFailed, "the accelerator failed while running the query")
		pgErr.Hint = "See the proxy's log. Under accel.mode 'enable with failback', a query that has sent no row runs again on the source."
	}
	return pgErr
}
