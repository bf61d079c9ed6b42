package source

import (
	"context"
	"strings"

	"accelproxy/internal/replica"
)

// Identity leaves out an origin's timeline, which a promotion changes. It is zero if the origin is not known.
func Identity(origin string) replica.Source {
	parts := strings.Split(origin, "/")
	if len(parts) != 3 {
		return replica.Source{}
	}
	return replica.Source{System: parts[0], Database: parts[2]}
}

// Identify asks the server for its Identity.
func (db *DB) Identify(ctx context.Context) (replica.Source, error) {
	var origin string
	err := db.quick.QueryRow(ctx, `SELECT `+originSQL).Scan(&origin)
	return Identity(origin), err
}
