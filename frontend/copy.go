package frontend

import (
	"context"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/frontend/copyout"
	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
)

// copyStatement is COPY (query) TO STDOUT.
type copyStatement struct {
	nested
	options []*pg.Node
}

func (in *inspector) inspectCopy(sql string) Statement {
	// Only in this form does a bracket come before any name.
	if _, rest := sqltext.FirstKeyword([]byte(sql)); !beginsWith(rest, queryKeywords) {
		return nil
	}
	node := sqltext.ParseOne(sql).GetCopyStmt()
	if node.GetQuery().GetSelectStmt() == nil || node.Filename != "" {
		return nil
	}
	inner := in.nest(sql, pg.Token_ASCII_40)
	if inner.Statement == nil {
		return nil
	}
	return &copyStatement{inner, node.Options}
}

var queryKeywords = []string{"select", "with", "values", "table"}

func (s *copyStatement) Run(ctx context.Context, backend wire.Backend, call wire.Call) (Result, error) {
	encoder, err := copyout.New(s.options)
	if err != nil {
		return UseSource, s.Declined(err.Error())
	}
	fields, err := own(backend).describe(wire.Request{SQL: s.query, Formats: []int16{encoder.Format()}})
	if err != nil {
		return UseSource, unlessRepeatable(err)
	}
	// A COPY of no rows has PostgreSQL check the options and write the header.
	columns, names := make([]string, len(fields)), make([]string, len(fields))
	for i, field := range fields {
		names[i] = string(field.Name)
		columns[i] = "NULL AS " + pgx.Identifier{names[i]}.Sanitize()
	}
	empty, err := backend.Exec(wire.Request{SQL: "COPY (SELECT " + strings.Join(columns, ",") + " WHERE false" + s.after})
	if err != nil {
		return UseSource, unlessRepeatable(err)
	}
	result, err := s.Statement.Run(ctx, backend, wire.Call{Fields: fields, Fresh: call.Fresh})
	if ofTheData(err) {
		result, err = Answer(noRows{end: err}), nil // PostgreSQL has begun the COPY by then.
	}
	if result.UsesSource() || err != nil {
		return result, err
	}
	return Answer(&copyRows{Rows: result.rows, encoder: encoder, start: encoder.Start(names, empty[0].Data)}), nil
}

// copyRows yields the messages of a COPY in place of DataRows.
type copyRows struct {
	Rows
	encoder       *copyout.Encoder
	start, buffer []byte
	count         int
	ended         bool
}

func (r *copyRows) Tag() string { return "COPY " + strconv.Itoa(r.count) }

func (r *copyRows) Next(ctx context.Context, backend wire.Backend) (wire.Batch, error) {
	if start := r.start; start != nil {
		r.start = nil
		return wire.Batch{Data: start}, nil
	}
	if r.ended {
		return wire.Batch{}, io.EOF
	}
	batch, err := r.Rows.Next(ctx, backend)
	if r.ended = errors.Is(err, io.EOF); r.ended {
		return wire.Batch{Data: encode(r.encoder.End(), &pgproto3.CopyDone{})}, nil
	}
	if err != nil {
		return wire.Batch{}, err
	}
	r.buffer, r.count = r.encoder.Append(r.buffer[:0], batch), r.count+batch.Rows
	return wire.Batch{Data: r.buffer}, nil
}
