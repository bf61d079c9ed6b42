package source

// Two statements must be met before they run, when PostgreSQL tells a trigger only their kind. The guard reads the
// name from their text. A wrong guess costs a reload.

// These are pieces of PostgreSQL regular expressions. Comments may be nested three deep.
const (
	commentStart = `/\*(?:[^*]|\*+[^*/]`
	commentEnd   = `)*\*+/`
	commentRE    = `--[^\n\r]*[\n\r]|` + commentStart + `|` + commentStart + `|` + commentStart + commentEnd + commentEnd + commentEnd
	gapRE        = `(?:\s|` + commentRE + `)*`
	identifierRE = `(?:u&)?(?:"[^"]*")+|(?:[\w$]|[^\x01-\x7f])+`
	// nameRE captures a name, after an optional IF EXISTS and ONLY.
	nameRE = gapRE + `(?:if\M` + gapRE + `exists\M` + gapRE + `)?(?:only\M[\s(]*` + gapRE + `)?` +
		`((?:` + identifierRE + `)(?:` + gapRE + `\.` + gapRE + `(?:` + identifierRE + `))*)`
	clausesRE = `(?:[^;'"]|'[^']*'|\me'(?:[^'\\]|\\.)*'|"[^"]*"|` + commentRE + `)*`

	setUnloggedRE      = `\malter\M` + gapRE + `table\M` + nameRE + clausesRE + `\mset\M` + gapRE + `unlogged\M`
	dropConcurrentlyRE = `\mdrop\M` + gapRE + `index\M` + gapRE + `concurrently\M` + nameRE
)

// resolveSQL finds what a name means to the caller. note_caller alone runs under the caller's search_path, so it must
// name everything in full, and use no operator.
const resolveSQL = `CREATE FUNCTION accelproxy_guard.note_caller() RETURNS event_trigger LANGUAGE plpgsql AS $body$
BEGIN
  PERFORM pg_catalog.set_config('accelproxy.caller', CURRENT_USER, true),
    pg_catalog.set_config('accelproxy.path', pg_catalog.current_setting('search_path'), true);
END $body$;

CREATE FUNCTION accelproxy_guard.resolve(written text) RETURNS oid LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $body$
DECLARE
  caller name := current_setting('accelproxy.caller');
  parts text[] := ARRAY(SELECT CASE WHEN m[1] ILIKE 'u&"%' THEN unistr(substr(m[1], 3)) ELSE m[1] END
    FROM regexp_matches(written COLLATE "C", $re$` + commentRE + `|(` + identifierRE + `)$re$, 'gi') m WHERE m[1] IS NOT NULL);
  last int := cardinality(parts);
  schema text;
  rel oid;
BEGIN
  FOR schema IN SELECT CASE WHEN last = 1 AND m[1] IN ('$user', '"$user"') THEN quote_ident(caller) ELSE m[1] END
    FROM regexp_matches(coalesce(parts[last - 1], current_setting('accelproxy.path')), $re$(?:"[^"]*")+|[^\s,]+$re$, 'g') m
  LOOP
    IF has_schema_privilege(caller, to_regnamespace(schema), 'USAGE') AND has_schema_privilege(to_regnamespace(schema), 'USAGE') THEN
      rel := to_regclass(schema || '.' || parts[last]);
    END IF;
    EXIT WHEN rel IS NOT NULL;
  END LOOP;
  RETURN rel;
END $body$;

-- One message can hold thousands of statements, so it is searched once, and the names found are kept in a setting.
CREATE FUNCTION accelproxy_guard.names(keyword text, pattern text) RETURNS text[] LANGUAGE plpgsql AS $body$
DECLARE
  message text := extract(epoch FROM statement_timestamp());
  noted text[] := nullif(current_setting('accelproxy.' || keyword, true), '');
BEGIN
  IF noted[1] IS DISTINCT FROM message THEN
    noted := ARRAY[message];
    IF strpos(lower(current_query() COLLATE "C"), keyword) > 0 THEN
      noted := noted || ARRAY(SELECT DISTINCT m[1] FROM regexp_matches(current_query() COLLATE "C", pattern, 'gi') m);
    END IF;
    PERFORM set_config('accelproxy.' || keyword, noted::text, false);
  END IF;
  RETURN noted[2:];
END $body$;
`

// beforeAlterSQL unpublishes a table for SET UNLOGGED, which PostgreSQL refuses on a published one. A name can come
// to mean another table within a message, so it is resolved for each statement, unless there are very many.
const beforeAlterSQL = `CREATE FUNCTION accelproxy_guard.before_alter() RETURNS event_trigger
` + definerSQL + ` AS $body$
DECLARE
  pattern CONSTANT text := $re$` + setUnloggedRE + `$re$;
  callers text COLLATE "C";
  names text[];
  unresolved text[];
  written text;
  rel oid;
BEGIN
  names := accelproxy_guard.names('unlogged', pattern);
  GET DIAGNOSTICS callers = PG_CONTEXT;
  IF strpos(callers, 'SQL function "') > 0 THEN
    callers := concat(callers, (SELECT string_agg(';' || prosrc, '') FROM pg_proc
      WHERE proname = substring(callers FROM 'SQL function "([^"]*)"')::name AND prolang = (SELECT oid FROM pg_language WHERE lanname = 'sql')));
  END IF;
  IF strpos(lower(callers), 'unlogged') > 0 THEN
    names := names || ARRAY(SELECT m[1] FROM regexp_matches(callers, pattern, 'gi') m);
  END IF;
  FOREACH written IN ARRAY names LOOP
    rel := accelproxy_guard.resolve(written);
    IF rel IS NULL THEN
      unresolved := unresolved || written;
    ELSIF (SELECT pg_has_role(current_setting('accelproxy.caller'), relowner, 'USAGE') FROM pg_class WHERE oid = rel) THEN
      PERFORM accelproxy_guard.unpublish(rel, false);
    END IF;
  END LOOP;
  IF cardinality(names) > 100 THEN
    PERFORM set_config('accelproxy.unlogged', ((current_setting('accelproxy.unlogged')::text[])[1:1] || unresolved)::text, false);
  END IF;
` + logErrorsSQL + "\n"
