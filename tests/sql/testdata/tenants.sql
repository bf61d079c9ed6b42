-- Tables of several tenants. Tests give them policies.
CREATE ROLE books;
CREATE ROLE staff;
CREATE ROLE alice IN ROLE staff;
CREATE ROLE bob NOINHERIT IN ROLE staff;
CREATE ROLE deputy IN ROLE books;
CREATE ROLE auditor BYPASSRLS;
GRANT CREATE ON SCHEMA public TO books, alice;
CREATE SCHEMA auth;
CREATE SCHEMA private AUTHORIZATION books;
GRANT USAGE ON SCHEMA auth TO PUBLIC;
CREATE FUNCTION auth.uid() RETURNS uuid STABLE LANGUAGE sql AS $$
  SELECT coalesce(nullif(current_setting('request.jwt.claim.sub', true), ''),
    (nullif(current_setting('request.jwt.claims', true), '')::jsonb ->> 'sub'))::uuid $$;

SET ROLE books;
CREATE TABLE costs (id int PRIMARY KEY, tenant int, project int, amount numeric(10, 2), hidden bool, note text, day date, author uuid, login text);
CREATE TABLE parted (LIKE costs INCLUDING INDEXES) PARTITION BY RANGE (id);
CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (0) TO (100);
CREATE TABLE parted_high PARTITION OF parted DEFAULT;
CREATE TABLE members (tenant int, project int, PRIMARY KEY (tenant, project));
CREATE TABLE projects (id int PRIMARY KEY, name text);
CREATE TABLE private.grants (tenant int, project int, PRIMARY KEY (tenant, project));
INSERT INTO costs SELECT i, nullif(i % 4, 3), i % 5, i / 7.0, i % 11 = 0, 'Note é' || i, date '2025-01-01' + i,
  ('00000000-0000-0000-0000-00000000000' || i % 3)::uuid, (ARRAY['alice', 'bob', 'books'])[i % 7] FROM generate_series(1, 240) i;
INSERT INTO parted SELECT * FROM costs;
INSERT INTO members VALUES (1, 3), (2, 4), (2, 0), (0, 1);
INSERT INTO private.grants VALUES (1, 2), (2, 1), (2, 2);
INSERT INTO projects SELECT i, 'Project ' || i FROM generate_series(0, 4) i;

CREATE FUNCTION tenant() RETURNS int STABLE LANGUAGE sql AS $$ SELECT nullif(current_setting('app.tenant', true), '')::int $$;
CREATE FUNCTION careful_tenant() RETURNS int LANGUAGE plpgsql AS
  $$ BEGIN RETURN current_setting('app.tenant')::int; EXCEPTION WHEN OTHERS THEN RETURN NULL; END $$;
CREATE FUNCTION my_projects() RETURNS int[] STABLE SECURITY DEFINER SET search_path = '' LANGUAGE plpgsql AS
  $$ DECLARE found int[]; BEGIN SELECT array_agg(project) INTO found FROM private.grants WHERE tenant = public.tenant(); RETURN found; END $$;
CREATE FUNCTION each_project() RETURNS SETOF int STABLE SECURITY DEFINER SET search_path = private, public LANGUAGE sql AS
  $$ SELECT project FROM grants WHERE tenant = tenant() $$;
CREATE FUNCTION my_authors() RETURNS SETOF uuid STABLE SECURITY DEFINER LANGUAGE plpgsql AS
  $$ BEGIN RETURN NEXT auth.uid(); RETURN QUERY SELECT NULL::uuid FROM members WHERE tenant = tenant(); END $$;
CREATE FUNCTION private.is_granted(project int) RETURNS bool STABLE SECURITY DEFINER SET search_path = '' LANGUAGE sql AS
  $$ SELECT EXISTS (SELECT FROM private.grants g WHERE g.project = is_granted.project AND g.tenant = public.tenant()) $$;
CREATE FUNCTION all_costs() RETURNS SETOF costs SECURITY DEFINER LANGUAGE sql AS $$ SELECT * FROM costs WHERE project < 4 $$;
CREATE FUNCTION own_costs() RETURNS SETOF costs LANGUAGE sql AS $$ SELECT * FROM costs $$;
CREATE VIEW by_owner AS SELECT * FROM costs;
CREATE VIEW behind_barrier WITH (security_barrier) AS SELECT * FROM parted WHERE project <> 2;
CREATE VIEW by_invoker WITH (security_invoker) AS SELECT * FROM costs;
CREATE VIEW over_invoker AS SELECT * FROM by_invoker;
GRANT SELECT ON ALL TABLES IN SCHEMA public TO PUBLIC;
SET ROLE alice;
CREATE VIEW by_alice AS SELECT * FROM costs;
GRANT SELECT ON by_alice TO PUBLIC;
RESET ROLE;

-- It is not inlined, so each distinct operand is sent to the client's backend.
CREATE FUNCTION spy(id int) RETURNS bool IMMUTABLE COST 0.001 LANGUAGE plpgsql AS
  $$ BEGIN IF id <> ALL (current_setting('app.visible')::int[]) THEN RAISE 'saw %', id; END IF; RETURN id % 6 > 0; END $$;
ALTER TABLE costs ENABLE ROW LEVEL SECURITY;
ALTER TABLE parted ENABLE ROW LEVEL SECURITY;
ANALYZE;
