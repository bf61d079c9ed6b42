package validation

import (
	"bytes"
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/accelerator/duck"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
	"accelproxy/validate"
)

const sales = `
CREATE TABLE sales (id int PRIMARY KEY, region text, amount numeric(10,2), weight float8, rate numeric, sold timestamptz, tags text[], price money);
INSERT INTO sales SELECT i, 'r' || i % 7, i * 1.25, 1.0 / i, round(1, i % 3), '2024-01-01Z'::timestamptz + i * interval '1 hour', ARRAY['t' || i % 3], i
FROM generate_series(1, 3000) i;
CREATE TABLE "Visit.Log" (page text, hits int);
ALTER TABLE "Visit.Log" REPLICA IDENTITY FULL;
INSERT INTO "Visit.Log" VALUES ('home', 1), ('home', 1), ('cart', NULL)`

func folder(t testing.TB, sql string) string {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "reports.sql"), []byte(sql), 0o600))
	return dir
}

func as(t *testing.T, address, role string) string {
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	parsed.User = url.User(role)
	return parsed.String()
}

// runJSON returns a command's report, and its exit status.
func runJSON[Report any](t testing.TB, args ...string) (report Report, status int) {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), e2e.Binary(t), append(args, "--format", "json")...)
	cmd.Stderr = &stderr
	out, _ := cmd.Output()
	require.NoError(t, json.Unmarshal(out, &report), stderr.String())
	return report, cmd.ProcessState.ExitCode()
}

func validated(t *testing.T, address string, args ...string) (items map[string]validate.Item, status int) {
	t.Helper()
	report, status := runJSON[validate.Report](t, append([]string{"validate", "--url", address}, args...)...)
	require.Empty(t, report.Warning)
	items = map[string]validate.Item{}
	for _, item := range report.Items {
		fields := bytes.Fields([]byte(item.Name))
		items[string(fields[len(fields)-1])] = item
	}
	return items, status
}

// damage changes the copy behind the proxy's back. Each edit gets its table's name in DuckDB.
func damage(t *testing.T, p *e2e.Proxy, edits map[string]func(table string) string) {
	t.Helper()
	p.Stop()
	db, err := duck.Open(duck.Options{Path: filepath.Join(p.Data, "node", "copy.duckdb")})
	require.NoError(t, err)
	conn, err := db.Connect()
	require.NoError(t, err)
	for name, edit := range edits {
		oid := pgtest.Value[string](t, p.DB.Connect(t), "SELECT $1::text::regclass::oid::text", name)
		found, err := conn.Strings(t.Context(), "SELECT table_name FROM duckdb_tables() WHERE table_name LIKE '%"+oid+"%'")
		require.NoError(t, err)
		require.Len(t, found, 1)
		changed, err := conn.Exec(t.Context(), edit(found[0][0]))
		require.NoError(t, err)
		require.Positive(t, changed)
	}
	conn.Close()
	db.Close()
	p.Restart(t)
	p.WaitLoaded(t)
}

func oneCent(table string) string { return "UPDATE " + table + " SET c3 = c3 + 0.01 WHERE c1 = 1234" }
