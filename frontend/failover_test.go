package frontend

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/pgtest"
)

func TestClientsFollowThePrimary(t *testing.T) {
	first, second := pgtest.Own(t, scratch.Options{}), pgtest.Own(t, scratch.Options{})
	demote := func(db *pgtest.DB) {
		require.NoError(t, os.WriteFile(filepath.Join(db.Server.Data, "standby.signal"), nil, 0o644))
		require.NoError(t, db.Server.Restart())
	}
	p := serve(t, fmt.Sprintf("postgres://postgres@%s,%s/postgres", first.Server.Address(), second.Server.Address()))
	reaches := func() string {
		conn, err := pgconn.Connect(t.Context(), "postgres://postgres@"+p.address+"/postgres")
		if err != nil {
			return err.Error()
		}
		defer conn.Close(t.Context())
		return string(conn.ExecParams(t.Context(), "SHOW port", nil, nil, nil, nil).Read().Rows[0][0])
	}
	require.Equal(t, fmt.Sprint(first.Server.Port), reaches())

	demote(first)
	require.Equal(t, fmt.Sprint(second.Server.Port), reaches())
	require.NoError(t, p.server.Ready())

	demote(second)
	require.ErrorContains(t, p.server.Ready(), "no primary")
	require.Contains(t, reaches(), "is a primary (SQLSTATE 57P03)")

	first.Exec(t, "SELECT pg_promote()")
	require.Eventually(t, func() bool { return p.server.Ready() == nil }, 20*time.Second, 20*time.Millisecond)
	require.Equal(t, fmt.Sprint(first.Server.Port), reaches())

	require.NoError(t, first.Server.Stop())
	require.Error(t, p.server.Ready())
}

func TestARetiredServerKeepsItsClients(t *testing.T) {
	db := pgtest.New(t)
	old, successor := serve(t, db.URL), serve(t, db.URL)
	c := connect(t, old.address, db)
	old.server.Retire()
	c.send(query("SELECT pg_sleep(60)"))
	awaitBackend(t, db, c, sleeping)
	c.address = successor.address
	c.cancel()
	c.until('Z')
	require.Contains(t, c.last(2), queryCanceled)
	c.queries("SELECT /*echo*/ 1")
	require.Equal(t, "CSELECT 1\x00", c.last(2))
	require.NoError(t, c.Close())
	<-old.stopped
}
