package frontend

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/internal/budget"
	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
)

// The bits of DeclareCursorStmt.Options.
const (
	binaryCursor = 0x01
	heldCursor   = 0x20
)

// maxCursor bounds the rows of a cursor, which its backend keeps in memory.
const maxCursor = 32 << 20

// WhyCursor is what Declined is told of a cursor that only the source can serve.
const WhyCursor = "the cursor could serve WHERE CURRENT OF, has too many rows, or has a column whose text loses something"

const whyOpenPipeline = "it is in a pipeline with no BEGIN, whose rest has not arrived or does more than queries and writes"

// declareStatement runs its query at once, and has the backend declare the cursor over the rows of the answer.
// From then on the cursor is PostgreSQL's own: in every direction and format, in functions, and after COMMIT.
type declareStatement struct {
	nested
	state   *backendState
	name    string
	options int32
}

func (in *inspector) inspectDeclare(sql string) Statement {
	node := sqltext.ParseOne(sql).GetDeclareCursorStmt()
	if node == nil {
		return nil
	}
	inner := in.nest(sql, pg.Token_FOR)
	if inner.Statement == nil {
		return observed(func() { in.state.names.dropPortal(node.Portalname) })
	}
	return &declareStatement{inner, in.state, node.Portalname, node.Options}
}

func (s *declareStatement) Relayed(time.Duration) {
	s.state.names.dropPortal(s.name) // The time says nothing of the query, which has not run yet.
}

func (s *declareStatement) Run(ctx context.Context, backend wire.Backend, call wire.Call) (Result, error) {
	if !own(backend).guarded && s.options&heldCursor == 0 {
		return UseSource, nil // Outside a block, the source refuses it.
	}
	if !own(backend).CanWrite() {
		return UseSource, s.Declined(whyOpenPipeline) // The cursor would outlive a rollback of its implicit transaction.
	}
	var err error
	if call.Fields, err = own(backend).describe(wire.Request{SQL: s.query, Params: call.Params}); err != nil {
		return UseSource, unlessRepeatable(err)
	}
	types, err := s.columnTypes(backend, call)
	if err != nil {
		return UseSource, unlessRepeatable(err)
	}
	if types == nil {
		return UseSource, s.Declined(WhyCursor)
	}
	rows, err := open(ctx, s.Statement, backend, wire.Call{Params: call.Params, Fields: call.Fields, Fresh: call.Fresh})
	var columns [][]byte
	if rows != nil {
		var memory budget.Memory
		defer memory.Release()
		columns, err = gatherColumns(ctx, backend, rows, &memory)
		rows.close()
	}
	switch {
	case ofTheData(err):
		return UseSource, nil // The source raises it at the FETCH that meets the row.
	case rows == nil || err != nil:
		return UseSource, err
	case columns == nil:
		return UseSource, s.Declined(WhyCursor)
	}
	if err := s.declare(backend, call, types, columns); err != nil {
		return UseSource, unlessRepeatable(err)
	}
	return Answer(noRows{"DECLARE CURSOR", io.EOF}), nil
}

// firstUserOID is PostgreSQL's FirstNormalObjectId: all below it is built in.
const firstUserOID = "16384::pg_catalog.oid"

// typesSQL names each column's type, unless its text may not read back as the same value, or would pass through a user's cast.
const typesSQL = `SELECT CASE WHEN pg_catalog.current_setting('array_nulls')::pg_catalog.bool
 AND t.typtype OPERATOR(pg_catalog.=) ANY ('{b,e,r,m}')
 AND CASE WHEN t.oid OPERATOR(pg_catalog.<) ` + firstUserOID + ` THEN t.typname OPERATOR(pg_catalog.!~) '^_?(reg|pg_)' ELSE t.typcategory OPERATOR(pg_catalog.<>) 'A' END
 AND NOT EXISTS (SELECT FROM pg_catalog.pg_cast WHERE casttarget OPERATOR(pg_catalog.=) t.oid
  AND castmethod OPERATOR(pg_catalog.=) 'f' AND oid OPERATOR(pg_catalog.>=) ` + firstUserOID + `
  AND castsource OPERATOR(pg_catalog.=) 'pg_catalog.text'::pg_catalog.regtype::pg_catalog.oid)
 AND (t.typcategory OPERATOR(pg_catalog.=) ANY ('{B,E,S}') OR t.typname OPERATOR(pg_catalog.=) ANY ('{int2,int4,int8,numeric,uuid,json,jsonb}')
  OR pg_catalog.starts_with(pg_catalog.current_setting('DateStyle'), 'ISO')
  AND pg_catalog.current_setting('IntervalStyle') OPERATOR(pg_catalog.<>) 'sql_standard'
  AND pg_catalog.current_setting('extra_float_digits')::pg_catalog.int4 OPERATOR(pg_catalog.>) 0)
 THEN pg_catalog.format_type(t.oid, c.modifier) END
FROM ROWS FROM (pg_catalog.unnest($1), pg_catalog.unnest($2)) WITH ORDINALITY c(id, modifier, place)
LEFT JOIN pg_catalog.pg_type t ON t.oid OPERATOR(pg_catalog.=) c.id ORDER BY c.place`

