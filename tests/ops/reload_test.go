package ops

import (
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
	"accelproxy/internal/testkit/testcert"
)

const (
	reloaded    = `"the configuration was reloaded"`
	notReloaded = "nothing has changed"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
}

func TestReload(t *testing.T) {
	t.Parallel()
	db, dir := pgtest.New(t), t.TempDir()
	dba := db.Name + "_dba"
	db.Exec(t, tables, "CREATE ROLE "+dba+" LOGIN")
	path, hba, cert, key := filepath.Join(dir, "accelproxy.toml"), filepath.Join(dir, "hba"), filepath.Join(dir, "crt"), filepath.Join(dir, "key")
	renew := func() testcert.Pair {
		authority := testcert.NewAuthority(t)
		pair := authority.Issue(t, x509.ExtKeyUsageServerAuth)
		require.NoError(t, os.Rename(pair.CertFile, cert))
		require.NoError(t, os.Rename(pair.KeyFile, key))
		return authority
	}
	files := fmt.Sprintf("tls-cert = %q\ntls-key = %q\nhba = %q\n", cert, key, hba)
	first := renew()
	write(t, hba, "host all all 127.0.0.1/32 trust\n")
	write(t, path, files+`tables = ["public.b"]`)
	p := e2e.Start(t, db, "--config", path)
	p.WaitLoaded(t)
	login := func(options string) error {
		conn, err := pgx.Connect(t.Context(), p.URL+"?"+options)
		if err == nil {
			err = conn.Close(t.Context())
		}
		return err
	}
	pair, operator := p.Pair(t), pgtest.Connect(t, p.URL+"?user="+dba)
	call := func(sql string) error { _, err := operator.Exec(t.Context(), sql); return err }
	require.ErrorContains(t, call("CALL accel.reload()"), "permission denied")
	require.Contains(t, pair.Same(t, report), "table_not_accelerated")

	second := renew()
	good := files + fmt.Sprintf("tables = ['public.a']\nadmin-role = %q\n", dba)
	const rule = "[[rule]]\napplication_name = 'etl'\nimportance = 5\n"
	write(t, hba, "hostssl all all 127.0.0.1/32 trust\n")
	write(t, path, good+rule)
	require.NoError(t, login("sslmode=verify-full&sslrootcert="+first.CertFile))
	p.Signal(t, syscall.SIGHUP, reloaded)
	inForce := func() {
		t.Helper()
		require.NoError(t, login("sslmode=verify-full&sslrootcert="+second.CertFile))
		require.Error(t, login("sslmode=disable"))
		require.NoError(t, call("CALL accel.resume_replication()"))
		require.Equal(t, "5", pgtest.Value[string](t, pgtest.Connect(t, p.URL+"?application_name=etl"), "SHOW accel.importance"))
		p.WaitFor(t, "SELECT array_agg(name || ' ' || state) = '{public.a ready}' FROM accel.tables")
		pair.Accelerated(t, report)
	}
	inForce()

	for mistake, want := range map[string]string{
		"admin-role = \n": "line 1", "lisen = ':1'": `"lisen"`, "tables = ['no_schema']": "no_schema", "hba = '/no/such/file'": "--hba",
		fmt.Sprintf("tls-cert = %q\ntls-key = %q", first.CertFile, key): "--tls-cert", "nodes = ['a=127.0.0.1:1']": "--node-ca",
	} {
		write(t, path, mistake)
		p.Signal(t, syscall.SIGHUP, notReloaded)
		require.ErrorContains(t, call("CALL accel.reload()"), want)
	}
	require.NoError(t, os.Remove(path))
	require.ErrorContains(t, call("CALL accel.reload()"), "no such file")
	inForce()

	write(t, path, good+"threads = 1\ncopy-rate = '1MB'\n"+rule)
	for range 2 {
		require.Contains(t, command(t, p, "reload"), "these settings need a restart, or SIGUSR2: copy-rate, threads\n")
	}
	write(t, path, good+rule)
	require.Equal(t, "the configuration was reloaded\n", command(t, p, "reload"))
	inForce()
}
