package golden

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/eligibility/catalog"
	"accelproxy/internal/direct"
	"accelproxy/internal/testkit/namedsql"
	"accelproxy/internal/testkit/pgtest"
)

// record translates the queries against a real server, and keeps what it was asked.
func record(t *testing.T, queries []namedsql.Query) *tape {
	schema, err := os.ReadFile("testdata/schema.sql")
	require.NoError(t, err)
	db := pgtest.New(t)
	db.Exec(t, string(schema))
	r := &run{tape: &tape{answers: map[string]string{}, recording: true}}
	var catalogs catalog.Cache
	for _, q := range queries {
		conn := db.Connect(t)
		_, err := conn.Exec(t.Context(), "SET TimeZone = UTC; SET DateStyle = 'ISO, MDY'; SET app.tenant = 7"+word(roleOf(q) != "", "; SET ROLE "+roleOf(q)))
		require.NoError(t, err)
		r.backend = direct.Backend(t.Context(), conn)
		// The binder is only ever given what PostgreSQL accepts.
		_, err = direct.Describe(t.Context(), conn, q.SQL, nil)
		require.NoError(t, err, q.Name)
		r.catalog, err = catalogs.Open(r.backend)
		require.NoError(t, err)
		r.translate(t, q)
		require.NoError(t, conn.Close(t.Context()))
	}
	return r.tape
}
