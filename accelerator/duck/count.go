package duck

import (
	"context"
	"strconv"
)

// Count returns the one integer that a query gives.
func (c *Conn) Count(ctx context.Context, sql string) (int64, error) {
	rows, err := c.Strings(ctx, "SELECT ("+sql+")::VARCHAR")
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(rows[0][0], 10, 64)
}
