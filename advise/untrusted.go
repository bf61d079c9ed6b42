package advise

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"accelproxy/internal/sqltext"
)

// untrustedSQL lists, for a superuser, the names by which planning a statement could reach a function that another role wrote:
// the function's own, and those of the operators, types, views and tables that are built on it. The planner runs such a
// function to fold a constant, with the rights of whoever plans, and the function could undo a SET ROLE.
const untrustedSQL = `WITH RECURSIVE reach (class, object) AS (
  SELECT 'pg_proc'::regclass::oid, p.oid FROM pg_proc p JOIN pg_roles r ON r.oid = p.proowner JOIN pg_language l ON l.oid = p.prolang
  WHERE current_setting('is_superuser')::bool AND NOT r.rolsuper AND NOT p.prosecdef AND l.lanname NOT IN ('c', 'internal')
    AND p.prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
  UNION SELECT next.* FROM reach, LATERAL (
    SELECT classid, objid FROM pg_depend WHERE refclassid = class AND refobjid = object
      AND classid NOT IN ('pg_attrdef'::regclass, 'pg_trigger'::regclass, 'pg_publication_rel'::regclass)
      AND NOT (classid = 'pg_constraint'::regclass AND EXISTS (SELECT FROM pg_constraint WHERE oid = objid AND contype = 'f'))
    UNION ALL SELECT refclassid, refobjid FROM pg_depend WHERE classid = class AND objid = object
      AND refclassid <> 'pg_namespace'::regclass AND (deptype IN ('a', 'i') OR class = 'pg_cast'::regclass)) next)
SELECT name::text FROM reach, LATERAL (
  SELECT proname FROM pg_proc WHERE class = tableoid AND oid = object UNION ALL SELECT oprname FROM pg_operator WHERE class = tableoid AND oid = object
  UNION ALL SELECT relname FROM pg_class WHERE class = tableoid AND oid = object UNION ALL SELECT typname FROM pg_type WHERE class = tableoid AND oid = object
) named (name)`

// untrusted are names that a superuser's study must not plan in other people's statements.
type untrusted map[string]bool

func readUntrusted(ctx context.Context, conn *pgx.Conn) (untrusted, error) {
	names := untrusted{}
	var name string
	rows, _ := conn.Query(ctx, untrustedSQL)
	_, err := pgx.ForEachRow(rows, []any{&name}, func() error { names[name] = true; return nil })
	return names, err
}

// implied are the operators that USING, CASE, BETWEEN and the like call without naming them.
var implied = []string{"=", "<>", "<", "<=", ">", ">="}

func (u untrusted) check(statement *pg.SelectStmt) (err error) {
	see := func(name string) {
		if u[name] {
			err = fmt.Errorf("planning it could run another role's function as a superuser, by way of %s", name)
		}
	}
	for _, operator := range implied {
		see(operator)
	}
	sqltext.Walk(statement, func(part proto.Message) {
		switch n := part.(type) {
		case *pg.RangeVar:
			see(n.Relname)
		case *pg.String:
			see(n.Sval)
		}
	})
	return err
}
