package source

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"accelproxy/incremental/table"
	"accelproxy/internal/direct"
	"accelproxy/internal/wire"
)

// Generate has PostgreSQL compute a generated column. inputs[i] holds each row's value of column.Inputs[i].
// They travel as secrets, so that the source's log never holds them.
func (db *DB) Generate(ctx context.Context, d Description, column Attribute, inputs []table.Row, rows int) (table.Row, error) {
	arrays, names := []string{fmt.Sprintf("array_fill(0, ARRAY[%d])", rows)}, []string{"filler"}
	var request wire.Request
	var typed []string
	for i, number := range column.Inputs {
		a := d.Attributes[number-1]
		value := fmt.Sprintf("i%d::%s", i, a.TypeName)
		if a.Collation != "" {
			value += " COLLATE " + a.Collation
		}
		typed = append(typed, value+" AS "+pgx.Identifier{a.Name}.Sanitize())
		arrays, names = append(arrays, wire.Secret(i, "text[]")), append(names, fmt.Sprintf("i%d", i))
		var texts wire.Array
		for _, v := range inputs[i] {
			texts.AddText(v)
		}
		request.Secrets = append(request.Secrets, texts.Text())
	}
	request.SQL = fmt.Sprintf(`SELECT (SELECT (%s)::%s FROM (SELECT %s) one) FROM unnest(%s) WITH ORDINALITY u(%s, place) ORDER BY place`,
		column.Expression, column.TypeName, strings.Join(typed, ", "), strings.Join(arrays, ", "), strings.Join(names, ", "))
	conn, err := db.quick.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Release()
	batches, err := direct.Backend(ctx, conn.Conn()).Exec(request)
	if err != nil {
		return nil, err
	}
	values := make(table.Row, 0, rows)
	for row := range batches[0].All() {
		values = append(values, row[0])
	}
	return values, nil
}
