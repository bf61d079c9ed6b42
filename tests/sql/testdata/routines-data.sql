CREATE ROLE seller;
CREATE ROLE visitor;
GRANT CREATE ON SCHEMA public TO seller;
CREATE SCHEMA other AUTHORIZATION seller;
CREATE SCHEMA vault AUTHORIZATION seller;
GRANT USAGE ON SCHEMA other TO PUBLIC;
SET ROLE seller;
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TYPE pair AS (shop int, total numeric(8, 1));
CREATE TABLE sales (id int PRIMARY KEY, shop int, day date, net numeric(10, 2), note varchar(9), qty positive, code text COLLATE "C");
CREATE TABLE shops (id int PRIMARY KEY, name text, secret text);
CREATE TABLE other.sales (id int PRIMARY KEY, net int);
CREATE TABLE vault.keys (id int PRIMARY KEY, code text);
INSERT INTO sales SELECT i, nullif(i % 5, 4), date '2025-01-01' + i * 3, nullif(i, 9) / 3.0, (ARRAY['a', 'B', 'é'])[i % 4], i % 3 + 1, (ARRAY['a', 'B'])[i % 3]
FROM generate_series(1, 60) i;
INSERT INTO shops VALUES (0, 'north', 'x0'), (1, 'South', 'x1'), (2, NULL, 'x2');
INSERT INTO other.sales VALUES (1, 7);
INSERT INTO vault.keys VALUES (1, 'k1'), (2, 'k2');
GRANT SELECT ON sales, other.sales TO visitor;
GRANT SELECT (id, name) ON shops TO visitor;

CREATE FUNCTION gross(net numeric) RETURNS numeric LANGUAGE sql AS $$ SELECT round(net * 1.19, 2) $$;
CREATE FUNCTION twice(int) RETURNS int LANGUAGE sql AS 'SELECT $1 * 2; -- doubled';
CREATE FUNCTION or_zero(n numeric) RETURNS int STRICT LANGUAGE sql AS 'SELECT coalesce(n, 0)';
CREATE FUNCTION scaled(n numeric, by numeric DEFAULT 2, plus int DEFAULT twice(3)) RETURNS numeric LANGUAGE sql RETURN n * by + plus;
CREATE FUNCTION jitter(n int, by float8 DEFAULT random()) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN NULL; RETURN n + by * 0; END';
CREATE FUNCTION either(a anyelement, b anyelement) RETURNS anyelement LANGUAGE sql AS 'SELECT coalesce(a, b)';
CREATE FUNCTION among(n int, VARIADIC list int[]) RETURNS bool LANGUAGE sql AS 'SELECT n = ANY (list)';
CREATE FUNCTION earlier(a text, b text) RETURNS bool LANGUAGE sql AS 'SELECT a < b';
CREATE FUNCTION label(n int) RETURNS text LANGUAGE sql AS 'SELECT n';
CREATE FUNCTION per(n positive) RETURNS positive LANGUAGE sql AS 'SELECT 6 / n';
CREATE FUNCTION ignores(n int) RETURNS int LANGUAGE sql AS 'SELECT 1';
CREATE FUNCTION shop_name(id int) RETURNS text LANGUAGE sql AS 'SELECT name FROM shops WHERE id = shop_name.id';
CREATE FUNCTION column_wins(id int) RETURNS int8 LANGUAGE sql AS 'SELECT count(*) FROM shops WHERE id = id AND id < $1';
CREATE FUNCTION latest(s int) RETURNS numeric STABLE LANGUAGE sql BEGIN ATOMIC SELECT net FROM sales WHERE shop = s ORDER BY day DESC; END;
CREATE FUNCTION total() RETURNS numeric STABLE LANGUAGE sql AS 'SELECT sum(net) FROM sales';
CREATE FUNCTION factorial_of(n int) RETURNS int8 IMMUTABLE LANGUAGE sql AS 'SELECT 1';
CREATE OR REPLACE FUNCTION factorial_of(n int) RETURNS int8 IMMUTABLE LANGUAGE sql AS 'SELECT CASE WHEN n < 2 THEN 1 ELSE n * factorial_of(n - 1) END';
CREATE FUNCTION dice(n int) RETURNS int LANGUAGE sql AS 'SELECT n + (random() * 0)::int';
CREATE FUNCTION two_steps(n int) RETURNS int LANGUAGE sql AS $$ SELECT set_config('app.step', '1', true); SELECT n $$;
CREATE FUNCTION tokyo(d date) RETURNS timestamptz SET timezone = 'Asia/Tokyo' LANGUAGE sql AS 'SELECT d::timestamptz';
CREATE FUNCTION memory(n int) RETURNS text SET work_mem = '9MB' LANGUAGE sql AS $$ SELECT n || current_setting('work_mem') $$;

