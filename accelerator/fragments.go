package accelerator

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"accelproxy/accelerator/duck"
	"accelproxy/internal/replica"
)

const (
	// mostShipped bounds the rows that Trino sends for one query. They come as JSON, at about the source's own speed.
	mostShipped = 5_000_000
	// These bound the part of a piecewise fragment that DuckDB takes at once.
	pieceRows, pieceBytes = 50_000, 16 << 20
	// mostFetches is how many of a query's fragments run side by side.
	mostFetches = 4
)

var errShipped = &replica.Refusal{Cause: replica.TooLarge, Detail: "too many rows would have to leave the cluster"}

// Cluster is a replica.Keeper with tables that only Trino can read.
type Cluster interface {
	// Serves reports that a request's tables are to be read there.
	Serves(replica.PinRequest) bool
	// PinCluster is Pin for such a request.
	PinCluster(ctx context.Context, request replica.PinRequest, begin func() error) (_ replica.Pinned, _ Fetch, release func(), _ error)
}

// Fetch runs a fragment on the tables of one pin, and passes add each row.
type Fetch func(ctx context.Context, sql string, priority replica.Priority, add func(row [][]byte) error) error

// stage puts the results of the query's fragments in their tables, and calls finish to run the query on them: once,
// or for each piece. Trino has queues of its own, so this takes no slot.
func (c *cursor) stage(conn *duck.Conn, fetch Fetch, finish func() error) error {
	if len(c.query.Fragments) == 1 && c.query.Fragments[0].Piecewise {
		return c.stagePieces(conn, fetch, finish)
	}
	// The connection serves one goroutine at a time.
	var mu sync.Mutex
	locked := func(work func() error) error {
		mu.Lock()
		defer mu.Unlock()
		return work()
	}
	group, ctx := errgroup.WithContext(c.life)
	group.SetLimit(mostFetches)
	rows := 0
	for _, f := range c.query.Fragments {
		group.Go(func() error {
			var table *duck.TextTable
			if err := locked(func() (err error) { table, err = conn.NewTextTable(ctx, f.Name, f.Columns); return err }); err != nil {
				return err
			}
			defer func() { _ = locked(func() error { table.Close(); return nil }) }()
			err := fetch(ctx, f.SQL, c.query.Priority, func(row [][]byte) error {
				return locked(func() error {
					if rows++; rows > mostShipped {
						return errShipped
					}
					return table.Add(row)
				})
			})
			if err != nil {
				return err
			}
			return locked(table.Flush)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return finish()
}

func (c *cursor) stagePieces(conn *duck.Conn, fetch Fetch, finish func() error) error {
	f := c.query.Fragments[0]
	var piece [][][]byte
	flush := func() error {
		table, err := conn.NewTextTable(c.life, f.Name, f.Columns)
		if err != nil {
			return err
		}
		defer table.Close()
		for i := 0; i < len(piece) && err == nil; i++ {
			err = table.Add(piece[i])
		}
		if piece = piece[:0]; err == nil {
			err = table.Flush()
		}
		if err != nil {
			return err
		}
		return finish()
	}
	bytes := 0
	err := fetch(c.life, f.SQL, c.query.Priority, func(row [][]byte) error {
		for _, value := range row {
			bytes += len(value)
		}
		if piece = append(piece, slices.Clone(row)); len(piece) < pieceRows && bytes < pieceBytes {
			return nil
		}
		bytes = 0
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}
