package advise

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"accelproxy/internal/direct"
	"accelproxy/internal/sqltext"
)

// Index is one that only offloaded statements use.
type Index struct {
	Name  string `json:"name"`
	Table string `json:"table"`
	Bytes int64  `json:"bytes"`
	// Scans counts all uses since the statistics began, also by work that the study did not see.
	Scans      int64 `json:"scans"`
	Statements int   `json:"statements"`

	oid, tableOID uint32
	// parts are its names in plans: one for each partition.
	parts   [][]string
	tables  []string
	columns []string
}

// indexesSQL leaves out those that a constraint, a foreign key's checks or CLUSTER needs. An index's columns are its
// first, or all that its expressions and predicate read.
const indexesSQL = `SELECT i.indexrelid, i.indrelid, p.bytes, p.scans, p.parts, p.tables || t.relname::text,
  ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = i.indrelid AND (attnum = i.indkey[0] OR (i.indkey[0] = 0 OR i.indpred IS NOT NULL)
    AND attnum IN (SELECT refobjsubid FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = i.indexrelid AND refobjid = i.indrelid)))
FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_class t ON t.oid = i.indrelid,
  LATERAL (SELECT sum(l.relpages)::int8 * current_setting('block_size')::int8 AS bytes, sum(s.idx_scan)::int8 AS scans,
      json_agg(ARRAY[s.schemaname, s.indexrelname]) AS parts, array_agg(s.relname::text) AS tables
    FROM (SELECT c.oid UNION SELECT relid FROM pg_partition_tree(CASE WHEN c.relkind = 'I' THEN c.oid END)) part
    JOIN pg_class l ON l.oid = part.oid JOIN pg_stat_user_indexes s ON s.indexrelid = l.oid) p
WHERE p.parts IS NOT NULL AND NOT (c.relispartition OR i.indisunique OR i.indisexclusion OR i.indisclustered) AND NOT EXISTS (
  SELECT FROM pg_constraint k WHERE k.contype = 'f' AND k.conrelid = i.indrelid AND i.indkey[0] = ANY (k.conkey))`

// spareIndexes errs toward keeping one: a statement that stays on the source holds on to every index that is in its
// plan, or by whose column it might search.
func spareIndexes(ctx context.Context, conn *pgx.Conn, workload []*Statement) ([]Index, error) {
	rows, _ := conn.Query(ctx, indexesSQL)
	all, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (x Index, err error) {
		err = row.Scan(&x.oid, &x.tableOID, &x.Bytes, &x.Scans, &x.parts, &x.tables, &x.columns)
		return x, err
	})
	users, needed, searched := map[string][]*Statement{}, map[string]bool{}, map[[2]string]bool{}
	for _, s := range workload {
		if s.sql == hiddenText {
			return []Index{}, err
		}
		for _, name := range s.indexes {
			users[name], needed[name] = append(users[name], s), needed[name] || s.Route != onAccelerator
		}
		if s.Route != onAccelerator {
			noteSearches(s.sql, searched)
		}
	}
	spare := []Index{}
	for _, x := range all {
		keep, using := false, map[*Statement]bool{}
		for _, part := range x.parts {
			name := pgx.Identifier(part).Sanitize()
			keep = keep || needed[name]
			for _, s := range users[name] {
				using[s] = true
			}
		}
		for _, table := range x.tables {
			keep = keep || slices.ContainsFunc(x.columns, func(column string) bool { return searched[[2]string{table, column}] })
		}
		if x.Statements = len(using); x.Statements > 0 && !keep {
			spare = append(spare, x)
		}
	}
	if err == nil {
		err = nameIndexes(ctx, conn, spare)
	}
	slices.SortFunc(spare, func(a, b Index) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name)) })
	return spare, err
}

// nameIndexes writes the names as under the login's own search_path.
func nameIndexes(ctx context.Context, conn *pgx.Conn, indexes []Index) error {
	return direct.ReadOnly(ctx, conn, "", nil, func() (err error) {
		for i := 0; i < len(indexes) && err == nil; i++ {
			x := &indexes[i]
			err = conn.QueryRow(ctx, "SELECT $1::pg_catalog.oid::pg_catalog.regclass::pg_catalog.text, $2::pg_catalog.oid::pg_catalog.regclass::pg_catalog.text",
				x.oid, x.tableOID).Scan(&x.Name, &x.Table)
		}
		return err
	})
}

// noteSearches pairs each table that a statement names with each column that it names outside its select list.
func noteSearches(sql string, searched map[[2]string]bool) {
	parsed, err := sqltext.Parse(sql)
	if err != nil || len(parsed.Stmts) == 0 {
		return
	}
	if top := parsed.Stmts[0].Stmt.GetSelectStmt(); top != nil {
		top.TargetList = slices.DeleteFunc(top.TargetList, func(n *pg.Node) bool { return n.GetResTarget().GetVal().GetColumnRef() != nil })
	}
	tables, columns := map[string]bool{}, map[string]bool{}
	sqltext.Walk(parsed, func(part proto.Message) {
		switch n := part.(type) {
		case *pg.RangeVar:
			tables[n.Relname] = true
		case *pg.ColumnRef:
			columns[n.Fields[len(n.Fields)-1].GetString_().GetSval()] = true
		}
	})
	for table := range tables {
		for column := range columns {
			searched[[2]string{table, column}] = true
		}
	}
}
