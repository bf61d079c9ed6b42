CREATE ROLE clerk;
CREATE TYPE channel AS ENUM ('web', 'shop', 'phone');
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TABLE shops (id int PRIMARY KEY, parent int, region text, code char(4), name text COLLATE "C", staff positive, till money);
CREATE TABLE sales (
  id bigint PRIMARY KEY, shop int, channel channel, day date, sold timestamptz, span interval, qty smallint, price numeric(10, 2),
  amount numeric, weight float8, paid bool, note varchar(40), doc jsonb, tags text[]);
CREATE TABLE visits (shop int, day date, guests int) PARTITION BY RANGE (day);
CREATE TABLE visits_old PARTITION OF visits FOR VALUES FROM (MINVALUE) TO ('2025-01-01');
CREATE TABLE visits_new (guests int, day date, shop int);
ALTER TABLE visits ATTACH PARTITION visits_new DEFAULT;
CREATE VIEW web_sales AS SELECT shop, qty * price AS total, note FROM sales WHERE channel = 'web';
CREATE VIEW initials AS SELECT initcap(note) AS note FROM sales;
CREATE FUNCTION band(numeric) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1 / 100; END';
GRANT SELECT ON web_sales, initials, shops TO clerk;

CREATE FUNCTION tenant() RETURNS int STABLE LANGUAGE sql AS $$ SELECT nullif(current_setting('app.tenant', true), '')::int $$;
CREATE TABLE costs (id int PRIMARY KEY, tenant int, shop int, amount numeric(10, 2), note text, hidden bool);
ALTER TABLE costs ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON costs USING (tenant = tenant());
CREATE POLICY shown ON costs AS RESTRICTIVE USING (NOT hidden);
GRANT SELECT ON costs TO clerk;
CREATE FUNCTION my_shops() RETURNS SETOF int STABLE SECURITY DEFINER LANGUAGE sql AS 'SELECT id FROM shops WHERE parent = tenant()';
ALTER TABLE visits ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON visits USING (shop IN (SELECT my_shops()));
GRANT SELECT ON visits TO clerk;

CREATE FUNCTION gross(net numeric, rate numeric DEFAULT 1.19) RETURNS numeric STRICT LANGUAGE sql AS 'SELECT round(net * rate, 2)';
CREATE FUNCTION takings(since date) RETURNS TABLE (shop int, total numeric) SECURITY DEFINER SET search_path = public LANGUAGE sql AS
  'SELECT shop, sum(gross(price)) FROM sales WHERE day >= since GROUP BY 1';
