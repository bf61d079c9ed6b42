package offload

import (
	"slices"
	"strconv"
	"strings"

	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
)

// evaluateOnce has the backend call the functions that may read tables, in one statement. Their values belong to
// that statement's snapshot, so it becomes the query's.
func (x *execution) evaluateOnce() (values map[string][]byte, err error) {
	if x.bound.Once == nil || x.state.repeatable || x.engine.Capabilities().SourceSnapshot {
		return nil, nil
	}
	var texts []string
	formats := []int16{0, 0}
	for _, once := range x.bound.Once {
		if sql := ducksql.OnceSQL(once); !slices.Contains(texts, sql) {
			texts, formats = append(texts, sql), append(formats, ducksql.Format(once.Type))
		}
	}
	batch, err := x.source.exec(wire.Request{SQL: momentSQL + ", " + strings.Join(texts, ", "), Params: x.call.Params, Formats: formats})
	for row := range batch.All() {
		values = map[string][]byte{}
		for i, sql := range texts {
			values[sql] = row[i+2]
		}
		x.state.snapshot = string(row[0])
		x.state.fence, err = strconv.ParseUint(string(row[1]), 10, 64)
	}
	return values, err
}
