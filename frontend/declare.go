package frontend

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/internal/wire"
)

// The bits of DeclareCursorStmt.Options.
const (
	binaryCursor = 0x01
	scrollCursor = 0x02
	heldCursor   = 0x20
)

// WhyCursor is what Declined is told of a cursor that only the source can serve.
const WhyCursor = "the cursor is declared SCROLL, WITH HOLD or BINARY"

// declareStatement runs its query at once, since a cursor shows the data of the moment when it was declared.
// The backend declares the cursor too, and so keeps its name, its description and its lifetime.
type declareStatement struct {
	nested
	conn    *conn
	name    string
	options int32
}

func (c *conn) inspectDeclare(sql string) Statement {
	node := parseOne(sql).GetDeclareCursorStmt()
	if node == nil {
		return nil
	}
	inner := c.nest(sql, pg.Token_FOR)
	if inner.Statement == nil {
		return observed(func() { c.names.dropPortal(node.Portalname) })
	}
	return &declareStatement{inner, c, node.Portalname, node.Options}
}

func (s *declareStatement) Relayed(time.Duration) {
	s.conn.names.dropPortal(s.name) // The time says nothing of the query, which has not run yet.
}

func (s *declareStatement) Run(_ context.Context, backend wire.Backend, call wire.Call) (Rows, error) {
	if s.options&(binaryCursor|scrollCursor|heldCursor) != 0 {
		return nil, s.Declined(WhyCursor)
	}
	if !own(backend).guarded {
		return nil, nil // Outside a block, the source refuses it.
	}
	// The rows outlive this statement's own answer, and the context that ends with it.
	rows, err := s.open(own(backend).h.ctx, own(backend), call.Params, pgproto3.TextFormat)
	if ofTheData(err) {
		return nil, nil // The source raises it at the FETCH that meets the row.
	}
	if rows == nil {
		return nil, err
	}
	s.conn.declared++
	state, err := cursorState(backend, s.name, wire.Request{SQL: s.before + s.conn.declared.guarded(s.query), Params: call.Params})
	if err != nil {
		rows.close()
		return nil, unlessRepeatable(err)
	}
	s.conn.locked(func() {
		cur := &cursor{rows: rows, reader: s.conn.declared, created: state.created, scrolls: state.scrolls, styles: s.conn.styles}
		cur.convertible = state.exactFloats && strings.HasPrefix(s.conn.parameters["DateStyle"], "ISO")
		s.conn.names.dropPortal(s.name)
		s.conn.names.portals.put(s.name, &portal{answer: rows, cursor: cur, declared: s.Statement})
	})
	return noRows{"DECLARE CURSOR", io.EOF}, nil
}

// state is what the backend knows of a cursor. created is empty if there is none.
type state struct {
	created, marks       string
	scrolls, exactFloats bool
}

const stateSQL = `SELECT creation_time, is_scrollable, pg_catalog.current_setting('extra_float_digits')::pg_catalog.int4 OPERATOR(pg_catalog.>) 0,
` + marksSQL + `
FROM pg_catalog.pg_cursors WHERE name OPERATOR(pg_catalog.=) $1`

func cursorState(backend wire.Backend, name string, first ...wire.Request) (s state, err error) {
	params := []wire.Param{{OID: pgtype.TextOID, Value: []byte(name)}}
	results, err := backend.Exec(append(first, wire.Request{SQL: stateSQL, Params: params, Formats: []int16{pgproto3.BinaryFormat}, Keep: true})...)
	if err != nil {
		return s, err
	}
	for row := range results[len(first)].All() {
		s = state{string(row[0]), string(row[3]), row[1][0] != 0, row[2][0] != 0}
	}
	return s, nil
}

func (c *conn) inspectClose(sql []byte) Statement {
	name := parseOne(string(sql)).GetClosePortalStmt().GetPortalname()
	if name == "" {
		return nil
	}
	return observed(func() { c.names.dropPortal(name) })
}

// sweep releases the answers whose portals a ROLLBACK has taken. Describing a FETCH tells whether its portal
// is there, and neither fails nor takes a snapshot.
func (h *hold) sweep() {
	var names []string
	var probes []*exchange
	for name, p := range h.names.portals.live {
		if name != "" && p.answer != nil && len(p.answer.fields) > 0 {
			x := &exchange{quiet: true}
			h.send(x, closeSpareStatement, &pgproto3.Parse{Name: spare, Query: "FETCH " + pgx.Identifier{name}.Sanitize()},
				&pgproto3.Describe{ObjectType: 'S', Name: spare}, closeSpareStatement)
			names, probes = append(names, name), append(probes, x)
		}
	}
	if len(probes) == 0 || h.commands() != nil || slices.ContainsFunc(probes, func(x *exchange) bool { return x.err != nil }) {
		return
	}
	for i, x := range probes {
		if x.description == nil {
			h.names.dropPortal(names[i])
		}
	}
}
