package source

import (
	"context"
	"maps"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// A database's owner, or a role, can give any of these settings a default. None may change what we read or end our work.
var sessionSettings = map[string]string{
	// How values and names are printed and read.
	"client_encoding": "UTF8", "DateStyle": "ISO, MDY", "IntervalStyle": "postgres", "TimeZone": "UTC", "lc_monetary": "C",
	"bytea_output": "hex", "extra_float_digits": "3", "standard_conforming_strings": "on", "array_nulls": "on",
	"xmloption": "content", "quote_all_identifiers": "off", "transform_null_equals": "off", "client_min_messages": "error",
	// Through these a user's code could run: overloads, policies, and CHECK constraints that the planner simplifies.
	"search_path": "pg_catalog, pg_temp", "row_security": "off", "constraint_exclusion": "off",
	// Our own commits never wait for a standby.
	"synchronous_commit": "local", "default_transaction_isolation": "read committed", "default_transaction_read_only": "off",
	"statement_timeout": "0", "idle_in_transaction_session_timeout": "0", "idle_session_timeout": "0", "lock_timeout": "2s",
	"exit_on_error": "off",
	// Catalog queries are planned once, and with indexes even while the catalogs are still small.
	"plan_cache_mode": "force_generic_plan", "enable_seqscan": "off", "enable_indexscan": "on", "enable_nestloop": "on",
	"enable_tidscan": "on", "max_parallel_workers_per_gather": "0", "jit": "off",
}

// laterSettingsSQL sets what not every version knows. A table's name cannot be made to lead to a view. A WAL sender
// outlasts the gaps between our replies.
const laterSettingsSQL = `SELECT set_config(name, value, false)
	FROM (VALUES ('transaction_timeout', '0'), ('restrict_nonsystem_relation_kind', 'view, foreign-table')) s(name, value)
	WHERE current_setting(name, true) IS NOT NULL;
	SELECT set_config('wal_sender_timeout', '1s', false) WHERE current_setting('wal_sender_timeout') ~ '^\d{1,3}ms$'`

// isolate keeps every connection made from config from the source's defaults.
func isolate(config *pgconn.Config) {
	params := config.RuntimeParams
	maps.DeleteFunc(params, func(setting, _ string) bool {
		for ours := range sessionSettings {
			if strings.EqualFold(setting, ours) {
				return true
			}
		}
		return false
	})
	maps.Copy(params, sessionSettings)
	if params["role"] == "" && !strings.Contains(params["options"], "role=") {
		params["role"] = "none"
	}
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error { return conn.Exec(ctx, laterSettingsSQL).Close() }
}
