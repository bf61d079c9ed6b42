package validate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/eligibility"
	"accelproxy/internal/direct"
	"accelproxy/internal/wire"
)

// attempts is how often an item is tried while its tables are being altered or loaded. Each waits retryStep longer.
const attempts, retryStep = 3, 200 * time.Millisecond

// engines are the two sides, as one connection reaches them. A query that the copy will not answer gives an
// *eligibility.Refusal.
type engines interface {
	// pin holds the copy of a query's tables at an exported snapshot, until the next pin or release.
	pin(ctx context.Context, query wire.Request) (pin, error)
	release(ctx context.Context) error
	readCopy(ctx context.Context, query wire.Request, call wire.Call, add func([][]byte)) error
	readSource(ctx context.Context, query wire.Request, add func([][]byte)) error
}

// pin describes what is pinned.
type pin struct {
	Snapshot string
	// Versions has each table's fingerprint, and Columns the numbers of those that queries can read.
	Versions map[uint32]string
	Columns  map[uint32][]int16
}

// session makes comparisons, one at a time.
type session struct {
	conn *pgx.Conn
	engines
	// settings are statements that run first in each transaction.
	settings []wire.Request
	// redacted leaves out the source's messages, which can quote a client's literals.
	redacted bool
}

func (s session) with(settings ...string) session {
	s.settings = slices.Clip(s.settings)
	for _, sql := range settings {
		s.settings = append(s.settings, wire.Request{SQL: sql})
	}
	return s
}

func (s session) pinTables(ctx context.Context, item *Item, query wire.Request) (p pin, err error) {
	err = direct.ReadOnly(ctx, s.conn, "", s.settings, func() (err error) {
		if err = s.conn.QueryRow(ctx, "SELECT current_user").Scan(&item.Role); err == nil {
			p, err = s.pin(ctx, query)
		}
		return err
	})
	return p, err
}

// atOneCommit pins a query's tables, and calls compare in a transaction that sees the same commit.
func (s session) atOneCommit(ctx context.Context, item *Item, query wire.Request, compare func(pin) (same bool, err error)) (err error) {
	for attempt := 1; ; attempt++ {
		err = s.attempt(ctx, item, query, compare)
		if failed := s.release(ctx); failed != nil {
			return fmt.Errorf("the connection failed: %w", failed)
		}
		refusal, refused := errors.AsType[*eligibility.Refusal](err)
		if !refused || attempt == attempts || refusal.Reason != eligibility.Altered {
			return err
		}
		time.Sleep(time.Duration(attempt) * retryStep)
	}
}

func (s session) attempt(ctx context.Context, item *Item, query wire.Request, compare func(pin) (bool, error)) error {
	pinned, err := s.pinTables(ctx, item, query)
	if err != nil {
		return err
	}
	item.Tables = slices.Sorted(maps.Keys(pinned.Versions))
	same := false
	err = direct.ReadOnly(ctx, s.conn, pinned.Snapshot, s.settings, func() (err error) {
		same, err = compare(pinned)
		return err
	})
	if err != nil || same {
		return err
	}
	// A snapshot does not hold off TRUNCATE or ALTER, after which the source shows other rows through it.
	after, err := s.pinTables(ctx, item, query)
	if err == nil && !maps.Equal(pinned.Versions, after.Versions) {
		err = eligibility.Refuse(eligibility.Altered, "a table was altered during the comparison")
	}
	return err
}

// sourceFailure is the source's error over a query that the accelerator has answered.
type sourceFailure struct{ *pgconn.PgError }

// both digests the two answers to a query. also, if not nil, sees each row too.
func (s session) both(ctx context.Context, query wire.Request, start func(types []uint32) *digest, also func(side int, row [][]byte)) (a answers, err error) {
	var types []uint32
	for _, p := range query.Params {
		types = append(types, p.OID)
	}
	call, err := direct.Describe(ctx, s.conn, query.SQL, types)
	if err != nil {
		return a, err
	}
	var columns []uint32
	for _, field := range call.Fields {
		columns = append(columns, field.DataTypeOID)
	}
	call.Params, a = query.Params, answers{start(columns), start(columns)}
	feed := func(side int, d *digest) func([][]byte) {
		return func(row [][]byte) {
			if d.add(row); also != nil {
				also(side, row)
			}
		}
	}
	began := time.Now()
	if err := s.readCopy(ctx, query, call, feed(inCopy, a.copy)); err != nil {
		return a, err
	}
	a.copy.elapsed, began = time.Since(began), time.Now()
	err = s.readSource(ctx, query, feed(inSource, a.source))
	a.source.elapsed = time.Since(began)
	// Only an error over values is the source's answer; a timeout or a full disk is none.
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && (strings.HasPrefix(failure.Code, "21") || strings.HasPrefix(failure.Code, "22")) {
		err = sourceFailure{failure}
	}
	return a, err
}

// The sides, as indexes.
const (
	inSource = iota
	inCopy
)

func read(reader *pgconn.ResultReader, add func([][]byte)) error {
	for reader.NextRow() {
		add(reader.Values())
	}
	_, err := reader.Close()
	return err
}

// settle grades an item that could not be compared. It returns only an error that ends the whole run.
func (s session) settle(ctx context.Context, item Item, err error) (Item, error) {
	if err == nil {
		return item, nil
	}
	if ctx.Err() != nil || s.conn.IsClosed() {
		return item, fmt.Errorf("%s: %w", item.Name, err)
	}
	item.Grade, item.Reason = NotAccelerated, err.Error()
	item.Source, item.Accelerator, item.Differences, item.Interrupted = nil, nil, nil, interrupts(err)
	if failure, ok := errors.AsType[sourceFailure](err); ok {
		item.Grade, item.Reason = ProbablyNotOK, "the accelerator gave rows, and the source an error: "+s.describe(failure.PgError)
	} else if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		item.Reason = "it fails: " + s.describe(failure)
	}
	return item, nil
}

// interrupts tells what kept an item from being compared this time, from what always would.
func interrupts(err error) bool {
	if refusal, ok := errors.AsType[*eligibility.Refusal](err); ok {
		return refusal.Reason == eligibility.NoAccelerator || refusal.Reason == eligibility.Behind
	}
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Connections, resources, locks, cancels and timeouts, and the system.
		return slices.ContainsFunc([]string{"08", "53", "55P03", "57", "58"}, func(class string) bool { return strings.HasPrefix(failure.Code, class) })
	}
	return !errors.As(err, new(sourceFailure))
}

func (s session) describe(failure *pgconn.PgError) string {
	if s.redacted {
		return "SQLSTATE " + failure.Code
	}
	return fmt.Sprintf("%s (SQLSTATE %s)", failure.Message, failure.Code)
}
