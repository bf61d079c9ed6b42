package offload

import (
	"maps"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
)

// Rehearse prints a query as if its tables were in the copy, with ordinary values in every column.
func Rehearse(backend wire.Backend, bound *tree.Query, params []wire.Param) (*ducksql.Plan, error) {
	return ducksql.Print(bound, imagined(bound), 0, untabulated{&source{backend: backend, params: params}})
}

func imagined(bound *tree.Query) replica.Pinned {
	pinned := replica.Pinned{Tables: map[uint32]replica.Table{}}
	for _, table := range bound.Tables {
		for _, leaf := range table.Leaves {
			columns := map[int16]replica.Column{}
			for number := range maps.Values(leaf.Numbers) {
				columns[number] = replica.Column{Digits: 6, Scale: 4}
			}
			pinned.Tables[leaf.OID] = replica.Table{Name: "t", Columns: columns}
		}
	}
	return pinned
}

// untabulated spares the source the tables of time zones, which only a run would read.
type untabulated struct{ *source }

func (untabulated) Offsets(func(string) string, bool) (string, error) { return "", nil }
