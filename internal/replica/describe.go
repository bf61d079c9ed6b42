package replica

import (
	"context"
	"encoding/json"
	"time"
)

// DescribeTable changes nothing. Its result is the columns of Command.Table as JSON, or no line while that has no copy.
const DescribeTable Action = "describe_table"

// ColumnStatus is one column of a table in the copy. Status leaves these out, since it lists every table.
type ColumnStatus struct {
	Name, Type string
	// Key is set for the columns by which a changed row is found.
	Key bool
	// Storage is its type in the copy. Obstacle says why queries cannot read it there.
	Storage, Obstacle string
}

// Describe lists a table's columns.
func Describe(ctx context.Context, copy Controller, oid uint32) (columns []ColumnStatus, err error) {
	lines, err := copy.Control(ctx, Command{Action: DescribeTable, Table: oid})
	if len(lines) > 0 { // One node's answer is enough.
		err = json.Unmarshal([]byte(lines[0]), &columns)
	}
	return columns, err
}

// Reload is a time at which a table's copy was given up, to be made again.
type Reload struct {
	At    time.Time
	Cause string
}

// Placement is a table as one of several nodes holds it.
type Placement struct {
	Node  string
	State State
	Lag   time.Duration
}
