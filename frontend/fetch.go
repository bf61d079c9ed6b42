package frontend

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/internal/wire"
)

const whyFormat = "the cursor is read in binary, or under other settings than it was declared with"

// fetchStatement is a FETCH or a MOVE.
type fetchStatement struct {
	conn *conn
	sql  string
	// node is parsed only once the connection has a portal to follow.
	node *pg.FetchStmt
}

func (c *conn) inspectFetch(sql string) Statement {
	s := &fetchStatement{conn: c, sql: sql}
	if c.inspecting { // Later it would be parsed on the loop.
		if s.node = parseOne(sql).GetFetchStmt(); s.node == nil {
			return nil
		}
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

func (s *fetchStatement) Intercept() bool {
	portals := &s.conn.names.portals
	if len(portals.live)+len(portals.hoped) == 0 {
		return false
	}
	if s.node == nil {
		if s.node = parseOne(s.sql).GetFetchStmt(); s.node == nil {
			return false
		}
	}
	p := portals.guess([]byte(s.node.Portalname))
	if p != nil && p.answer == nil {
		p.bind = nil // Its first rows come from the source, so the others must.
	}
	p = portals.live[s.node.Portalname]
	return p != nil && p.answer != nil
}

func (s *fetchStatement) Declined(why string) error {
	return wire.Errorf(featureNotSupported, "cursor \"%s\" is accelerated and cannot be read here, because %s", s.node.Portalname, why)
}

func (s *fetchStatement) Run(_ context.Context, backend wire.Backend, call wire.Call) (Rows, error) {
	name := s.node.Portalname
	state, err := cursorState(backend, name)
	if err != nil {
		return nil, err
	}
	var p *portal
	var styles string
	s.conn.locked(func() { p, styles = s.conn.names.portals.live[name], s.conn.styles })
	if p == nil || p.answer == nil {
		return nil, nil
	}
	if p.cursor == nil {
		p.cursor = &cursor{rows: p.answer, at: p.answer.taken, created: state.created, styles: styles}
	}
	cur, leave := p.cursor, func() { s.conn.locked(func() { s.conn.names.dropPortal(name) }) }
	if state.created == "" || state.created != cur.created || cur.reader.sourceHasRead(state) {
		leave() // The name has passed to a cursor that the proxy did not see opened, or a function has read it.
		return nil, nil
	}
	f := &fetch{cursor: cur, steps: cur.plan(s.node), tag: fetchTag}
	if s.node.Ismove {
		f.tag = moveTag
		return f, cur.reader.claim(backend, state)
	}
	same := func(a, b pgproto3.FieldDescription) bool { return a.Format == b.Format }
	switch {
	case cur.styles == styles && slices.EqualFunc(call.Fields, cur.rows.fields, same):
	case cur.convertible:
		f.fields = call.Fields
	case cur.at == 0 && p.declared != nil:
		leave()
		return nil, p.declared.Declined(whyFormat)
	default:
		return nil, s.Declined(whyFormat)
	}
	return f, cur.reader.claim(backend, state)
}

// fetch is the answer to one FETCH or MOVE. Only its last step yields rows.
type fetch struct {
	cursor *cursor
	steps  []step
	tag    string
	// moved counts the rows of the last step.
	moved int
	// fields are set if the rows have to be converted.
	fields []pgproto3.FieldDescription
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
		s, most := &f.steps[0], math.MaxInt
		if f.fields != nil {
			most = max(1, conversionSize/len(f.fields))
		}
		if s.stay {
			f.moved, s.count = 1, 0
		}
		if s.count == 0 {
			f.steps = f.steps[1:]
			continue
		}
		batch, err := f.cursor.move(ctx, backend, s.backward, min(s.count, most))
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
		if f.fields != nil {
			return f.convert(backend, batch)
		}
		return batch, nil
	}
	if ctx.Err() != nil {
		return wire.Batch{}, ctx.Err()
	}
	return wire.Batch{}, io.EOF
}

// conversionSize is the number of values converted at a time.
const conversionSize = 4096

// convert has the backend write rows anew. Their format is chosen by the FETCH, long after they were asked for.
func (f *fetch) convert(backend wire.Backend, batch wire.Batch) (wire.Batch, error) {
	var request wire.Request
	for _, field := range f.fields {
		request.Formats = append(request.Formats, field.Format)
	}
	var rows []string
	for row := range batch.All() {
		rows = append(rows, placeholders(len(request.Params), len(row)))
		for i, value := range row {
			field := f.cursor.rows.fields[i]
			request.Params = append(request.Params, wire.Param{OID: field.DataTypeOID, Binary: field.Format == pgproto3.BinaryFormat, Value: value})
		}
	}
	request.SQL = "VALUES (" + strings.Join(rows, "),(") + ")"
	results, err := backend.Exec(request)
	if err != nil {
		return wire.Batch{}, err
	}
	return results[0], nil
}
