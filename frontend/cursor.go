package frontend

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/internal/wire"
)

const all = math.MaxInt

// cursor moves over a portal's answer as FETCH and MOVE do. PostgreSQL lets no portal of the protocol go backward.
type cursor struct {
	rows *stream
	// at is the current row: 0 before the first, and one more than there are after the last.
	at int
	// created tells the backend's portal from a later cursor of its name.
	created string
	// styles are the settings that the rows were written under.
	styles string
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
	case backward:
		refusal := wire.Errorf(wrongState, "cursor can only scan forward")
		refusal.Hint = "Declare it with SCROLL option to enable backward scan."
		return wire.Batch{}, refusal
	}
	batch, err := c.rows.next(ctx, backend, limit)
	if c.at = c.rows.taken; errors.Is(err, io.EOF) {
		c.at++
	}
	return batch, err
}

// sweep releases the answers whose portals a ROLLBACK has taken. Describing a FETCH tells whether its portal
// is there, and neither fails nor takes a snapshot.
func (it *interception) sweep() {
	var names []string
	var probes []*exchange
	for name, p := range it.names.portals.live {
		if name != "" && p.answer != nil && len(p.answer.fields) > 0 {
			x := &exchange{quiet: true}
			it.send(x, closeOwnStatement, &pgproto3.Parse{Name: ownName, Query: "FETCH " + pgx.Identifier{name}.Sanitize()},
				&pgproto3.Describe{ObjectType: 'S', Name: ownName}, closeOwnStatement)
			names, probes = append(names, name), append(probes, x)
		}
	}
	if len(probes) == 0 || it.commands() != nil || slices.ContainsFunc(probes, func(x *exchange) bool { return x.err != nil }) {
		return
	}
	for i, x := range probes {
		if x.description == nil {
			it.names.dropPortal(names[i])
		}
	}
}
