package clients

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/e2e"
)

// endpoint is a way to a database.
type endpoint struct {
	name, url string
}

func freePort(tb testing.TB) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func write(tb testing.TB, dir, name, content string) string {
	path := filepath.Join(dir, name)
	require.NoError(tb, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// launch starts a pooler that is stopped with the test, and waits until it lets a client in.
func launch(tb testing.TB, name string, port int, database, sslmode string, cmd *exec.Cmd) endpoint {
	log, err := os.Create(filepath.Join(tb.TempDir(), "log"))
	require.NoError(tb, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(tb, cmd.Start())
	tb.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGINT)
		force := time.AfterFunc(5*time.Second, func() { _ = cmd.Process.Kill() })
		defer force.Stop()
		if _ = cmd.Wait(); tb.Failed() {
			text, _ := os.ReadFile(log.Name())
			tb.Logf("%s:\n%s", name, text)
		}
	})
	url := fmt.Sprintf("postgres://postgres@127.0.0.1:%d/%s?sslmode=%s", port, database, sslmode)
	require.Eventually(tb, func() bool {
		conn, err := pgconn.Connect(context.Background(), url)
		return err == nil && conn.Close(context.Background()) == nil
	}, e2e.Patience, 20*time.Millisecond, name)
	return endpoint{name, url}
}

func pgbouncer(tb testing.TB, address, database, mode string, secure bool) endpoint {
	host, target, err := net.SplitHostPort(address)
	require.NoError(tb, err)
	port, sslmode, extra := freePort(tb), "disable", ""
	if secure {
		sslmode, extra = "require", pgbouncerTLS(tb)
	}
	if mode == "session" {
		// Each client gets a new backend, as with the proxy. One that has mapped the shared buffers already is a tenth
		// faster for some seconds, which a short benchmark would credit to the relay.
		extra += "\nserver_lifetime = 0\n"
	}
	args := []string{write(tb, tb.TempDir(), "pgbouncer.ini", fmt.Sprintf(`[databases]
%s = host=%s port=%s user=postgres password=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = %s
max_client_conn = 300
default_pool_size = 210
%s`, database, host, target, scratch.DefaultPassword, port, mode, extra))}
	if os.Geteuid() == 0 {
		args = append(args, "--user", "nobody")
	}
	return launch(tb, "PgBouncer", port, database, sslmode, exec.Command("pgbouncer", args...))
}

// pgbouncerTLS returns the settings for TLS on both legs. PgBouncer reads its key after it has left root.
func pgbouncerTLS(tb testing.TB) string {
	dir, err := os.MkdirTemp("", "pgbouncer")
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	flags, err := scratch.ProxyTLS(dir)
	require.NoError(tb, err)
	certificate, key := flags[1], flags[3]
	for _, path := range []string{dir, certificate, key} {
		require.NoError(tb, os.Chmod(path, 0o755))
	}
	return fmt.Sprintf("client_tls_sslmode = require\nclient_tls_cert_file = %s\nclient_tls_key_file = %s\nserver_tls_sslmode = require\n", certificate, key)
}

func pgpool(tb testing.TB, target int, database string) endpoint {
	dir, port := tb.TempDir(), freePort(tb)
	config := write(tb, dir, "pgpool.conf", fmt.Sprintf(`backend_clustering_mode = 'streaming_replication'
listen_addresses = '127.0.0.1'
port = %d
pcp_listen_addresses = '127.0.0.1'
pcp_port = %d
socket_dir = '%[3]s'
pcp_socket_dir = '%[3]s'
logdir = '%[3]s'
pid_file_name = '%[3]s/pid'
pool_passwd = ''
backend_hostname0 = '127.0.0.1'
backend_port0 = %[4]s
backend_weight0 = 1
backend_flag0 = 'ALWAYS_PRIMARY'
sr_check_period = 0
num_init_children = 210
connection_cache = off
`, port, freePort(tb), dir, strconv.Itoa(target)))
	return launch(tb, "Pgpool-II", port, database, "disable", exec.Command("pgpool", "-n", "-f", config, "-F", write(tb, dir, "pcp.conf", "")))
}
