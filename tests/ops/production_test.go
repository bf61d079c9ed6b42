package ops

import (
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

// TestTheWayInAndOut follows docs/production.md, with a service role that is no superuser.
func TestTheWayInAndOut(t *testing.T) {
	t.Parallel()
	db := pgtest.Own(t, scratch.Options{Password: "root"})
	db.Exec(t, tables, "CREATE ROLE accelproxy LOGIN PASSWORD 'service' IN ROLE pg_read_all_data",
		"ALTER DATABASE "+db.Name+" SET accel.mode = 'none'")
	service, err := url.Parse(db.URL)
	require.NoError(t, err)
	service.User = url.UserPassword("accelproxy", "service")
	source := "--source=" + service.String()

	p := e2e.Start(t, db, source, "--tables", "public.*")
	require.Contains(t, p.Pair(t).Same(t, report), "source: ")
	script, err := exec.Command(e2e.Binary(t), "doctor", source).Output()
	require.Error(t, err)
	psql := exec.Command(filepath.Join(db.Server.Bin, "psql"), "-X", "-v", "ON_ERROR_STOP=1", db.URL)
	psql.Stdin = strings.NewReader(string(script))
	printed, err := psql.CombinedOutput()
	require.NoError(t, err, string(printed))
	out, err := e2e.Run(t, "doctor", source)
	require.NoError(t, err, out)

	p.WaitFor(t, "SELECT bool_and(state = 'ready') FROM accel.tables")
	require.Contains(t, p.Pair(t).Same(t, report), "source: ")
	db.Exec(t, "ALTER DATABASE "+db.Name+" RESET accel.mode")
	p.Pair(t).Accelerated(t, report)

	out, err = e2e.Run(t, "teardown", "--source", db.URL)
	require.Error(t, err)
	require.Contains(t, out, "stop accelproxy first")
	require.Zero(t, p.Stop())
	out, err = e2e.Run(t, "teardown", "--source", db.URL)
	require.NoError(t, err, out)
	require.Zero(t, pgtest.Value[int](t, db.Connect(t), `SELECT count(*) FROM (SELECT FROM pg_replication_slots UNION ALL SELECT FROM pg_publication
		UNION ALL SELECT FROM pg_event_trigger UNION ALL SELECT FROM pg_namespace WHERE nspname LIKE 'accel%') leftovers`))
}
