package databases

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"

	"accelproxy/internal/direct"
)

// listed is a row of pg_database.
type listed struct {
	System string
	OID    uint32
	Name   string
	// Ordinary is what a wildcard may pick: a UTF-8 database that is no template, and lets us in.
	Ordinary bool
	// Locked is set while a statement waits for all other sessions to leave the database, or relies on their absence.
	Locked bool
}

const listSQL = `SELECT (SELECT system_identifier::text FROM pg_control_system()), oid, datname,
	NOT datistemplate AND encoding = pg_char_to_encoding('UTF8') AND coalesce(has_database_privilege(oid, 'CONNECT'), false),
	oid IN (SELECT objid FROM pg_locks WHERE locktype = 'object' AND classid = 'pg_database'::regclass AND mode IN ('ShareLock', 'AccessExclusiveLock'))
FROM pg_database WHERE datallowconn AND datconnlimit <> -2 ORDER BY datname`

func list(ctx context.Context, conn *pgx.Conn) ([]listed, error) {
	rows, _ := conn.Query(ctx, listSQL)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[listed])
}

// connect goes to the primary, which alone has the locks and the slots.
func connect(ctx context.Context, source string) (*pgx.Conn, error) {
	return direct.Connect(ctx, source, "accelproxy databases")
}

// Patterns are names of databases, in which * stands for any text. None at all is the database in the source's URL.
type Patterns []string

func (patterns Patterns) match(d listed) bool {
	for _, pattern := range patterns {
		if pattern = strings.TrimSpace(pattern); pattern == d.Name {
			return true
		}
		expression := "(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$"
		if matched, _ := regexp.MatchString(expression, d.Name); matched && d.Ordinary {
			return true
		}
	}
	return false
}

// missing lists the names without a wildcard that no database has.
func (patterns Patterns) missing(all []listed) (names []string) {
	known := map[string]bool{"": true}
	for _, d := range all {
		known[d.Name] = true
	}
	for _, pattern := range patterns {
		if pattern = strings.TrimSpace(pattern); !strings.Contains(pattern, "*") && !known[pattern] {
			names = append(names, pattern)
		}
	}
	return names
}

// Names asks the source which databases match.
func (patterns Patterns) Names(ctx context.Context, source string) (names []string, _ error) {
	conn, err := connect(ctx, source)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	all, err := list(ctx, conn)
	if missing := patterns.missing(all); err == nil && missing != nil {
		return nil, fmt.Errorf("--databases: the source has no database named %q", missing[0])
	}
	for _, d := range all {
		if patterns.match(d) {
			names = append(names, d.Name)
		}
	}
	return names, err
}

// URL is a connection string, in either of libpq's forms, for another database of the same server.
func URL(source, name string) string {
	if !strings.HasPrefix(source, "postgres://") && !strings.HasPrefix(source, "postgresql://") {
		return source + " dbname='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(name) + "'"
	}
	base, query, _ := strings.Cut(source, "?")
	parameters := []string{"dbname=" + strings.ReplaceAll(url.QueryEscape(name), "+", "%20")}
	for parameter := range strings.SplitSeq(query, "&") {
		if key, _, _ := strings.Cut(parameter, "="); key != "" && key != "dbname" && key != "database" {
			parameters = append(parameters, parameter)
		}
	}
	return base + "?" + strings.Join(parameters, "&")
}
