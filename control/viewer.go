package control

import (
	"encoding/json"
	"fmt"
	"slices"

	"accelproxy/internal/wire"
)

// Viewer is the current role of the client that reads a view or calls a procedure.
type Viewer struct {
	Role string
	// Admin may call the procedures. Monitor may see every role's queries.
	Admin, Monitor bool
	// Roles are those whose privileges it has.
	Roles []string

	backend wire.Backend
}

// Every name and operator is qualified, because the client chooses search_path.
var (
	viewerSQL = `SELECT current_user AS role,
  pg_catalog.bool_or(rolsuper AND rolname OPERATOR(pg_catalog.=) current_user) AS admin,
  pg_catalog.pg_has_role('pg_read_all_stats', 'USAGE') AS monitor, pg_catalog.array_agg(rolname) AS roles
FROM pg_catalog.pg_roles WHERE pg_catalog.pg_has_role(oid, 'USAGE')`

	accessSQL = `SELECT t.oid::pg_catalog.int8, pg_catalog.bool_and(pg_catalog.row_security_active(c.oid)) AS filtered
FROM (SELECT pg_catalog.json_array_elements_text(` + jsonArgument(1) + `)::pg_catalog.oid) t (oid),
  LATERAL (SELECT t.oid UNION SELECT relid::pg_catalog.oid FROM pg_catalog.pg_partition_ancestors(t.oid)) a
  JOIN pg_catalog.pg_class c ON c.oid OPERATOR(pg_catalog.=) a.oid
WHERE pg_catalog.has_any_column_privilege(c.oid, 'SELECT') AND pg_catalog.has_schema_privilege(c.relnamespace, 'USAGE')
GROUP BY 1`
)

func (r *Router) viewer(backend wire.Backend) (*Viewer, error) {
	found, err := ask[Viewer](backend, viewerSQL)
	if err != nil {
		return nil, err
	}
	v := &found[0]
	v.backend = backend
	v.Admin = v.Admin || slices.Contains(v.Roles, r.AdminRole())
	v.Monitor = v.Monitor || v.Admin
	return v, nil
}

// SeesQueriesOf follows pg_stat_activity's rule.
func (v *Viewer) SeesQueriesOf(role string) bool { return v.Monitor || slices.Contains(v.Roles, role) }

// Access is what a role may know of a table.
type Access struct {
	// Listed is set if it may select some column, and Counted if no row security hides rows from it.
	Listed, Counted bool
}

// Tables tells the viewer's access to each table. It says nothing of the right to read a given value.
func (v *Viewer) Tables(oids []uint32) (map[uint32]Access, error) {
	access := map[uint32]Access{}
	if v.Monitor {
		for _, oid := range oids {
			access[oid] = Access{true, true}
		}
		return access, nil
	}
	list, err := json.Marshal(append([]uint32{}, oids...))
	if err != nil {
		return nil, err
	}
	found, err := ask[struct {
		OID      uint32
		Filtered bool
	}](v.backend, accessSQL, jsonParam(list))
	for _, table := range found {
		access[table.OID] = Access{true, !table.Filtered}
	}
	return access, err
}

// ask runs a query of our own, and reads its rows as JSON in UTF-8, whatever the client's settings.
func ask[Row any](backend wire.Backend, sql string, params ...wire.Param) ([]Row, error) {
	batch, err := exec(backend, wire.Request{
		SQL:    fmt.Sprintf("SELECT pg_catalog.convert_to(pg_catalog.row_to_json(q.*)::pg_catalog.text, 'UTF8') FROM (%s) q", sql),
		Params: params, Formats: []int16{1},
	})
	var found []Row
	for values := range batch.All() {
		var row Row
		if err := json.Unmarshal(values[0], &row); err != nil {
			return nil, err
		}
		found = append(found, row)
	}
	return found, err
}
