// Command reports times analytic queries on PostgreSQL, through accelproxy and on bare DuckDB, in one run,
// and compares the bytes of the first two.
//
//	go run ./scripts/bench/reports --set tpch --scale 1
package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/jackc/pgx/v5"

	"accelproxy/internal/scratch"
)

type options struct {
	Set     string        `enum:"tpch,tpcds,shop" default:"tpch" help:"The queries: ${enum}."`
	Scale   float64       `default:"1" help:"The scale factor."`
	Runs    int           `default:"1" help:"Runs of each query on each side. The fastest counts."`
	Only    string        `help:"A regular expression for the names of the queries to run."`
	File    string        `type:"existingfile" help:"Other queries for the same tables, each under a '-- name:' line."`
	Session []string      `sep:"none" help:"A statement to run in the proxy's session first, such as \"SET accel.mode = 'all'\"."`
	Timeout time.Duration `default:"1m" help:"The longest wait for PostgreSQL."`
	Source  string        `help:"Use this database, and load it only if it is empty."`
	Advice  bool          `xor:"proxy" help:"Instead, check what accelproxy advise predicts for these queries."`
	Proxy   string        `xor:"proxy" help:"Use this proxy in front of --source."`
	Dir     string        `help:"Keep bare DuckDB's file in this folder."`
}

func main() {
	var o options
	cli := kong.Parse(&o)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o)
	stop()
	cli.FatalIfErrorf(err)
}

func run(ctx context.Context, o options) error {
	work, err := os.MkdirTemp("", "accelproxy-reports-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if o.Dir == "" {
		o.Dir = work
	}
	if o.Source == "" {
		server, err := scratch.Start(scratch.Options{Settings: map[string]string{
			"shared_buffers": "3GB", "work_mem": "256MB", "maintenance_work_mem": "1GB", "max_wal_size": "10GB",
			"random_page_cost": "1.1", "jit": "off", "max_parallel_workers_per_gather": "1", "timezone": "UTC",
		}})
		if err != nil {
			return err
		}
		defer server.Close()
		o.Source = server.URL("postgres")
	}
	w, err := load(ctx, o)
	if err != nil {
		return err
	}
	defer w.close()
	if o.Proxy == "" {
		proxy, address, err := serve(ctx, o.Source, work)
		if err != nil {
			return err
		}
		defer func() { _ = errors.Join(proxy.Process.Signal(syscall.SIGTERM), proxy.Wait()) }()
		o.Proxy = address
	}
	if err := awaitLoaded(ctx, o.Proxy); err != nil {
		return err
	}
	if o.Advice {
		return checkAdvice(ctx, o, w, work)
	}
	return compare(ctx, o, w)
}

// serve builds the proxy and starts it with default settings.
func serve(ctx context.Context, source, work string) (*exec.Cmd, string, error) {
	binary := filepath.Join(work, "accelproxy")
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", binary, "accelproxy/cmd/accelproxy").CombinedOutput(); err != nil {
		return nil, "", fmt.Errorf("building: %w\n%s", err, out)
	}
	front, err := url.Parse(source)
	if err != nil {
		return nil, "", err
	}
	port, err := scratch.FreePort()
	if err != nil {
		return nil, "", err
	}
	front.Host = fmt.Sprintf("127.0.0.1:%d", port)
	proxy := exec.CommandContext(ctx, binary, "serve", "--source", source, "--listen", front.Host, "--http", "127.0.0.1:0",
		"--data", filepath.Join(work, "data"), "--tables", "*.*", "--log-level", "warn", "--no-automatic-mqts")
	proxy.Stderr = os.Stderr
	return proxy, front.String(), proxy.Start()
}

func awaitLoaded(ctx context.Context, proxy string) error {
	for loaded := false; !loaded; time.Sleep(200 * time.Millisecond) {
		if conn, err := pgx.Connect(ctx, proxy); err == nil {
			// An error means that the node is still starting.
			_ = conn.QueryRow(ctx, "SELECT coalesce(bool_and(state <> 'loading'), false) FROM accel.tables").Scan(&loaded)
			_ = conn.Close(ctx)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}
