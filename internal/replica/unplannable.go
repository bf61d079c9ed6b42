package replica

// UnplannableSQL tests that an index or a statistics object of the pg_class row aliased c calls a function of another
// role, which is no superuser. The planner simplifies those expressions, so planning any query on the table can run
// that function with the session's rights. It needs a search_path of pg_catalog alone.
const UnplannableSQL = `EXISTS (SELECT FROM (
    SELECT 'pg_class'::regclass, indexrelid FROM pg_index WHERE indrelid = c.oid UNION ALL
    SELECT 'pg_statistic_ext'::regclass, oid FROM pg_statistic_ext WHERE stxrelid = c.oid) planned(class, object)
  JOIN pg_depend d ON d.classid = class AND d.objid = object
  JOIN pg_proc f ON f.oid = CASE d.refclassid WHEN 'pg_proc'::regclass THEN d.refobjid
    WHEN 'pg_operator'::regclass THEN (SELECT oprcode FROM pg_operator WHERE oid = d.refobjid) END
  WHERE (SELECT NOT rolsuper AND rolname <> current_user FROM pg_roles WHERE oid = f.proowner))`
