package lake

import (
	"fmt"
	"slices"
	"strings"

	"accelproxy/accelerator/cluster/iceberg"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

// A column's field has its attribute number, and those end at 1,600.
var (
	// digestField stands for a key that Iceberg cannot delete by: a float, or the whole row.
	digestField = iceberg.Field{ID: 2001, Name: "digest", Type: "string"}
	// widthField is the last column that a row was written with. The row has the defaults of later ones.
	widthField = iceberg.Field{ID: 2002, Name: "width", Type: "long"}
)

// definition is a table's columns in the warehouse. It never changes once it is shared.
type definition struct {
	table.Table
	Buckets int
	// Defaults are Trino's literals for the columns that were added with a value in every row.
	Defaults map[int16]string `json:",omitempty"`
}

func (d definition) keys() []table.Column {
	keys := make([]table.Column, len(d.Key))
	for i, k := range d.Key {
		keys[i] = d.Columns[k]
	}
	return keys
}

func (d definition) digested() bool {
	return d.Duplicates || slices.ContainsFunc(d.keys(), func(c table.Column) bool {
		return c.Storage().Kind == replica.Float || c.Storage().Kind == replica.Double
	})
}

// column is a field, and the DuckDB expression that computes it from a row as the node would store it.
type column struct {
	iceberg.Field
	sql string
}

func columnOf(c table.Column) column {
	name := replica.ColumnName(c.Number)
	return column{iceberg.Field{ID: int(c.Number), Name: name, Type: c.Storage().IcebergType()}, c.Storage().ToIceberg(name)}
}

// identity is what rows are deleted by.
func (d definition) identity() (columns []column) {
	var texts []string
	for _, c := range d.keys() {
		columns = append(columns, columnOf(c))
		texts = append(texts, "CAST("+columnOf(c).sql+" AS VARCHAR)")
	}
	if d.digested() {
		return []column{{digestField, "left(sha256(CAST(to_json([" + strings.Join(texts, ", ") + "]) AS VARCHAR)), 32)"}}
	}
	return columns
}

func (d definition) columns() (columns []column) {
	for _, c := range d.Columns {
		columns = append(columns, columnOf(c))
	}
	if d.digested() {
		columns = append(columns, d.identity()...)
	}
	if len(d.Defaults) > 0 {
		columns = append(columns, column{widthField, fmt.Sprintf("CAST(%d AS BIGINT)", d.Columns[len(d.Columns)-1].Number)})
	}
	return columns
}

// fields are those of a file of rows, or of deletes.
func (d definition) fields(deletes bool) []column {
	if deletes {
		return d.identity()
	}
	return d.columns()
}

func (d definition) iceberg() iceberg.Table {
	t := iceberg.Table{Key: int(d.Distribution), Buckets: d.Buckets}
	for _, c := range d.columns() {
		t.Fields = append(t.Fields, c.Field)
	}
	for _, c := range d.identity() {
		t.Identity = append(t.Identity, c.ID)
	}
	return t
}

// converted selects the fields and the bucket of each row of a DuckDB table.
func (d definition) converted(from string, deletes bool) string {
	bucket := "0"
	if at := slices.IndexFunc(d.Columns, func(c table.Column) bool { return c.Number == d.Distribution }); at >= 0 {
		bucket = fmt.Sprintf("%s(%d, %s)", bucketFunction.Name, d.Buckets, columnOf(d.Columns[at]).sql)
	}
	return fmt.Sprintf("SELECT %s AS bucket, %s FROM %s", bucket, join(d.fields(deletes), ", ", func(c column) string { return c.sql + " AS " + c.Name }), from)
}

// relation is the FROM item for a table in the catalog.
func (d definition) relation(name string) string {
	if len(d.Defaults) == 0 {
		return name
	}
	return "(SELECT " + join(d.columns(), ", ", func(c column) string {
		if value, ok := d.Defaults[int16(c.ID)]; ok {
			return fmt.Sprintf("if(%s >= %d, %s, %s) AS %[3]s", widthField.Name, c.ID, c.Name, value)
		}
		return c.Name
	}) + " FROM " + name + ")"
}

// literal is the DuckDB expression that spells a column's value for Trino. It is NULL for NULL.
func (c column) literal() string {
	switch text := "CAST(" + c.sql + " AS VARCHAR)"; c.Type {
	case "string":
		return `'''' || replace(` + c.sql + `, '''', '''''') || ''''`
	case "date":
		return fmt.Sprintf(`'date_add(''day'', ' || CASE %[1]s WHEN 'infinity' THEN 2147483647 WHEN '-infinity' THEN -2147483647
			ELSE %[1]s - DATE '1970-01-01' END || ', DATE ''1970-01-01'')'`, c.sql)
	default:
		typ := strings.NewReplacer("long", "bigint", "float", "real").Replace(c.Type)
		return fmt.Sprintf(`'CAST(''' || replace(replace(%s, 'inf', 'Infinity'), 'nan', 'NaN') || %s`, text, wire.Quote("' AS "+typ+")"))
	}
}

func join[T any](items []T, separator string, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, separator)
}
