package source

import "github.com/jackc/pgx/v5"

// Obstacle is why a table cannot be copied.
type Obstacle string

// The obstacles that the catalog shows.
const (
	NoIdentity   Obstacle = "no_identity"
	unlogged     Obstacle = "unlogged"
	unreadable   Obstacle = "unreadable"
	rowSecurity  Obstacle = "row_security"
	generated    Obstacle = "generated_identity"
	unplannable  Obstacle = "unplannable"
	unpopulated  Obstacle = "unpopulated"
	notOwned     Obstacle = "not_owned"
	accessMethod Obstacle = "access_method"
	distributed  Obstacle = "distributed"
	hypertable   Obstacle = "hypertable"
	labelled     Obstacle = "security_label"
)

// NoCluster is that of a table which belongs in a cluster, where none is configured.
const NoCluster Obstacle = "no_cluster"

// sendsGeneratedSQL tests that the server can publish stored generated columns.
const sendsGeneratedSQL = `current_setting('server_version_num')::int >= 180000`

const identityIndexSQL = `i.indrelid = c.oid AND i.indisvalid AND i.indimmediate
       AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident ELSE false END`

const inKeySQL = `a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1])`

// unsentSQL selects the generated columns a of the table c that are not published.
func unsentSQL(sendsGenerated string) string {
	return `SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
        AND a.attgenerated <> '' AND (a.attgenerated = 'v' OR NOT ` + sendsGenerated + `)`
}

// obstacleSQL is what makes the table c unfit for a publication, or empty. With any of these, publishing it would fail
// the application's writes, or send changes that name no row. A generated column under FULL does so only from
// PostgreSQL 18 on, but pg_upgrade carries the publication there, and no trigger can mend it on the way.
func obstacleSQL(sendsGenerated string) string {
	const heap = "2"
	return `CASE
    WHEN c.relam <> ` + heap + ` THEN 'access_method'
    WHEN c.relkind = 'm' THEN CASE WHEN c.relispopulated THEN '' ELSE 'unpopulated' END
    WHEN c.relpersistence <> 'p' THEN 'unlogged'
    WHEN c.relreplident = 'f' THEN CASE WHEN EXISTS (` + unsentSQL(sendsGenerated) + `) THEN 'generated_identity' ELSE '' END
    ELSE coalesce(
      (SELECT CASE WHEN EXISTS (` + unsentSQL(sendsGenerated) + ` AND ` + inKeySQL + `) THEN 'generated_identity' ELSE '' END
       FROM pg_index i WHERE ` + identityIndexSQL + `), 'no_identity')
    END`
}

// bestIdentitySQL follows REPLICA IDENTITY for the table c: its primary key, else its narrowest usable unique index,
// else FULL. It is NULL if none would do.
var bestIdentitySQL = `coalesce(
    (SELECT CASE WHEN i.indisprimary THEN 'DEFAULT' ELSE (SELECT 'USING INDEX ' || quote_ident(relname) FROM pg_class WHERE oid = i.indexrelid) END
     FROM pg_index i WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid AND i.indimmediate AND i.indpred IS NULL AND i.indexprs IS NULL
     AND NOT EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND ` + inKeySQL + `
       AND (NOT a.attnotnull OR a.attgenerated <> '' AND NOT ` + sendsGeneratedSQL + `))
     ORDER BY NOT i.indisprimary, i.indnkeyatts, i.indexrelid LIMIT 1),
    CASE WHEN NOT EXISTS (` + unsentSQL(sendsGeneratedSQL) + `) THEN 'FULL' END)`

// Reason says why the table cannot be copied, and what to do; "" if it can be.
func (db *DB) Reason(e Entry) string {
	name, schema, role := e.Names[0].SQL(), pgx.Identifier(e.Names[0][:1]).Sanitize(), db.role()
	identify := "run: ALTER TABLE " + name + " REPLICA IDENTITY " + e.Identity
	if e.Identity == "" {
		identify = "give it a primary key on columns that are not generated, and run: ALTER TABLE " + name + " REPLICA IDENTITY DEFAULT"
	}
	switch e.Obstacle {
	case unlogged:
		return "its changes are not logged; run: ALTER TABLE " + name + " SET LOGGED"
	case unreadable:
		return "the replication role cannot read it; run: GRANT USAGE ON SCHEMA " + schema + " TO " + role + "; GRANT SELECT ON " + name + " TO " + role
	case rowSecurity:
		return "row security would filter its copy; run: ALTER ROLE " + role + " BYPASSRLS"
	case NoIdentity:
		if e.Identity != "" {
			identify = "use --assign-identity, or " + identify
		}
		return "it has no usable replica identity; " + identify
	case generated:
		return "its replica identity holds a generated column that PostgreSQL does not send; " + identify
	case unpopulated:
		return "it holds no data yet; run: REFRESH MATERIALIZED VIEW " + name
	case unplannable:
		return "reading it could run a user's function that one of its indexes calls; give that function to a superuser"
	case notOwned:
		fix := "GRANT USAGE ON SCHEMA " + schema + " TO " + e.Publisher
		if e.Owner != e.Publisher {
			fix = "GRANT " + e.Owner + " TO " + e.Publisher + "; " + fix
		}
		return "the guard's owner may not publish it; run: " + fix
	case accessMethod:
		return "its access method is not heap, so its changes may not be logged as rows"
	case distributed:
		return "Citus keeps its rows in shards"
	case hypertable:
		return "TimescaleDB can move its rows into compressed chunks"
	case NoCluster:
		return "it is distributed, and no cluster is configured; give --trino, or set its distribution key to 'none'"
	case labelled:
		return "a security label on it, on its parent or on a view of it may mask its values"
	}
	return ""
}
