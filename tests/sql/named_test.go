package sql

import (
	"testing"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

// From PostgreSQL 18 the parameters have names, by which a call can give them in another order.
func TestSetFunctionWithNamedArguments(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, "CREATE TABLE marks (id int PRIMARY KEY, mark text); INSERT INTO marks VALUES (1, ','), (2, 'b')")
	pair := e2e.Serve(t, db).Pair(t)
	const sql = "SELECT id, piece FROM marks, regexp_split_to_table(pattern => mark, string => 'a,b,c') piece ORDER BY 1, 2"
	if pgtest.Value[int](t, pair.Source, "SELECT current_setting('server_version_num')::int") < 180000 {
		pair.Same(t, sql)
		return
	}
	pair.Accelerated(t, sql)
}
