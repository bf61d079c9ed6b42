package validate

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/internal/direct"
	"accelproxy/internal/replica"
	"accelproxy/internal/sqltext"
	"accelproxy/internal/sqltext/sqlfiles"
	"accelproxy/internal/wire"
)

const syntaxError = "42601"

// work is what one run checks.
type work struct {
	tables []replica.TableStatus
	// nodes are the remote accelerators, each of which has its own copy of the tables.
	nodes      []string
	statements []sqlfiles.Statement
}

// run returns the items so far with an error that ends it.
func (s session) run(ctx context.Context, w work) ([]Item, error) {
	items := []Item{}
	if len(w.nodes) < 2 {
		w.nodes = []string{""}
	}
	for _, table := range w.tables {
		nodes := w.nodes
		if table.Place() == replica.BothPlaces {
			nodes = append(slices.Clip(nodes), replica.ClusterName)
		}
		for _, node := range nodes {
			item, err := s.checkTable(ctx, table, node)
			if err != nil {
				return items, err
			}
			items = append(items, item)
		}
	}
	for _, statement := range w.statements {
		item, err := s.with(statement.Settings...).checkQuery(ctx, statement.Name, wire.Request{SQL: statement.SQL})
		if err != nil {
			return items, err
		}
		if _, unparsed := sqltext.Parse(statement.SQL); unparsed != nil {
			// PostgreSQL tells a typo from syntax that is newer than our parser.
			_, verdict := direct.Describe(ctx, s.conn, statement.SQL, nil)
			if failure, ok := errors.AsType[*pgconn.PgError](verdict); ok && failure.Code == syntaxError {
				item.Reason = statement.Locate(failure.Message, failure.Position)
			}
		}
		items = append(items, item)
	}
	return items, nil
}
