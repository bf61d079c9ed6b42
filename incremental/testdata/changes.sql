-- Each case has a schema of its own. What follows "-- case" runs before replication starts. After each later block,
-- the table t must equal its copy:
--   -- fresh    at once
--   -- kept     after healing, without a reload
--   -- healed   after healing

-- case every_type
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN price AS numeric(8, 3);
CREATE TABLE seed (b bool, i2 int2, i4 int4, i8 int8, f4 float4, f8 float8, n4 numeric(4, 4), n9 numeric(9, 0), n18 numeric(18, 5),
  n38 numeric(38, 7), n numeric, wide numeric(50, 2), d date, tm time, ts timestamp, tz timestamptz, iv interval, u uuid, s text,
  c char(5), bp bpchar, m mood, p price, ip inet, j jsonb, a int[], r pair, bin bytea, ttz timetz, nm name, ch "char");
INSERT INTO seed VALUES
  (true, -32768, -2147483648, -9223372036854775808, 'NaN', '-Infinity', -0.9999, -999999999, -9999999999999.99999,
   -9999999999999999999999999999999.9999999, 'NaN', 1e47, '4713-01-01 BC', '24:00', '4713-01-01 00:00:01.5 BC', '0001-12-31 23:59:59.999999+00 BC',
   '-1 year -2 mons +3 days -04:05:06.7', 'ffffffff-0000-0000-0000-000000000001', '', 'a', 'a  ', 'low', 1.5, '10.0.0.1', '{"b": 1, "a": [1.0]}',
   '{1,NULL}', (NULL, NULL), '\x00ff', '01:02:03+04', 'name', 'x'),
  (false, 32767, 2147483647, 9223372036854775807, '-0', 5e-324, 0.0001, 10000, 0.00001, 12345678901234567890.1, 0.10, -0.01, 'infinity',
   '00:00:00.000001', '-infinity', 'infinity', '178000000 years 2562047 hours', '00000000-0000-0000-8000-000000000000', 'twelve bytes', 'é ', '',
   'high', 0, '::1/64', 'null', '{}', (1, 'x "y"'), '', '00:00+00', '', ''),
  (NULL, 0, 0, 0, 3.4028235e38, 0.1, 0, 0, 100000000, 0, -123456.789000, 0, '5874897-12-31', '12:34:56.78', '2024-02-29 01:02:03.04',
   '1969-12-31 23:59:59+05:30', '-0.000001 s', gen_random_uuid(), E'thirteen\tbytes ß 日本', '     ', NULL, NULL, -99999.999, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO seed DEFAULT VALUES;
CREATE TABLE t AS TABLE seed;
ALTER TABLE t REPLICA IDENTITY FULL;
-- fresh
INSERT INTO t TABLE seed;
-- fresh
UPDATE t SET s = s || '!';
-- fresh
DELETE FROM t WHERE b;

-- case keys_and_large_values
CREATE TABLE t (id int PRIMARY KEY, v int, b text, c text);
ALTER TABLE t ALTER b SET STORAGE EXTERNAL, ALTER c SET STORAGE EXTERNAL;
INSERT INTO t SELECT i, i, repeat('b' || i, 3000), CASE WHEN i > 1 THEN repeat('c' || i, 3000) ELSE '' END FROM generate_series(1, 3) i;
-- fresh
UPDATE t SET v = 0;
-- fresh
UPDATE t SET id = 10 WHERE id = 1;
UPDATE t SET id = 1 WHERE id = 2;
UPDATE t SET id = 2, c = repeat('new', 3000) WHERE id = 10;
INSERT INTO t VALUES (10, 1, repeat('z', 9000), NULL);
UPDATE t SET v = 7;
-- fresh
DELETE FROM t WHERE id = 3;
INSERT INTO t VALUES (3, 3, repeat(md5('x'), 655360), NULL);
-- fresh
UPDATE t SET id = 4 WHERE id = 3;

-- case large_key
CREATE TABLE t (id text PRIMARY KEY, v int);
ALTER TABLE t ALTER id SET STORAGE EXTERNAL;
INSERT INTO t VALUES (repeat('k', 2200), 1);
-- fresh
UPDATE t SET v = 2;

-- case keys_that_do_not_fit
CREATE TABLE t (n numeric(5, 1), at timestamp, v int, PRIMARY KEY (n, at));
INSERT INTO t VALUES ('NaN', '294276-01-01', 1), (1, '294276-01-01', 2), (1, '294276-01-02', 3), (1, 'infinity', 4);
-- fresh
UPDATE t SET v = v + 10 WHERE v < 3;
-- fresh
DELETE FROM t WHERE v IN (3, 11);

-- case duplicates
CREATE TABLE t (id int, f float8, i interval);
ALTER TABLE t REPLICA IDENTITY FULL;
INSERT INTO t VALUES (1, NULL, NULL), (1, NULL, NULL), (1, NULL, NULL), (2, 0, '1 mon'), (2, '-0', '1 mon'), (2, 0, '30 days');
-- fresh
DELETE FROM t WHERE ctid IN ('(0,1)', '(0,2)', '(0,5)');
-- fresh
INSERT INTO t VALUES (1, NULL, NULL), (1, NULL, NULL);
DELETE FROM t WHERE ctid = '(0,6)';
UPDATE t SET f = 1 WHERE id = 1;
-- kept
ALTER TABLE t ADD c int;
UPDATE t SET c = 1 WHERE ctid = (SELECT min(ctid) FROM t WHERE id = 1);
-- kept
ALTER TABLE t DROP f;
DELETE FROM t WHERE c IS NULL AND id = 1;

-- case transactions
CREATE TABLE t (id int PRIMARY KEY, v int);
INSERT INTO t SELECT i, i FROM generate_series(1, 100) i;
-- fresh
SET LOCAL synchronous_commit = off;
UPDATE t SET v = 0;
-- fresh
SELECT pg_switch_wal();
-- fresh
BEGIN;
UPDATE t SET v = 1;
SAVEPOINT s;
DELETE FROM t;
ROLLBACK TO s;
INSERT INTO t SELECT i, i FROM generate_series(101, 40000) i;
UPDATE t SET v = -v WHERE id % 3 = 0;
COMMIT;
-- kept
INSERT INTO t VALUES (0, 0);
TRUNCATE t;
INSERT INTO t VALUES (2, 2);

-- case generated
CREATE TABLE t (id int PRIMARY KEY, price numeric(8, 2), rate numeric, body text COLLATE "C", code char(4),
  total numeric(8, 2) GENERATED ALWAYS AS (price * (1 - coalesce(rate, 0))) STORED,
  "Size" text GENERATED ALWAYS AS (upper(left(body, 2)) || length(body) + id || octet_length(code)) STORED,
  one bool GENERATED ALWAYS AS (true) STORED);
ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
INSERT INTO t VALUES (1, 9.99, 0.125, repeat('é', 9000), 'a'), (2, NULL, NULL, '', NULL);
-- fresh
UPDATE t SET id = id + 10, price = 5.55;
INSERT INTO t VALUES (3, 1, NULL, NULL, 'abcd');
-- kept
ALTER TABLE t RENAME price TO cost;
UPDATE t SET cost = 7;
-- healed
DO $$ BEGIN IF current_setting('server_version_num')::int >= 170000 THEN EXECUTE 'ALTER TABLE t ALTER total SET EXPRESSION AS (id)'; END IF; END $$;
-- healed
ALTER TABLE t ALTER total DROP EXPRESSION;
UPDATE t SET cost = 8;

-- case columns
CREATE TABLE t (id int PRIMARY KEY, a int, b int);
INSERT INTO t SELECT i, i, -i FROM generate_series(1, 10) i;
-- kept
UPDATE t SET a = 0 WHERE id = 1;
ALTER TABLE t ADD c text;
UPDATE t SET c = 'x' WHERE id = 2;
-- kept
ALTER TABLE t RENAME a TO x;
ALTER TABLE t RENAME b TO a;
ALTER TABLE t RENAME x TO b;
UPDATE t SET a = 100 WHERE id = 3;
-- kept
UPDATE t SET a = 1 WHERE id = 4;
ALTER TABLE t DROP b;
UPDATE t SET a = 2 WHERE id = 5;
-- kept
ALTER TABLE t DROP a, ADD a int;
-- kept
ALTER TABLE t ADD s varchar(3);
UPDATE t SET s = 'abc';
-- kept
ALTER TABLE t ALTER s TYPE varchar(9);
UPDATE t SET s = 'abcdef' WHERE id = 1;
-- kept
GRANT SELECT (id) ON t TO PUBLIC;
ALTER TABLE t RENAME TO u;
UPDATE u SET a = id;
ALTER TABLE u RENAME TO t;
-- healed
UPDATE t SET a = 5 WHERE id = 1;
ALTER TABLE t DROP a, ADD a int;
UPDATE t SET a = 6 WHERE id = 2;
-- kept
ALTER TABLE t ADD d int DEFAULT 7;
ALTER TABLE t ALTER d DROP DEFAULT;
-- healed
ALTER TABLE t ALTER d TYPE int USING d * id;
-- healed
ALTER TABLE t ALTER d TYPE numeric(6, 1);

-- case defaults
CREATE TABLE t (id int, v int);
ALTER TABLE t REPLICA IDENTITY FULL;
CREATE TYPE mood AS ENUM ('low', 'high');
INSERT INTO t SELECT i, i FROM generate_series(1, 10) i;
-- kept
INSERT INTO t VALUES (11, 11);
DELETE FROM t WHERE id = 1;
ALTER TABLE t ADD b bool NOT NULL DEFAULT false, ADD i8 int8 DEFAULT -9223372036854775808, ADD f4 float4 DEFAULT 0.1, ADD f8 float8 DEFAULT '-0',
  ADD nan float8 DEFAULT 'NaN', ADD n numeric(8, 3) DEFAULT -0.5, ADD wide numeric DEFAULT 1.50, ADD d date DEFAULT '0044-03-15 BC',
  ADD tm time DEFAULT '24:00', ADD tz timestamptz DEFAULT now(), ADD ts timestamp DEFAULT '-infinity', ADD iv interval DEFAULT '-1 mon 2 days 3.5 s',
  ADD u uuid DEFAULT 'ffffffff-0000-0000-0000-000000000001', ADD s text DEFAULT E'it''s \\', ADD e text DEFAULT '', ADD c char(4) DEFAULT 'a',
  ADD j jsonb DEFAULT '{}', ADD a int[] DEFAULT '{{1},{NULL}}', ADD m mood DEFAULT 'high', ADD none int;
UPDATE t SET b = true, s = NULL WHERE id = 2;
DELETE FROM t WHERE id = 11;
ALTER TABLE t ALTER s SET DEFAULT 'later';
INSERT INTO t VALUES (12, 12);
-- fresh
DELETE FROM t WHERE id = 3;
-- healed
ALTER TABLE t ADD r float8 DEFAULT random();
-- healed
ALTER TABLE t ADD serial int GENERATED ALWAYS AS IDENTITY;

-- case rewrites
CREATE TABLE t (id int PRIMARY KEY, v int);
INSERT INTO t SELECT i, i FROM generate_series(1, 10) i;
-- kept
VACUUM FULL t;
-- kept
ALTER TABLE t ADD d int DEFAULT 7;
ALTER TABLE t ALTER d DROP DEFAULT;
-- kept
UPDATE t SET v = 0 WHERE id = 1;
ALTER TABLE t ADD e text DEFAULT 'x', ADD f int;
CLUSTER t USING t_pkey;
UPDATE t SET v = 0 WHERE id = 2;
-- healed
ALTER TABLE t ALTER d TYPE int USING d + id;
CLUSTER t;
-- healed
ALTER TABLE t ADD g int DEFAULT 1;
ALTER TABLE t ALTER g TYPE int USING id;
-- healed
ALTER TABLE t ALTER e TYPE text USING e || id;
-- kept
TRUNCATE t;
-- kept
INSERT INTO t VALUES (1, 1);
TRUNCATE t;
INSERT INTO t VALUES (2, 2);

-- case enums
CREATE TYPE mood AS ENUM ('low', 'high', 'NULL', 'a "b", {c}');
CREATE DOMAIN feeling AS mood;
CREATE TABLE t (m mood, id int, f feeling, ms mood[], PRIMARY KEY (m, id));
INSERT INTO t VALUES ('low', 1, 'high', '{low,NULL,"NULL"}'), ('high', 2, NULL, '[0:0][1:2]={{high,"a \"b\", {c}"}}'), ('low', 3, 'low', '{}'), ('NULL', 4, NULL, NULL);
-- kept
ALTER TYPE mood ADD VALUE 'calm' BEFORE 'high';
-- kept
UPDATE t SET f = 'calm' WHERE id = 1;
-- kept
UPDATE t SET id = 5, ms = '{low,calm}' WHERE id = 3;
ALTER TYPE mood RENAME VALUE 'low' TO 'it''s low';
UPDATE t SET f = 'it''s low' WHERE id = 5;
-- kept
ALTER TYPE mood RENAME VALUE 'NULL' TO 'none';
ALTER TYPE mood RENAME VALUE 'a "b", {c}' TO '';
-- kept
ALTER TYPE mood RENAME VALUE 'high' TO 'spare';
ALTER TYPE mood RENAME VALUE 'calm' TO 'high';
ALTER TYPE mood RENAME VALUE 'spare' TO 'calm';
-- healed
ALTER TYPE mood RENAME VALUE 'high' TO 'spare';
ALTER TYPE mood RENAME VALUE 'calm' TO 'high';
INSERT INTO t VALUES ('high', 6, 'high', '{high}');
ALTER TYPE mood RENAME VALUE 'high' TO 'calm';
ALTER TYPE mood RENAME VALUE 'spare' TO 'high';

-- case types_change
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE TYPE pair AS (a int, m mood);
CREATE TABLE t (id int PRIMARY KEY, m mood);
INSERT INTO t VALUES (1, 'low');
-- healed
ALTER TYPE mood RENAME VALUE 'low' TO 'calm';
-- healed
ALTER TYPE mood RENAME VALUE 'calm' TO 'brief';
INSERT INTO t VALUES (2, 'brief');
ALTER TYPE mood RENAME VALUE 'brief' TO 'calm';
-- healed
ALTER TABLE t DROP m, ADD ms mood[] DEFAULT '{high}', ADD p pair DEFAULT (1, 'calm');
-- healed
ALTER TYPE mood RENAME VALUE 'high' TO 'wild';
-- healed
ALTER TYPE pair ADD ATTRIBUTE z int;

-- case identity_changes
CREATE TABLE t (id int PRIMARY KEY, v int NOT NULL);
INSERT INTO t SELECT i, i FROM generate_series(1, 10) i;
-- healed
ALTER TABLE t DROP CONSTRAINT t_pkey;
UPDATE t SET v = v + 100;
ALTER TABLE t ADD PRIMARY KEY (id);
-- healed
ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (v) INCLUDE (id);
UPDATE t SET id = 1;
DELETE FROM t WHERE v = 105;
-- healed
CREATE UNIQUE INDEX both_columns ON t (id, v);
ALTER TABLE t REPLICA IDENTITY USING INDEX both_columns;
UPDATE t SET id = 2;
-- healed
DROP INDEX both_columns;
DELETE FROM t WHERE v = 106;
ALTER TABLE t REPLICA IDENTITY FULL;

-- case replaced
CREATE TABLE t (id int PRIMARY KEY);
INSERT INTO t VALUES (1);
-- healed
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, v int);
INSERT INTO t VALUES (2, 2);
-- healed
ALTER PUBLICATION accelproxy DROP TABLE t;
UPDATE t SET v = 3;
ALTER PUBLICATION accelproxy ADD TABLE t;

-- case partition
CREATE TABLE whole (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
CREATE TABLE t PARTITION OF whole FOR VALUES FROM (0) TO (10);
CREATE TABLE rest PARTITION OF whole DEFAULT;
INSERT INTO whole SELECT i, i FROM generate_series(1, 20) i;
-- fresh
UPDATE whole SET id = 0 WHERE id = 15;
UPDATE whole SET id = 30 WHERE id = 1;
-- kept
ALTER TABLE whole DETACH PARTITION t;
UPDATE t SET v = 0;
-- kept
ALTER TABLE whole ATTACH PARTITION t FOR VALUES FROM (0) TO (10);
DELETE FROM whole WHERE id = 2;
