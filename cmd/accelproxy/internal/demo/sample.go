package demo

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/sync/errgroup"
)

// pick spreads values by a hash, so that every run has the same data.
const schema = `
CREATE FUNCTION pick(seed bigint, salt int, n int) RETURNS int IMMUTABLE LANGUAGE sql
  RETURN abs(hashint8(seed * 16 + salt) % n);
CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL, country text NOT NULL);
CREATE TABLE products (id int PRIMARY KEY, name text NOT NULL, category text NOT NULL);
CREATE TABLE orders (id bigint NOT NULL, customer_id int NOT NULL, placed_at timestamp NOT NULL, channel text NOT NULL);
CREATE TABLE order_lines (order_id bigint NOT NULL, line int NOT NULL, product_id int NOT NULL,
  quantity int NOT NULL, price numeric(10, 2) NOT NULL);
INSERT INTO customers SELECT i, 'Customer ' || i,
  ('{Brazil,Canada,France,Germany,India,Japan,Kenya,Spain}'::text[])[1 + pick(i, 0, 8)] FROM generate_series(0, 49999) i;
INSERT INTO products SELECT i, 'Product ' || i,
  ('{Books,Games,Garden,Kitchen,Music,Sport}'::text[])[1 + pick(i, 1, 6)] FROM generate_series(0, 1999) i`

// These add the orders from $1 to $2, spread over the time span $3 before now.
const (
	addOrders = `INSERT INTO orders SELECT i, pick(i, 2, 50000), localtimestamp(0) - $3::interval * (pick(i, 3, 100000) / 1e5::float8),
  ('{web,web,app,store}'::text[])[1 + pick(i, 4, 4)] FROM generate_series($1::bigint, $2::bigint) i`
	addLines = `INSERT INTO order_lines SELECT i / 3, i % 3, pick(i, 5, 2000), 1 + pick(i, 6, 5), (100 + pick(i, 7, 20000)) * 0.01
  FROM generate_series(3 * $1::bigint, 3 * $2::bigint + 2) i`
)

const (
	chunks    = 20
	history   = 3 * 365 * 24 * time.Hour
	writeRate = 100
)

func load(ctx context.Context, source string, orders int, progress *progressbar.ProgressBar) error {
	run := func(percent int, do func(*pgx.Conn) error) func() error {
		return func() error {
			conn, err := pgx.Connect(ctx, source)
			if err != nil {
				return err
			}
			defer conn.Close(ctx)
			if err := do(conn); err != nil {
				return fmt.Errorf("load the sample: %w", err)
			}
			return progress.Add(percent)
		}
	}
	script := func(percent int, sql string) func() error {
		return run(percent, func(conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, sql)
			return err
		})
	}
	var rows []func() error
	for chunk := range chunks {
		rows = append(rows, run(3, func(conn *pgx.Conn) error {
			return add(ctx, conn, chunk*orders/chunks+1, (chunk+1)*orders/chunks, history)
		}))
	}
	for _, stage := range [][]func() error{{script(1, schema)}, rows, {
		script(15, "ALTER TABLE order_lines ADD PRIMARY KEY (order_id, line)"),
		script(10, "ALTER TABLE orders ADD PRIMARY KEY (id); CREATE INDEX ON orders (customer_id); CREATE INDEX ON orders (placed_at)"),
	}, {script(14, "VACUUM ANALYZE")}} {
		var group errgroup.Group
		group.SetLimit(4)
		for _, step := range stage {
			group.Go(step)
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// add commits orders together with their lines.
func add(ctx context.Context, conn *pgx.Conn, from, to int, span time.Duration) error {
	var batch pgx.Batch
	batch.Queue(addOrders, from, to, span)
	batch.Queue(addLines, from, to)
	return conn.SendBatch(ctx, &batch).Close()
}

// writer places orders straight on the source. Its lock holds it back between two commits.
type writer struct{ sync.Mutex }

func (w *writer) run(ctx context.Context, source string, last int) error {
	conn, err := pgx.Connect(ctx, source)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	pace := time.NewTicker(time.Second / writeRate)
	defer pace.Stop()
	for ; err == nil; <-pace.C {
		last++
		w.Lock()
		err = add(ctx, conn, last, last, 0)
		w.Unlock()
	}
	return err
}
