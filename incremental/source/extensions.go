package source

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
)

// Some extensions change what reading a table returns. Their catalogs exist only where they are installed.

// catalogsSQL takes only a superuser's tables for such catalogs: anyone can give a view the name.
const catalogsSQL = `SELECT ARRAY(SELECT c.relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_roles o ON o.oid = c.relowner
	WHERE c.relname IN ('pg_dist_partition', 'hypertable', 'chunk') AND c.relkind = 'r' AND o.rolsuper
	AND n.nspname = CASE c.relname WHEN 'pg_dist_partition' THEN 'pg_catalog' ELSE '_timescaledb_catalog' END
	AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'))`

const (
	citusSQL = ` UNION SELECT logicalrelid::oid, 'distributed' FROM pg_catalog.pg_dist_partition`
	// Every chunk counts, compressed or not, since a job may compress one at any time.
	timescaleSQL = ` UNION SELECT c.oid, 'hypertable' FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE (n.nspname, c.relname) IN (SELECT to_jsonb(t) ->> 'schema_name', to_jsonb(t) ->> 'table_name' FROM _timescaledb_catalog.`
)

// extensionObstacles finds such tables, with their partitions and heirs, and the tables under a labelled view.
func extensionObstacles(ctx context.Context, q querier) (map[uint32]Obstacle, error) {
	var catalogs []string
	if err := q.QueryRow(ctx, catalogsSQL).Scan(&catalogs); err != nil {
		return nil, err
	}
	marked := `SELECT objoid, 'security_label' FROM pg_seclabel WHERE classoid = 'pg_class'::regclass`
	for _, name := range slices.Sorted(slices.Values(catalogs)) {
		if name == "pg_dist_partition" {
			marked += citusSQL
		} else {
			marked += timescaleSQL + pgx.Identifier{name}.Sanitize() + ` t)`
		}
	}
	var obstacles map[uint32]Obstacle
	err := q.QueryRow(ctx, `WITH RECURSIVE marked(rel, obstacle) AS ((`+marked+`) UNION
		SELECT below, obstacle FROM marked, LATERAL (
		  SELECT inhrelid FROM pg_inherits WHERE inhparent = rel UNION ALL
		  SELECT d.refobjid FROM pg_class v JOIN pg_rewrite w ON w.ev_class = v.oid JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = w.oid
		  WHERE v.oid = rel AND v.relkind = 'v' AND d.refclassid = 'pg_class'::regclass) u(below))
		SELECT coalesce(json_object_agg(rel, obstacle), '{}') FROM marked`).Scan(&obstacles)
	return obstacles, err
}