CREATE FUNCTION half(n numeric) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN n / 2; END';
CREATE FUNCTION band(n numeric) RETURNS text LANGUAGE plpgsql AS
  $$ DECLARE low int := 5; BEGIN IF gross(n) < low THEN RETURN 'low'; ELSIF n IS DISTINCT FROM 10 THEN RETURN upper('high'); END IF; RETURN NULL; END $$;
CREATE FUNCTION chatty(n int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN RAISE DEBUG 'called'; RETURN n; END $$;
CREATE FUNCTION shop_count(above int) RETURNS int STABLE LANGUAGE plpgsql AS 'DECLARE n int; BEGIN SELECT count(*) INTO n FROM shops WHERE id >= above; RETURN n; END';

CREATE FUNCTION by_month(since date) RETURNS TABLE (month date, total numeric) LANGUAGE sql AS
  $$ SELECT date_trunc('month', day)::date, sum(gross(net)) FROM sales WHERE day >= since GROUP BY 1 ORDER BY 2 DESC $$;
CREATE FUNCTION of_shop(s int, most int DEFAULT 3) RETURNS SETOF sales STABLE SET work_mem = '9MB' LANGUAGE sql AS
  'SELECT * FROM sales WHERE shop = s ORDER BY id DESC LIMIT most';
CREATE FUNCTION pairs() RETURNS SETOF pair LANGUAGE sql AS 'WITH t AS (SELECT shop, sum(net) FROM sales GROUP BY 1) SELECT * FROM t';
CREATE FUNCTION ids(s int) RETURNS SETOF int8 STRICT LANGUAGE sql AS 'SELECT id FROM sales WHERE shop IS NOT DISTINCT FROM s AND id < 20 ORDER BY id';
CREATE FUNCTION span(s int, OUT first date, OUT int) LANGUAGE sql AS 'SELECT day, id FROM sales WHERE shop = s ORDER BY day';
CREATE FUNCTION counts(since date) RETURNS TABLE (shop int, n int8) LANGUAGE plpgsql AS $$
BEGIN
  -- The aliases keep clear of the result's names.
  RETURN QUERY SELECT s.shop, count(*) AS n FROM sales s WHERE s.day >= since GROUP BY s.shop ORDER BY n, 1;
END $$;
CREATE FUNCTION conflict() RETURNS TABLE (shop int) LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT shop FROM sales; END';
CREATE FUNCTION settled() RETURNS TABLE (shop int) LANGUAGE plpgsql AS '#variable_conflict use_column
BEGIN RETURN QUERY SELECT shop FROM sales; RETURN; END;';
CREATE FUNCTION mistyped() RETURNS TABLE (n int) LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT count(*) FROM sales; END';
CREATE FUNCTION of_domain() RETURNS TABLE (n int) LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT qty FROM sales; END';
CREATE FUNCTION ungrouped() RETURNS TABLE (a int, b int8) LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT shop, count(*) FROM sales; END';

CREATE FUNCTION net_here() RETURNS TABLE (n numeric) LANGUAGE sql AS 'SELECT sum(net) FROM sales';
CREATE FUNCTION net_there() RETURNS TABLE (n numeric) SET search_path = other, public LANGUAGE sql AS 'SELECT * FROM net_here()';
CREATE FUNCTION table_there() RETURNS TABLE (t text) SET search_path = other LANGUAGE sql AS $$ SELECT 'sales'::regclass::oid::text FROM sales $$;
CREATE FUNCTION secrets() RETURNS TABLE (id int, secret text) LANGUAGE sql AS 'SELECT id, secret FROM shops';
CREATE FUNCTION initials() RETURNS TABLE (id int, initial text, who name) SECURITY DEFINER LANGUAGE sql AS
  'SELECT id, left(secret, 1), current_user FROM shops WHERE id > 0';
CREATE FUNCTION guessed(n int) RETURNS bool SECURITY DEFINER LANGUAGE sql AS $$ SELECT initcap((SELECT secret FROM shops WHERE id = n)) = 'X1' $$;
CREATE FUNCTION has_key(n int) RETURNS bool SECURITY DEFINER SET search_path = vault LANGUAGE sql AS 'SELECT EXISTS (SELECT FROM keys WHERE id = n)';
CREATE FUNCTION may_read(n int) RETURNS bool SECURITY DEFINER LANGUAGE sql AS $$ SELECT n > 0 AND has_table_privilege('shops', 'SELECT') $$;
CREATE FUNCTION whoami(n int) RETURNS text LANGUAGE plpgsql AS 'BEGIN NULL; RETURN current_user || n; END';
CREATE FUNCTION whoami_within(n int) RETURNS text SECURITY DEFINER LANGUAGE sql AS 'SELECT whoami(n)';

CREATE FUNCTION alike(positive, positive) RETURNS bool IMMUTABLE LANGUAGE sql AS 'SELECT true';
CREATE OPERATOR = (FUNCTION = alike, LEFTARG = positive, RIGHTARG = positive);
