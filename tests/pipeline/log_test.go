package pipeline

import (
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

// asking has PostgreSQL compute a value for each row, and print a column.
const asking = "SELECT max(soundalike(email)), array_agg(email ORDER BY id) FILTER (WHERE id = 1234), now() > min(seen) FROM people"

func TestRowsStayOutOfTheSourcesLog(t *testing.T) {
	db := pgtest.Own(t, scratch.Options{})
	db.Exec(t, `CREATE TABLE people (id int PRIMARY KEY, email text, seen timestamptz DEFAULT now());
		INSERT INTO people SELECT i, 'user' || i || '@example.com' FROM generate_series(1, 2000) i;
		CREATE FUNCTION soundalike(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN RETURN translate($1, 'u', 'o'); END $$`,
		"ALTER DATABASE "+db.Name+" SET log_statement = 'all'", "ALTER DATABASE "+db.Name+" SET log_min_duration_statement = 0",
		"ALTER DATABASE "+db.Name+" SET debug_print_plan = on")
	pair := e2e.Serve(t, db).Pair(t)
	conn := pair.Proxy.PgConn()
	idle := func() { require.Equal(t, byte('I'), conn.TxStatus()) }

	pair.Accelerated(t, asking)
	idle()
	pair.Both(t, asking)
	require.Equal(t, "accelerator", e2e.Route(t, pair.Proxy))
	idle()
	require.Contains(t, pair.Same(t, "SELECT max(soundalike(email)::int) FROM people WHERE id = 7"), "data_error")
	idle()
	pair.Both(t, "BEGIN")
	pair.Accelerated(t, asking)
	pair.Both(t, "COMMIT")

	// Without a Sync the transaction stays implicit, so a BEGIN is the first, and a ROLLBACK undoes the INSERT.
	require.Equal(t, []string{"SELECT 1"}, flush(t, conn, statement(asking)...))
	for _, sql := range []string{"INSERT INTO people VALUES (0)", "BEGIN", "ROLLBACK"} {
		require.Len(t, flush(t, conn, statement(sql)...), 1, sql)
	}
	require.Empty(t, exchange(t, conn, &pgproto3.Sync{}))
	require.Equal(t, "accelerator", e2e.Route(t, pair.Proxy))
	require.Equal(t, 2000, pgtest.Value[int](t, pair.Source, "SELECT count(*) FROM people"))

	require.Contains(t, db.Server.Log(), "fastpath function call")
	require.NotContains(t, db.Server.Log(), "ser1234@example.com")
}
