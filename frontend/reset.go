package frontend

import (
	"context"
	"fmt"
	"io"
	"strings"

	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
)

// resetSQL is RESET ALL, but for a list of settings, whose values never leave the backend.
const resetSQL = `DO $$ DECLARE names pg_catalog.text[] := '{%s}';
 kept pg_catalog.text[] := ARRAY(SELECT pg_catalog.current_setting(n, true) FROM pg_catalog.unnest(names) n);
BEGIN RESET ALL; PERFORM pg_catalog.set_config(n, v, true) FROM ROWS FROM (pg_catalog.unnest(names), pg_catalog.unnest(kept)) s(n, v); END $$`

// resetStatement is a RESET ALL, which must spare the secrets that cursors have yet to read.
type resetStatement struct {
	observed
	state *backendState
}

func (in *inspector) inspectReset(sql, afterKeyword []byte) Statement {
	statement := in.session.Inspect(sql)
	if word, _ := sqltext.FirstKeyword(afterKeyword); statement != nil || !sqltext.Is(word, "all") {
		return statement
	}
	return &resetStatement{func() {}, in.state}
}

func (s *resetStatement) Intercept() bool { return len(s.state.names.slots) > 0 }

func (s *resetStatement) Run(_ context.Context, backend wire.Backend, _ wire.Call) (Result, error) {
	var names []string
	own(backend).locked(func() {
		for slot, columns := range s.state.names.slots {
			for i := range columns {
				names = append(names, wire.SecretName(slot*maxColumns+i))
			}
		}
	})
	if _, err := backend.Exec(wire.Request{SQL: fmt.Sprintf(resetSQL, strings.Join(names, ","))}); err != nil {
		return UseSource, unlessRepeatable(err)
	}
	own(backend).locked(func() { s.state.completed([]byte("RESET"), true) })
	return Answer(noRows{"RESET", io.EOF}), nil
}
