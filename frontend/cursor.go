package frontend

import (
	"context"
	"errors"
	"io"
	"math"

	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/internal/wire"
)

const (
	// maxHistory bounds the rows that a cursor keeps in case it is read backward.
	maxHistory = 16 << 20
	all        = math.MaxInt
)

// cursor moves over an answer as PostgreSQL's cursors do.
type cursor struct {
	rows   *stream
	reader reader
	// at is the current row: 0 before the first, and one more than there are after the last.
	at int
	// created tells the backend's cursor from a later one of its name.
	created string
	// scrolls says that the backend's cursor could go backward, which it may even without SCROLL.
	scrolls bool
	// styles are the settings that the rows were written under, and convertible says that they lose nothing.
	styles      string
	convertible bool

	// history holds the rows read so far, and ends the offset after each, unless forgotten is set.
	history   []byte
	ends      []int32
	forgotten bool
}

// step is a run of rows in one direction.
type step struct {
	backward bool
	count    int
	// stay counts the current row without moving.
	stay bool
}

func (c *cursor) onRow() bool { return c.at > 0 && c.at <= c.rows.taken }

// plan turns a FETCH into steps, of which the last gives its rows.
func (c *cursor) plan(node *pg.FetchStmt) []step {
	n := int(node.HowMany)
	if node.Direction == pg.FetchDirection_FETCH_BACKWARD {
		n = -n
	}
	one := node.Direction == pg.FetchDirection_FETCH_ABSOLUTE || node.Direction == pg.FetchDirection_FETCH_RELATIVE
	if node.Direction == pg.FetchDirection_FETCH_ABSOLUTE {
		switch {
		case n < 0:
			return []step{{count: all}, {backward: true, count: -n - 1}, {backward: true, count: 1}}
		case n <= c.at:
			return []step{{backward: true, count: min(c.at, c.at-n+1)}, {count: min(n, 1)}}
		}
		n -= c.at
	}
	switch {
	case n == 0 && !c.onRow(), n == -all && node.Ismove && c.at == 0:
		return nil
	case n == 0 && node.Ismove:
		return []step{{stay: true}}
	case n == 0:
		return []step{{backward: true, count: 1}, {count: 1}}
	case one:
		return []step{{backward: n < 0, count: max(n, -n) - 1}, {backward: n < 0, count: 1}}
	}
	return []step{{backward: n < 0, count: max(n, -n)}}
}

// move passes between one and limit rows and returns them, or goes off the end and returns io.EOF.
func (c *cursor) move(ctx context.Context, backend wire.Backend, backward bool, limit int) (wire.Batch, error) {
	switch {
	case c.rows.failed:
		return wire.Batch{}, wire.Errorf(wrongState, "portal cannot be run")
	case backward && (!c.scrolls || c.forgotten):
		refusal := wire.Errorf(wrongState, "cursor can only scan forward")
		refusal.Hint = "Declare it with SCROLL option to enable backward scan."
		return wire.Batch{}, refusal
	case backward:
		if c.at = max(0, c.at-1); c.at == 0 {
			return wire.Batch{}, io.EOF
		}
		return c.recall(c.at, c.at), nil
	case c.at < c.rows.taken:
		first := c.at + 1
		c.at += min(limit, c.rows.taken-c.at)
		return c.recall(first, c.at), nil
	}
	batch, err := c.rows.next(ctx, backend, limit)
	if c.at = c.rows.taken; errors.Is(err, io.EOF) {
		c.at++
	}
	c.remember(batch)
	return batch, err
}

func (c *cursor) remember(batch wire.Batch) {
	if c.forgotten = c.forgotten || !c.scrolls || len(c.history)+len(batch.Data) > maxHistory; c.forgotten {
		c.history, c.ends = nil, nil
		return
	}
	at := len(c.history)
	for c.history = append(c.history, batch.Data...); at < len(c.history); {
		at += messageSize(c.history[at:])
		c.ends = append(c.ends, int32(at))
	}
}

func (c *cursor) recall(first, last int) wire.Batch {
	var from int32
	if first > 1 {
		from = c.ends[first-2]
	}
	return wire.Batch{Data: c.history[from:c.ends[last-1]], Rows: last - first + 1}
}
