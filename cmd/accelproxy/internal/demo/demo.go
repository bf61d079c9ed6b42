// Package demo shows the product at work on a scratch PostgreSQL, and leaves nothing behind.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/sync/errgroup"

	"accelproxy/internal/scratch"
)

const (
	minOrders, maxOrders = 1000, 100_000_000
	// startPatience is how long the accelerator may take to list its tables.
	startPatience = time.Minute
)

// Serve runs a proxy over the source until ctx ends, and tells listening its addresses.
type Serve func(ctx context.Context, source, data string, listening func(clients, console string)) error

// Run is the whole demo. It returns when ctx ends.
func Run(ctx context.Context, out io.Writer, orders int, serve Serve) error {
	if orders < minOrders || orders > maxOrders {
		return fmt.Errorf("--orders must be from %d to %d", minOrders, maxOrders)
	}
	if err := run(ctx, out, orders, serve); ctx.Err() == nil {
		return err
	}
	return nil
}

func run(ctx context.Context, out io.Writer, orders int, serve Serve) error {
	fmt.Fprintln(out, "Starting a scratch PostgreSQL.")
	server, err := scratch.Start(scratch.Options{Password: rand.Text(), Settings: map[string]string{
		"shared_buffers": "512MB", "work_mem": "32MB", "max_wal_size": "4GB", "random_page_cost": "1.1"}})
	if err != nil {
		return err
	}
	defer server.Close()
	data, err := os.MkdirTemp("", "accelproxy-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(data)
	t := tour{out: out, source: server.URL("postgres"), writer: &writer{}}
	if err := load(ctx, t.source, orders, bar(out, fmt.Sprintf("Loading %s rows", humanize.Comma(4*int64(orders))))); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return t.writer.run(ctx, t.source, orders) })
	group.Go(func() error {
		return serve(ctx, t.source, data, func(clients, console string) {
			group.Go(func() error { return t.show(ctx, clients, console) })
		})
	})
	return group.Wait()
}

type tour struct {
	out    io.Writer
	source string
	writer *writer
}

func (t tour) show(ctx context.Context, clients, console string) error {
	address, err := url.Parse(t.source)
	if err != nil {
		return err
	}
	address.Host = clients
	proxy, err := pgx.Connect(ctx, address.String())
	if err != nil {
		return err
	}
	defer proxy.Close(ctx)
	if err := waitForCopy(ctx, proxy, bar(t.out, "Copying them to the accelerator")); err != nil {
		return err
	}
	if err := t.compare(ctx, proxy.PgConn()); err != nil {
		return err
	}
	fmt.Fprintf(t.out, `
The proxy keeps serving, and orders keep arriving. Ctrl-C stops it and removes everything.

  Connect  psql %s
  Console  %s
  Try      \timing
           SELECT channel, count(*), max(placed_at) FROM orders GROUP BY 1;
           SHOW accel.last_route;
           SET CURRENT QUERY ACCELERATION = NONE;   -- and run it again
`, address, console)
	return nil
}

func waitForCopy(ctx context.Context, proxy *pgx.Conn, progress *progressbar.ProgressBar) error {
	for began := time.Now(); ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		var share float64
		var ready bool
		err := proxy.QueryRow(ctx, `SELECT avg(CASE state WHEN 'ready' THEN 1 ELSE progress END), bool_and(state = 'ready') FROM accel.tables`).Scan(&share, &ready)
		if ready {
			return progress.Finish()
		}
		if err != nil && time.Since(began) > startPatience {
			return errors.Join(errors.New("the accelerator did not start"), err)
		}
		_ = progress.Set(int(99 * share))
	}
	return ctx.Err()
}

func bar(out io.Writer, what string) *progressbar.ProgressBar {
	return progressbar.NewOptions(100, progressbar.OptionSetWriter(out), progressbar.OptionSetDescription(fmt.Sprintf("%-32s", what)),
		progressbar.OptionSetWidth(24), progressbar.OptionSetPredictTime(false), progressbar.OptionShowElapsedTimeOnFinish(),
		progressbar.OptionSetRenderBlankState(true), progressbar.OptionOnCompletion(func() { fmt.Fprintln(out) }))
}
