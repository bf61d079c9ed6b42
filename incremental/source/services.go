package source

import (
	"context"
	"strings"

	"accelproxy/internal/wire"
)

// service is a kind of host. A managed one has no superuser, and changes settings in its own way.
type service struct {
	name string
	// marker is a role that only this service has. The members of admin may create event triggers.
	marker, admin string
	// logical says how to get wal_level = logical. setting takes a setting and its value, and replicate a role.
	logical, setting, replicate string
}

const grantReplication = "ALTER ROLE %s REPLICATION;"

var selfHosted = service{
	logical: "ALTER SYSTEM SET wal_level = logical; -- then restart PostgreSQL",
	setting: "ALTER SYSTEM SET %s = %v; -- then restart PostgreSQL", replicate: grantReplication,
}

var services = []service{
	{"Amazon RDS or Aurora", "rds_superuser", "rds_superuser",
		"set rds.logical_replication to 1 in the parameter group (on Aurora, the cluster's), and reboot the instance",
		"set %s to %v in the parameter group, and reboot the instance", "GRANT rds_replication TO %s;"},
	{"Cloud SQL", "cloudsqlsuperuser", "cloudsqlsuperuser",
		"set the instance's flag cloudsql.logical_decoding to on, which restarts it",
		"set the instance's flag %s to %v", grantReplication},
	{"Azure Database for PostgreSQL", "azure_pg_admin", "azure_pg_admin",
		"set the server parameter wal_level to logical, and restart the server",
		"set the server parameter %s to %v, and restart the server", grantReplication},
	{"Supabase", "supabase_admin", "postgres",
		"ask Supabase's support for wal_level = logical, which is its default",
		"run `supabase postgres-config update --experimental --config %s=%v`", grantReplication},
	{"Neon", "neon_superuser", "neon_superuser",
		"enable logical replication in the project's settings, which restarts its computes",
		"ask Neon's support to set %s to %v", "replace %s by a role made in Neon's console, API or CLI: only those have REPLICATION"},
}

// privilegedSQL tests that a role may create event triggers.
func privilegedSQL(role string) string {
	pairs := make([]string, len(services))
	for i, s := range services {
		pairs[i] = "(" + literal(s.marker) + ", " + literal(s.admin) + ")"
	}
	return `(EXISTS (SELECT FROM pg_roles WHERE oid = ` + role + ` AND rolsuper) OR EXISTS (
  SELECT FROM (VALUES ` + strings.Join(pairs, ", ") + `) service(marker, admin)
  WHERE to_regrole(marker) IS NOT NULL AND pg_has_role(` + role + `, to_regrole(admin), 'USAGE')))`
}

// service tells the host by its roles.
func (db *DB) service(ctx context.Context) (service, error) {
	markers := make([]string, len(services))
	for i, s := range services {
		markers[i] = s.marker
	}
	var place int
	err := db.pool.QueryRow(ctx, `SELECT coalesce(min(place), 0) FROM unnest($1::text[]) WITH ORDINALITY u(marker, place)
		WHERE to_regrole(marker) IS NOT NULL`, markers).Scan(&place)
	if place == 0 {
		return selfHosted, err
	}
	return services[place-1], err
}

// literal quotes text, whatever standard_conforming_strings is.
func literal(text string) string {
	quoted := wire.Quote(text)
	if strings.Contains(text, `\`) {
		return "E" + strings.ReplaceAll(quoted, `\`, `\\`)
	}
	return quoted
}
