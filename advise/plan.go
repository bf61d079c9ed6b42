package advise

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"

	"accelproxy/internal/direct"
	"accelproxy/internal/wire"
)

const prepared = "accelproxy_advise"

type planNode struct {
	Cost   float64 `json:"Total Cost"`
	Schema string
	Index  string `json:"Index Name"`
	Plans  []planNode
}

// plan returns the planner's cost for any values of the parameters, and notes the indexes that it would use.
func (a *assessor) plan(ctx context.Context, s *Statement, sql string, params []wire.Param) (cost float64, err error) {
	var plans []struct{ Plan planNode }
	// Going by way of one name keeps each plan from taking an entry in pg_stat_statements.
	explain := "EXPLAIN (VERBOSE, FORMAT JSON) EXECUTE " + prepared
	var types []uint32
	for _, p := range params {
		types = append(types, p.OID)
	}
	if types != nil {
		explain += "(NULL" + strings.Repeat(", NULL", len(types)-1) + ")"
	}
	err = direct.ReadOnly(ctx, a.conn, "", s.settings, func() error {
		if _, err := a.conn.PgConn().Prepare(ctx, prepared, sql, types); err != nil {
			return err
		}
		result := direct.Send(ctx, a.conn, wire.Request{SQL: explain}).Read()
		if result.Err != nil {
			return result.Err
		}
		return json.Unmarshal(result.Rows[0][0], &plans)
	})
	err = errors.Join(err, a.conn.PgConn().Deallocate(ctx, prepared))
	for _, p := range plans {
		cost += p.Plan.Cost
		s.indexes = p.Plan.indexes(s.indexes, "")
	}
	return cost, err
}

// indexes passes the schema down, since a bitmap's index scan names none.
func (n planNode) indexes(found []string, schema string) []string {
	if n.Schema != "" {
		schema = n.Schema
	}
	if n.Index != "" {
		found = append(found, pgx.Identifier{schema, n.Index}.Sanitize())
	}
	for _, child := range n.Plans {
		found = child.indexes(found, schema)
	}
	return found
}
