package source

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/incremental/table"
)

// Generate has PostgreSQL compute a generated column. inputs[i] holds each row's value of column.Inputs[i].
func (db *DB) Generate(ctx context.Context, d Description, column Attribute, inputs []table.Row, rows int) (table.Row, error) {
	arrays, names := []string{"array_fill(0, ARRAY[$1::int])"}, []string{"filler"}
	arguments := []any{rows}
	var typed []string
	for i, number := range column.Inputs {
		a := d.Attributes[number-1]
		value := fmt.Sprintf("i%d::%s", i, a.TypeName)
		if a.Collation != "" {
			value += " COLLATE " + a.Collation
		}
		typed = append(typed, value+" AS "+pgx.Identifier{a.Name}.Sanitize())
		arrays, names = append(arrays, fmt.Sprintf("$%d::text[]", i+2)), append(names, fmt.Sprintf("i%d", i))
		texts := make([]pgtype.Text, rows)
		for row, v := range inputs[i] {
			texts[row] = pgtype.Text{String: string(v), Valid: v != nil}
		}
		arguments = append(arguments, pgtype.FlatArray[pgtype.Text](texts))
	}
	query := fmt.Sprintf(`SELECT (SELECT (%s)::%s FROM (SELECT %s) one) FROM unnest(%s) WITH ORDINALITY u(%s, place) ORDER BY place`,
		column.Expression, column.TypeName, strings.Join(typed, ", "), strings.Join(arrays, ", "), strings.Join(names, ", "))
	result, _ := db.quick.Query(ctx, query, append([]any{pgx.QueryResultFormats{pgx.TextFormatCode}}, arguments...)...)
	return pgx.CollectRows(result, func(row pgx.CollectableRow) ([]byte, error) {
		if v := row.RawValues()[0]; v != nil {
			return append([]byte{}, v...), nil
		}
		return nil, nil
	})
}
