package accelerator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/replica"
	"accelproxy/internal/testkit/pgtest"
	"accelproxy/internal/wire"
	"accelproxy/priority"
)

// oracle compares a node with PostgreSQL.
type oracle struct {
	source *pgconn.PgConn
	node   replica.Accelerator
}

func newOracle(t *testing.T) oracle {
	t.Helper()
	conn := pgtest.New(t).Connect(t)
	_, err := conn.Exec(t.Context(), "SET TimeZone = 'UTC'; SET DateStyle = ISO; SET jit = off; SELECT setseed(0.5)")
	require.NoError(t, err)
	node, _ := serve(t, priority.Limits{})
	return oracle{conn.PgConn(), node}
}

func (o oracle) ask(t *testing.T, sql string, binary bool) (rows wire.Batch, columns []replica.Encoding) {
	t.Helper()
	format := []int16{0}
	if binary {
		format[0] = 1
	}
	result := o.source.ExecParams(t.Context(), sql, nil, nil, nil, format).Read()
	require.NoError(t, result.Err, sql)
	for _, field := range result.FieldDescriptions {
		columns = append(columns, replica.Encoding{Binary: binary, OID: field.DataTypeOID})
	}
	for _, row := range result.Rows {
		rows.Append(row...)
	}
	return rows, columns
}

// load makes a table (id, v) on both sides. The node holds each value's text.
func (o oracle) load(t *testing.T, table, values string) {
	t.Helper()
	o.ask(t, "CREATE TABLE "+table+" AS SELECT (row_number() OVER ())::int AS id, v FROM ("+values+") s(v)", false)
	rows, _ := o.ask(t, "SELECT format('(%s, %s)', id, coalesce('''' || replace(v::text, '''', '''''') || '''', 'NULL')) FROM "+table, false)
	exec(t, o.node, "CREATE TABLE "+table+" (id INTEGER, v VARCHAR)", "INSERT INTO "+table+" VALUES "+strings.Join(lines(rows), ","))
}

func (o oracle) same(t *testing.T, onSource, onNode string) {
	t.Helper()
	for _, binary := range []bool{false, true} {
		want, columns := o.ask(t, onSource, binary)
		got, err := run(t.Context(), o.node, replica.Query{SQL: onNode, Columns: columns})
		require.NoError(t, err, onNode)
		requireSameRows(t, want, got, fmt.Sprintf("%s, binary %t", onNode, binary))
	}
}

func requireSameRows(t *testing.T, want, got wire.Batch, what string) {
	t.Helper()
	require.NotZero(t, want.Rows, what)
	require.Equal(t, want.Rows, got.Rows, what)
	gotLines := lines(got)
	for i, line := range lines(want) {
		if line != gotLines[i] {
			require.Equal(t, line, gotLines[i], "%s, row %d", what, i+1)
		}
	}
}

// list is a query for the values in a comma-separated list, and NULL.
func list(typeName, values string) string {
	return fmt.Sprintf("SELECT unnest('{%s,NULL}'::%s[])", values, typeName)
}

func random(expression string) string {
	return " UNION ALL SELECT " + expression + " FROM generate_series(1, 1500) i"
}
