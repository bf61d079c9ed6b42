package control

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/frontend"
	"accelproxy/internal/wire"
)

// The SQLSTATEs that this package raises.
const (
	notSupported      = "0A000"
	invalidValue      = "22023"
	notPermitted      = "42501"
	undefinedObject   = "42704"
	undefinedFunction = "42883"
	notReady          = "55000"
)

// statement is a frontend.Statement. Without run, the source executes sourceSQL.
type statement struct {
	sourceSQL, tag string
	run            func(context.Context, wire.Backend, wire.Call) (wire.Batch, error)
	// declined stands in for run where the frontend cannot call it.
	declined func(why string) error
}

func (s *statement) SourceSQL() string     { return s.sourceSQL }
func (s *statement) Intercept() bool       { return s.run != nil }
func (s *statement) Relayed(time.Duration) {}

func (s *statement) Declined(why string) error {
	if s.declined != nil {
		return s.declined(why)
	}
	return wire.Errorf(notSupported, "the accel views and procedures cannot be used here (%s); send the statement by itself", why)
}

func (s *statement) Run(ctx context.Context, backend wire.Backend, call wire.Call) (frontend.Result, error) {
	batch, err := s.run(ctx, backend, call)
	if err == nil {
		return frontend.Answer(frontend.RowsOf(batch, s.tag)), nil
	}
	if _, coded := errors.AsType[*pgconn.PgError](err); coded || ctx.Err() != nil {
		return frontend.Result{}, err
	}
	return frontend.Result{}, wire.Errorf(notReady, "%v", err)
}

// refused fails every execution. The backend only prepares sourceSQL.
func refused(sourceSQL string, err error) *statement {
	return &statement{
		sourceSQL: sourceSQL,
		run:       func(context.Context, wire.Backend, wire.Call) (wire.Batch, error) { return wire.Batch{}, err },
		declined:  func(string) error { return err },
	}
}

// answer runs a request in the formats that the client asked for.
func answer(backend wire.Backend, call wire.Call, request wire.Request) (wire.Batch, error) {
	for _, field := range call.Fields {
		request.Formats = append(request.Formats, field.Format)
	}
	return exec(backend, request)
}

func exec(backend wire.Backend, request wire.Request) (wire.Batch, error) {
	batches, err := backend.Exec(request)
	if err != nil {
		return wire.Batch{}, err
	}
	return batches[0], nil
}
