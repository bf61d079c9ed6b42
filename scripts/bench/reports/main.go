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
	Set        string        `enum:"tpch,tpcds,shop,clinic,clickbench,rtabench" default:"tpch" help:"The queries: ${enum}."`
	Scale      float64       `default:"1" help:"The scale factor."`
	Runs       int           `default:"1" help:"Runs of each query on each side. The fastest counts."`
	Passes     int           `default:"1" help:"Passes over all the queries. From the second on, the proxy knows them."`
	Checkout   string        `type:"existingdir" help:"A clone of ClickBench or RTABench, for its schema and its queries."`
	Recur      bool          `help:"Ask RTABench's scans of events again and again, with other dates, each after a one-row UPDATE."`
	TLS        bool          `default:"true" negatable:"" help:"Use TLS on both legs (the default). With --source, its URL decides on that leg."`
	Delay      time.Duration `xor:"delay" help:"Add this to each round trip to the source, from the proxy or from the client."`
	RoundTrips bool          `xor:"trips" help:"Count the round trips on the client's backend. The relay that counts them adds to the times."`
	Binary     string        `type:"existingfile" help:"Use this accelproxy, and do not build one."`
	Only       string        `help:"A regular expression for the names of the queries to run."`
	File       string        `type:"existingfile" help:"Other queries for the same tables, each under a '-- name:' line."`
	Session    []string      `sep:"none" help:"A statement to run in the proxy's session first, such as \"SET accel.mode = 'all'\"."`
	Timeout    time.Duration `default:"1m" help:"The longest wait for PostgreSQL."`
	Source     string        `help:"Use this database, and load it only if it is empty."`
	Advice     bool          `xor:"proxy" help:"Instead, check what accelproxy advise predicts for these queries."`
	Proxy      string        `xor:"proxy,delay,trips" help:"Use this proxy in front of --source."`
	Cluster    string        `type:"existingdir" help:"Instead, distribute TPC-H over the scripts/trino that runs in this folder, and compare with Trino alone."`
	Dir        string        `help:"Keep bare DuckDB's file in this folder."`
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
	if o.Recur && o.Set != "rtabench" {
		return errors.New("--recur needs --set rtabench")
	}
	var server *scratch.Server
	if o.Source == "" {
		if server, err = startSource(o); err != nil {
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
	source, err := url.Parse(o.Source)
	if err != nil {
		return err
	}
	var relay *network
	if o.Delay > 0 || o.RoundTrips {
		if relay, err = newNetwork(source.Host, o.Delay); err != nil {
			return err
		}
		defer relay.Close()
		source.Host = relay.Addr().String()
	}
	if o.Source = source.String(); o.Proxy == "" {
		proxy, address, err := serve(ctx, &o, server, *source, work)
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
	if o.Cluster != "" {
		return compareCluster(ctx, o, w)
	}
	return compare(ctx, o, w, relay)
}

func startSource(o options) (*scratch.Server, error) {
	return scratch.Start(scratch.Options{Plain: !o.TLS, Settings: map[string]string{
		"shared_buffers": "3GB", "work_mem": "256MB", "maintenance_work_mem": "1GB", "max_wal_size": "10GB",
		"random_page_cost": "1.1", "jit": "off", "max_parallel_workers_per_gather": "1", "timezone": "UTC",
	}})
}

// serve builds the proxy and starts it with default settings, except that only recurring queries get summaries
// and stored expressions. On a scratch server it runs as the service role.
func serve(ctx context.Context, o *options, server *scratch.Server, front url.URL, work string) (*exec.Cmd, string, error) {
	if o.Binary == "" {
		o.Binary = filepath.Join(work, "accelproxy")
		if out, err := exec.CommandContext(ctx, "go", "build", "-o", o.Binary, "accelproxy/cmd/accelproxy").CombinedOutput(); err != nil {
			return nil, "", fmt.Errorf("building: %w\n%s", err, out)
		}
	}
	port, err := scratch.FreePort()
	if err != nil {
		return nil, "", err
	}
	front.Host = fmt.Sprintf("127.0.0.1:%d", port)
	source := o.Source
	if server != nil {
		if err := server.Prepare(o.Binary, source); err != nil {
			return nil, "", err
		}
		source = scratch.AsService(source)
	}
	proxy := exec.CommandContext(ctx, o.Binary, "serve", "--source", source, "--listen", front.Host, "--http", "127.0.0.1:0",
		"--data", filepath.Join(work, "data"), "--tables", "*.*", "--log-level", "warn")
	if !o.Recur {
		proxy.Args = append(proxy.Args, "--no-automatic-mqts", "--no-stored-expressions")
	}
	if o.Cluster != "" {
		proxy.Args = append(proxy.Args, "--config", o.clusterConfig())
	}
	if o.TLS {
		offered, err := scratch.ProxyTLS(work)
		if err != nil {
			return nil, "", err
		}
		proxy.Args = append(proxy.Args, offered...)
	}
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
