package clients

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

// exchange sends messages and a Sync, and returns the rows and errors that come back.
func exchange(t *testing.T, conn *pgx.Conn, messages ...pgproto3.FrontendMessage) (heard []string) {
	for _, message := range append(messages, &pgproto3.Sync{}) {
		conn.PgConn().Frontend().Send(message)
	}
	require.NoError(t, conn.PgConn().Frontend().Flush())
	for {
		reply, err := conn.PgConn().ReceiveMessage(t.Context())
		require.NoError(t, err)
		switch reply := reply.(type) {
		case *pgproto3.DataRow:
			heard = append(heard, fmt.Sprintf("%q", reply.Values))
		case *pgproto3.ErrorResponse:
			heard = append(heard, reply.Message)
		case *pgproto3.ReadyForQuery:
			return heard
		}
	}
}

func TestPortalsAndCursorsAreShared(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, `CREATE TABLE items (id int PRIMARY KEY, g int); INSERT INTO items SELECT i, i % 9 FROM generate_series(1, 500) i`,
		"ALTER DATABASE "+db.Name+" SET accel.min_cost = 0")
	source, proxied := db.Connect(t), pgtest.Connect(t, e2e.Serve(t, db).URL)
	same := func(messages ...pgproto3.FrontendMessage) {
		t.Helper()
		require.Equal(t, exchange(t, source, messages...), exchange(t, proxied, messages...))
	}
	run := func(statements ...string) {
		t.Helper()
		for _, sql := range statements {
			same(&pgproto3.Parse{Query: sql}, &pgproto3.Bind{}, &pgproto3.Execute{})
		}
	}
	more := &pgproto3.Execute{Portal: "C_1", MaxRows: 2}
	begin := func(sql string) {
		t.Helper()
		run("BEGIN")
		same(&pgproto3.Parse{Query: sql}, &pgproto3.Bind{DestinationPortal: "C_1", ResultFormatCodes: []int16{1}}, more)
		require.Equal(t, []string{`["accelerator"]`}, exchange(t, proxied, &pgproto3.Parse{Query: "SHOW accel.last_route"}, &pgproto3.Bind{}, &pgproto3.Execute{}))
	}
	const grouped = "SELECT g, sum(id) FROM items GROUP BY 1 ORDER BY 1"

	// Work between two fetches leaves the rest to the accelerator: the source never reads the table.
	begin(grouped)
	run("SELECT 1")
	same(more)
	require.Zero(t, pgtest.Value[int](t, proxied, "SELECT pg_stat_get_xact_tuples_returned('items'::regclass)"))
	run("ROLLBACK")

	begin("SELECT id FROM items WHERE g = 3 ORDER BY id")
	run(`SELECT cursor_to_xml('C_1', 2, true, true, '')`, "ROLLBACK")

	begin("SELECT id FROM items WHERE g = 3")
	run("SAVEPOINT s") // Each side gives up its row lock before the other takes it.
	same(&pgproto3.Parse{Query: `UPDATE items SET g = g WHERE CURRENT OF "C_1" RETURNING id`}, &pgproto3.Bind{}, &pgproto3.Execute{},
		&pgproto3.Parse{Query: "ROLLBACK TO s"}, &pgproto3.Bind{}, &pgproto3.Execute{})
	same(more)
	run("ROLLBACK")

	db.Exec(t, "CREATE FUNCTION next_row(c refcursor) RETURNS text LANGUAGE plpgsql AS $$ DECLARE r record; BEGIN FETCH c INTO r; RETURN r; END $$")
	begin(grouped)
	run("SELECT 1", "SELECT next_row(('C_' || 1)::refcursor)")
	same(more)
	run("ROLLBACK")

	run("BEGIN", "DECLARE c CURSOR FOR "+grouped)
	require.Equal(t, "accelerator", e2e.Route(t, proxied))
	run("RESET ALL", "FETCH 3 c", "ROLLBACK")
}
