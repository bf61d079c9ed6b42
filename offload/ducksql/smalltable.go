package ducksql

import (
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
)

// The limits on a table that is read from the source for each query.
const (
	MaxSmallRows  = 5000
	maxSmallBytes = 1 << 20
)

// SmallTableSQL reads the columns that a query uses of a table that is not in the copy, and each row's version.
// Its one value is NULL if the table is too large. It is false where the client's role may not read all that the query does.
func SmallTableSQL(t *tree.Table) (string, bool) {
	r := t.Relation
	var cells []string
	for i, c := range t.Columns {
		if c.Used {
			text, _ := forDuckDB(pgx.Identifier{r.Attributes[i].Name}.Sanitize(), "", c.Type)
			cells = append(cells, text)
		}
	}
	cells = append(cells, "pg_catalog.concat(tableoid, ctid, xmin)")
	name := pgx.Identifier{r.Schema, r.Name}.Sanitize()
	if len(t.Leaves) < len(r.Leaves) {
		name = "ONLY " + name
	}
	sql := fmt.Sprintf("SELECT CASE WHEN pg_catalog.int8le(n, %d) AND pg_catalog.int4le(pg_catalog.octet_length(j), %d) THEN j END "+
		"FROM (SELECT pg_catalog.count(*) AS n, COALESCE(pg_catalog.json_agg(r)::pg_catalog.text, '[]') AS j "+
		"FROM (SELECT ARRAY[%s] AS r FROM %s LIMIT %d) AS s) AS s", MaxSmallRows, maxSmallBytes, list(cells), name, MaxSmallRows+1)
	return sql, !t.Privileged && r.Readable()
}

// hidesUsed reports whether the client's role may not read all of the columns that the query uses of a table.
func hidesUsed(t *tree.Table) bool {
	for i, a := range t.Relation.Attributes {
		if t.Columns[i].Used && !a.Readable {
			return true
		}
	}
	return t.Relation.PoliciesApply
}

// smallTable prints what SmallTableSQL gave.
func (p *printer) smallTable(t *tree.Table, contents string) string {
	var rows [][]*string
	if err := json.Unmarshal([]byte(contents), &rows); err != nil {
		eligibility.Abandon(err)
	}
	p.plan.CanFail = true
	row := p.name("e")
	var items []string
	for i, c := range used(t.Columns) {
		p.checkTravelsAsText(c.Type)
		_, read := forDuckDB("", fmt.Sprintf("%s[%d]", row, i+1), c.Type)
		v := opaque(read, c.Type, c.Collation)
		if c.Type.Is("numeric") {
			var cells []value
			for _, r := range rows {
				if r[i] != nil {
					cells = append(cells, decode(nil, c.Type, []byte(*r[i])))
				}
			}
			if cells != nil {
				v = unpacked(fmt.Sprintf("%s[%d]", row, i+1), cells)
			}
		}
		items = append(items, p.export(c, v)...)
	}
	return p.derived(fmt.Sprintf("%s FROM %s AS %s(%s)", p.selectList(items), unnestRows(wire.Quote(contents)), p.name("r"), row))
}
