package frontend

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
)

const whyFormat = "it is a portal that was bound for other formats or settings"

// fetchStatement is a FETCH or a MOVE.
type fetchStatement struct {
	state *backendState
	sql   string
	// node is parsed only once the connection has a portal to follow.
	node *pg.FetchStmt
}

func (in *inspector) inspectFetch(sql string) Statement {
	s := &fetchStatement{state: in.state, sql: sql}
	if in.aside && s.cursorName() == "" { // Later it would be parsed on the loop.
		return nil
	}
	return s
}

// fetches marks the one statement that needs no way back to the source: only the proxy has its cursor's place.
func fetches(statement Statement) bool {
	_, is := statement.(*fetchStatement)
	return is
}

func (s *fetchStatement) SourceSQL() string     { return "" }
func (s *fetchStatement) Relayed(time.Duration) {}

func (s *fetchStatement) cursorName() string {
	if s.node == nil {
		s.node = sqltext.ParseOne(s.sql).GetFetchStmt()
	}
	return s.node.GetPortalname()
}

func (s *fetchStatement) Intercept() bool {
	portals := &s.state.names.portals
	if len(portals.live)+len(portals.sent) == 0 {
		return false
	}
	if s.cursorName() == "" {
		return false
	}
	p := portals.latest([]byte(s.node.Portalname))
	if p != nil && p.answer == nil {
		p.bind = nil // Its first rows come from the source, so the others must.
	}
	p = portals.live[s.node.Portalname]
	return p != nil && p.answer != nil
}

func (s *fetchStatement) Declined(why string) error {
	return wire.Errorf(featureNotSupported, "cursor \"%s\" is accelerated and cannot be read here, because %s", s.node.Portalname, why)
}

const createdSQL = "SELECT creation_time FROM pg_catalog.pg_cursors WHERE name OPERATOR(pg_catalog.=) $1"

func (s *fetchStatement) Run(_ context.Context, backend wire.Backend, call wire.Call) (Result, error) {
	name := s.node.Portalname
	results, err := backend.Exec(wire.Request{
		SQL: createdSQL, Params: []wire.Param{{OID: pgtype.TextOID, Value: []byte(name)}}, Formats: []int16{pgproto3.BinaryFormat}, Keep: true,
	})
	if err != nil {
		return Result{}, err
	}
	created := string(results[0].Data)
	var p *portal
	var styles string
	own(backend).locked(func() { p, styles = s.state.names.portals.live[name], s.state.parameters.styles })
	if p == nil || p.answer == nil {
		return UseSource, nil
	}
	if p.cursor == nil {
		p.cursor = &cursor{rows: p.answer, at: p.answer.taken, created: created, styles: styles}
	}
	if created == "" || created != p.cursor.created {
		own(backend).locked(func() { s.state.names.dropPortal(name) }) // The name has passed to a cursor that the proxy did not see opened.
		return UseSource, nil
	}
	f := &fetch{cursor: p.cursor, steps: p.cursor.plan(s.node), tag: fetchTag}
	same := func(a, b pgproto3.FieldDescription) bool { return a.Format == b.Format }
	if s.node.Ismove {
		f.tag = moveTag
	} else if p.cursor.styles != styles || !slices.EqualFunc(call.Fields, p.answer.fields, same) {
		return UseSource, s.Declined(whyFormat)
	}
	return Answer(f), nil
}

// fetch is the answer to one FETCH or MOVE. Only its last step yields rows.
type fetch struct {
	cursor *cursor
	steps  []step
	tag    string
	// moved counts the rows of the last step.
	moved int
}

const moveTag = "MOVE"

func (f *fetch) Close() {}

func (f *fetch) Tag() string {
	if f.tag == moveTag {
		return moveTag + " " + strconv.Itoa(f.moved)
	}
	return f.tag
}

func (f *fetch) Next(ctx context.Context, backend wire.Backend) (wire.Batch, error) {
	for len(f.steps) > 0 && ctx.Err() == nil {
		s := &f.steps[0]
		if s.stay {
			f.moved, s.count = 1, 0
		}
		if s.count == 0 {
			f.steps = f.steps[1:]
			continue
		}
		batch, err := f.cursor.move(ctx, backend, s.backward, s.count)
		if errors.Is(err, io.EOF) {
			s.count = 0
			continue
		}
		if err != nil {
			return batch, err
		}
		if s.count -= batch.Rows; len(f.steps) > 1 {
			continue
		}
		if f.moved += batch.Rows; f.tag == moveTag {
			continue
		}
		return batch, nil
	}
	if ctx.Err() != nil {
		return wire.Batch{}, ctx.Err()
	}
	return wire.Batch{}, io.EOF
}
