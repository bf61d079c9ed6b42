package advise

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"accelproxy/control/history"
	"accelproxy/internal/report"
	"accelproxy/internal/sqltext/sqlfiles"
	"accelproxy/internal/wire"
)

// Statement is one statement of the workload, and the verdict on it.
type Statement struct {
	Name  string `json:"name"`
	Calls int64  `json:"calls"`
	// Source is the time of all calls. It is a guess from the planner's cost unless Measured is set.
	Source   report.Millis `json:"source_ms"`
	Measured bool          `json:"measured"`
	// Route is accelerator, source, or unknown if the statement could not be analysed.
	Route  string `json:"route"`
	Reason string `json:"reason,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Estimate is the time of all calls with the proxy in place.
	Estimate report.Millis `json:"estimated_ms"`
	Tables   []string      `json:"tables,omitempty"`

	sql, fix string
	// file is zero for a recorded statement.
	file     sqlfiles.Statement
	settings []wire.Request
	// normalized is set where parameters stand for what were literals.
	normalized bool
	// relations are the OIDs of Tables, and indexes the qualified names of those in its plan.
	relations []uint32
	indexes   []string
}

// The routes.
const (
	onAccelerator = "accelerator"
	onSource      = "source"
	unknown       = "unknown"
)

func fromFiles(files []sqlfiles.Statement) (workload []*Statement) {
	for _, f := range files {
		s := &Statement{Name: f.Name, Calls: 1, sql: f.SQL, file: f}
		for _, sql := range f.Settings {
			s.settings = append(s.settings, wire.Request{SQL: sql})
		}
		workload = append(workload, s)
	}
	return workload
}

var errNoStatistics = errors.New("the database has no pg_stat_statements. Add it to shared_preload_libraries and run " +
	"CREATE EXTENSION pg_stat_statements; or give a folder of .sql files, or --history")

func fromStatistics(ctx context.Context, conn *pgx.Conn) ([]*Statement, error) {
	var schema string
	err := conn.QueryRow(ctx, "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'pg_stat_statements'").Scan(&schema)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, errNoStatistics
	} else if err != nil {
		return nil, err
	}
	// Statements inside functions never reach the proxy. Older versions of the extension lack the column.
	return recorded(ctx, conn, "pg_stat_statements", `SELECT query, sum(calls)::int8, sum(total_exec_time) FROM `+schema+`.pg_stat_statements s
		WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) AND calls > 0 AND query IS NOT NULL
		AND to_jsonb(s) ->> 'toplevel' IS DISTINCT FROM 'false' GROUP BY query`)
}

func fromHistory(ctx context.Context, conn *pgx.Conn) ([]*Statement, error) {
	return recorded(ctx, conn, "accel.queries, for which --url must name the proxy", `SELECT query, sum(calls)::int8,
		1000 * extract(epoch FROM sum(coalesce(source_mean * calls, total_time + time_saved)))::float8 FROM accel.queries GROUP BY query`)
}

func recorded(ctx context.Context, conn *pgx.Conn, what, sql string) ([]*Statement, error) {
	rows, _ := conn.Query(ctx, sql)
	workload, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (*Statement, error) {
		s := &Statement{Measured: true, normalized: true}
		err := row.Scan(&s.sql, &s.Calls, &s.Source)
		s.Name = title(s.sql)
		return s, err
	})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", what, err)
	}
	return workload, nil
}

// title leaves out the literals that pg_stat_statements keeps in utility statements, such as passwords.
func title(sql string) string {
	if sql == hiddenText {
		return sql
	}
	return history.Text(sql)
}
