package source

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// oldRowSearch is how many rows OldRow reads.
const oldRowSearch = 100_000

// OldRow looks for a row that was written before an earlier description was read, and returns its values in some columns.
// ALTER TABLE writes every row anew when it rewrites a table, while VACUUM FULL and CLUSTER keep each row's xmin. So
// such a row proves that no rewrite since has changed a value.
func (db *DB) OldRow(ctx context.Context, earlier, d Description, columns []Attribute) (values []*string, found bool, err error) {
	if earlier.Horizon == 0 || d.Unplannable {
		return nil, false, nil
	}
	list := make([]string, len(columns))
	for i, a := range columns {
		list[i] = printed(pgx.Identifier{a.Name}.Sanitize())
	}
	err = db.pool.QueryRow(ctx, fmt.Sprintf(`SELECT printed FROM (
		  SELECT tableoid rel, xmin::text::int8 writer, ARRAY[%s]::text[] printed FROM ONLY %s LIMIT %d) sample
		WHERE rel = $1 AND writer > 2 AND (writer - $2) & 4294967295 >= pg_snapshot_xmax(pg_current_snapshot())::text::int8 - $2 LIMIT 1`,
		strings.Join(list, ", "), d.Names[0].SQL(), oldRowSearch), pgx.QueryExecModeDescribeExec, d.OID, earlier.Horizon).Scan(&values)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, false, nil
	}
	return values, err == nil, err
}
