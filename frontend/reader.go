package frontend

import (
	"fmt"
	"strings"

	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
)

// A function that is handed a cursor's name reads the backend's cursor, which knows nothing of the rows that
// the proxy has sent. So whichever side reads first leaves a mark in the transaction: after the source's,
// the proxy leaves the cursor to it, and after the proxy's, the function fails rather than start again.
const marksSQL = "pg_catalog.concat(pg_catalog.current_setting('accelproxy.cursor_readers', true))"

// reader numbers a declared cursor within its connection.
type reader int

func (r reader) mark(side string) string { return fmt.Sprintf("%s %d;", side, r) }

func (r reader) markSQL(side string) string {
	return fmt.Sprintf("pg_catalog.set_config('accelproxy.cursor_readers', pg_catalog.concat(%s, '%s'), true)", marksSQL, r.mark(side))
}

// guarded wraps the query of the backend's cursor.
func (r reader) guarded(query string) string {
	if statements, _ := sqltext.Split(query); len(statements) == 1 {
		query = statements[0]
	}
	const refusal = "a function cannot read a cursor that accelproxy has fetched from: declare it SCROLL"
	return fmt.Sprintf(" SELECT * FROM (%s\n) AS q WHERE (SELECT CASE WHEN pg_catalog.strpos(%s, '%s')::pg_catalog.bool "+
		"THEN pg_catalog.concat('%s')::pg_catalog.bool ELSE %s IS NOT NULL END)", query, marksSQL, r.mark("proxy"), refusal, r.markSQL("source"))
}

func (r reader) sourceHasRead(s state) bool { return strings.Contains(s.marks, r.mark("source")) }

// claim notes that the proxy is about to send the cursor's rows.
func (r reader) claim(backend wire.Backend, s state) (err error) {
	if r != 0 && !strings.Contains(s.marks, r.mark("proxy")) {
		_, err = backend.Exec(wire.Request{SQL: "SELECT " + r.markSQL("proxy")})
	}
	return err
}