// columnTypes returns nil for a cursor that has to stay on the source.
func (s *declareStatement) columnTypes(backend wire.Backend, call wire.Call) (types []string, _ error) {
	var oids, modifiers wire.Array
	for _, field := range call.Fields {
		oids.AddText(fmt.Append(nil, field.DataTypeOID))
		modifiers.AddText(fmt.Append(nil, field.TypeModifier))
	}
	results, err := backend.Exec(
		wire.Request{SQL: "EXPLAIN (FORMAT JSON, COSTS OFF) " + s.before + s.query, Params: call.Params},
		wire.Request{SQL: typesSQL, Params: []wire.Param{{OID: pgtype.OIDArrayOID, Value: oids.Text()}, {OID: pgtype.Int4ArrayOID, Value: modifiers.Text()}}, Keep: true})
	if err != nil {
		return nil, err
	}
	var explained []struct{ Plan planNode }
	for row := range results[0].All() {
		if json.Unmarshal(row[0], &explained) != nil || len(explained) != 1 || explained[0].Plan.updatable() {
			return nil, nil
		}
	}
	for row := range results[1].All() {
		if row[0] == nil {
			return nil, nil
		}
		types = append(types, string(row[0]))
	}
	return types, nil
}

type planNode struct {
	Type         string `json:"Node Type"`
	Relation     string `json:"Relation Name"`
	Relationship string `json:"Parent Relationship"`
	Plans        []planNode
}

// updatable reports whether WHERE CURRENT OF could find a table's row, by the nodes that PostgreSQL looks through.
func (n planNode) updatable() bool {
	if n.Relationship == "InitPlan" || n.Relationship == "SubPlan" {
		return false
	}
	return n.Relation != "" ||
		slices.Contains([]string{"Result", "Limit", "Append", "Subquery Scan"}, n.Type) && slices.ContainsFunc(n.Plans, planNode.updatable)
}

// gatherColumns returns an array of text for each column, or nil if there are too many rows.
func gatherColumns(ctx context.Context, backend wire.Backend, rows *stream, memory *budget.Memory) (columns [][]byte, _ error) {
	const copies = 4 // The arrays, their text, its message, and the socket's buffer.
	arrays := make([]wire.Array, len(rows.fields))
	for size := 0; ; {
		batch, err := rows.next(ctx, backend, math.MaxInt)
		if errors.Is(err, io.EOF) {
			break
		}
		if size += len(batch.Data); err != nil || size > maxCursor || !memory.Grow(copies*len(batch.Data)) {
			return nil, err
		}
		for row := range batch.All() {
			for i, value := range row {
				arrays[i].AddText(value)
			}
		}
	}
	for i := range arrays {
		columns = append(columns, arrays[i].Text())
	}
	return columns, nil
}

// declare first has the backend declare the client's own cursor for a moment: whether that can go backward depends on its plan.
func (s *declareStatement) declare(backend wire.Backend, call wire.Call, types []string, columns [][]byte) error {
	name := pgx.Identifier{s.name}.Sanitize()
	results, err := backend.Exec(wire.Request{SQL: s.before + s.query, Params: call.Params},
		wire.Request{SQL: "SELECT name, is_scrollable, pg_catalog.left(statement, 40) FROM pg_catalog.pg_cursors", Keep: true},
		wire.Request{SQL: "CLOSE " + name})
	if err != nil {
		return err
	}
	scroll, existing, taken := " NO SCROLL", map[string]bool{}, map[int]bool{}
	for row := range results[1].All() {
		var slot int
		if _, err := fmt.Sscanf(string(row[2]), slotComment, &slot); err == nil {
			taken[slot] = true
		}
		if existing[string(row[0])] = true; string(row[0]) == s.name && row[1][0] == 't' {
			scroll = " SCROLL"
		}
	}
	slot := 1
	for taken[slot] {
		slot++
	}
	request := wire.Request{Secrets: columns, FirstSecret: slot * maxColumns}
	var arrays, values []string
	for i, field := range call.Fields {
		arrays = append(arrays, fmt.Sprintf("pg_catalog.unnest(%s) AS c%d", wire.Secret(request.FirstSecret+i, "pg_catalog.text[]"), i))
		values = append(values, fmt.Sprintf("c%d::%s AS %s", i, types[i], pgx.Identifier{string(field.Name)}.Sanitize()))
	}
	request.SQL = fmt.Sprintf(slotComment+" DECLARE %s%s%s CURSOR%s FOR SELECT %s FROM (SELECT %s) AS accelerated", slot, name,
		s.word(binaryCursor, " BINARY"), scroll, s.word(heldCursor, " WITH HOLD"), strings.Join(values, ", "), strings.Join(arrays, ", "))
	requests := []wire.Request{request}
	if scroll == " SCROLL" { // It can read its secrets at once, before a function resets them.
		requests = append(requests, wire.Request{SQL: "MOVE " + name}, wire.Request{SQL: "MOVE ABSOLUTE 0 " + name})
	}
	if _, err := backend.Exec(requests...); err != nil {
		return err
	}
	own(backend).locked(func() {
		if s.state.names.slots == nil {
			s.state.names.slots = map[int]int{}
		}
		s.state.names.slots[slot] = max(s.state.names.slots[slot], len(columns))
		s.state.names.dropPortal(s.name)
		s.state.names.origins.add(s.name, call.Fields, existing)
	})
	return nil
}

// A cursor reads its secrets at its first FETCH, so each open one has a slot, which stands for a range of their numbers.
const (
	slotComment = "/* accelproxy cursor %d */"
	// maxColumns is above PostgreSQL's limit.
	maxColumns = 2000
)

func (s *declareStatement) word(option int32, text string) string {
	if s.options&option == 0 {
		return ""
	}
	return text
}

func (in *inspector) inspectClose(sql []byte) Statement {
	name := sqltext.ParseOne(string(sql)).GetClosePortalStmt().GetPortalname()
	if name == "" {
		return nil
	}
	return observed(func() { in.state.names.dropPortal(name) })
}
