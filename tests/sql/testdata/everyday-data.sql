CREATE TYPE address AS (city text COLLATE "C", zip int, seen date[]);
CREATE TYPE floatrange AS RANGE (subtype = float8);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TABLE sale (id int, day date, fee money, doc jsonb, home address, grid int[], spot point, stay daterange, load floatrange, slots int4multirange,
  PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
CREATE TABLE sale_old PARTITION OF sale FOR VALUES FROM (MINVALUE) TO ('2025-01-01');
CREATE TABLE sale_new PARTITION OF sale DEFAULT;
INSERT INTO sale SELECT i, date '2024-12-20' + i % 30, CASE WHEN i % 11 > 0 THEN ((i - 20) * 517 / 4.0)::money END,
  jsonb_build_object('lines', jsonb_build_array(jsonb_build_object('sku', i % 5, 'n', i % 3, 'price', i / 8.0, 'on', '2025-01-0' || i % 9 + 1, 'tags', '{a,b}'::text[]),
    jsonb_build_object('sku', '7', 'n', NULL, 'note', 'é"', 'ok', true))),
  CASE i % 5 WHEN 0 THEN NULL WHEN 1 THEN (NULL, NULL, NULL)::address WHEN 2 THEN ('a b', NULL, NULL)::address ELSE ('B' || i % 2, i % 4, '{2025-01-01}')::address END,
  ARRAY[[i, 2, 3], [4, i % 3, NULL]], point(i, -i / 2.0), daterange(date '2025-01-01' + i % 4, date '2025-01-03' + i % 7 + 2), floatrange(i % 3, i / 7.0 + 3),
  int4multirange(int4range(i % 3, 4), int4range(6, 7 + i % 2))
FROM generate_series(1, 60) i;
CREATE FUNCTION keep_first(anyelement, anyelement) RETURNS anyelement IMMUTABLE STRICT LANGUAGE sql AS 'SELECT $1';
CREATE AGGREGATE first(anyelement) (SFUNC = keep_first, STYPE = anyelement);
CREATE AGGREGATE tally(*) (SFUNC = int8inc, STYPE = int8, INITCOND = 100);
CREATE SCHEMA own;
CREATE AGGREGATE own.sum(int) (SFUNC = int4larger, STYPE = int);
CREATE FUNCTION count_sales(int8, int) RETURNS int8 STABLE LANGUAGE sql AS 'SELECT count(*) FROM sale';
CREATE AGGREGATE peeking(int) (SFUNC = count_sales, STYPE = int8);
CREATE VIEW near AS SELECT id FROM e WHERE f8 > '2.4999999999999996'::float8;
