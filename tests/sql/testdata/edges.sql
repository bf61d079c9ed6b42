-- Values where the engines are likely to disagree. Table e holds those that most operations accept, and
-- wild those that make many fail.
CREATE TYPE mood AS ENUM ('sad', 'ok', 'Glad');
CREATE TABLE e (
  id int PRIMARY KEY, g int, i2 smallint, i4 int, i8 bigint, f4 real, f8 float8, d numeric(12, 2), frac numeric(4, 4), u numeric,
  b bool, t text, v varchar(12), c char(5), tc text COLLATE "C", day date, tm time, ts timestamp, tz timestamptz,
  span interval, doc jsonb, m mood, key uuid, tags text[]);
INSERT INTO e VALUES
  (1, 1, 1, 7, 1000000007, 0.5, 2.5, 1.10, 0.5, 0.00004, true, 'van der Berg', 'ab ', 'ab', 'b', '2024-01-31', '00:00',
   '2024-03-10 02:30:01.5', '2024-03-10 06:59:59+00', '1 month', '{"k": "x", "n": 1.10, "a": [1, "é"], "o": {"k": true}}', 'ok',
   '00000000-0000-0000-0000-000000000001', '{a,b}'),
  (2, 1, -3, -7, -4, 1.25, 3.5, 99999.99, -0.0001, 1.10, false, 'Vandenberg', 'ab', 'ab  ', 'B', '2024-02-29', '24:00',
   '2024-11-03 01:30:00', '2024-11-03 05:30:00+00', '30 days', '{"k": null, "n": 10}', 'Glad',
   'ffffffff-0000-0000-0000-000000000001', '{}'),
  (3, 2, 12, 100, 5, -0.125, -2.5, -0.05, 0.9999, 100, true, '_id%', 'a_b', 'B', 'é', '1969-12-31', '12:34:56.789',
   '1969-12-31 23:59:59.999999', '2024-11-03 06:30:00+00', '-1 day 02:00', '[1, "k", null]', 'sad',
   '7fffffff-0000-0000-0000-000000000001', '{b,NULL}'),
  (4, 2, 2, 10, 3, 1024, -0.5, 2.50, 0, 1.1, false, 'Straße ', '', '', '', '2021-01-03', '09:00',
   '2000-01-01', '1955-05-05 00:00:00.000001+00', '36 hours', '"k"', 'ok',
   '80000000-0000-0000-0000-000000000001', '{"x y"}'),
  (5, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
  (6, 3, 5, 1, -1, 3, 123456.75, -2.50, -0.5, -12345.678901, true, E'İ 👍🏽\n"\\', '-12', 'é', 'a', '0044-03-15 BC', '23:59:59.999999',
   '0001-12-31 12:00 BC', '2071-07-01 00:00+00', '-1 year -2 mons 3 days -00:00:01.5', '12.50', 'Glad',
   '00000000-0000-0000-0000-000000000001', '{a,a}'),
  (7, 1, 3, 2, 2, -7.5, 1, 0.50, 0.1, -0.5, false, '12', 'NULL', 'abcde', '12.50', '2024-12-30', '17:30',
   '2024-12-30 23:15', '2024-03-31 01:00+00', '1 year 29 days 25:00', 'true', 'sad',
   '12345678-1234-1234-1234-123456789abc', '{c}');
CREATE TABLE wild (LIKE e INCLUDING INDEXES);
INSERT INTO wild SELECT * FROM e WHERE id IN (1, 5);
INSERT INTO wild VALUES
  (2, 1, 32767, 2147483647, 9223372036854775807, 3e38, 1e308, 9999999999.99, 0.9999, 1e40, true, ' 1 ', '1e2', ' a', '2024-02-30',
   'infinity', '00:00', 'infinity', 'infinity', '100000 years', '{"k": {"k": 1e30}}', 'ok', NULL, NULL),
  (3, 1, -32768, -2147483648, -9223372036854775808, 'NaN', 'NaN', -9999999999.99, -0.9999, 'NaN', false, '-0', '007', 'a ', 'true',
   '-infinity', '00:00', '-infinity', '-infinity', '-1000000 days', 'null', 'ok', NULL, '{{a},{b}}'),
  (4, 2, 0, 0, 0, 0, 0, 0, 0, 0.00, false, '', '2024-02-29', '', '-0.0', '4713-01-01 BC', '00:00', '4713-01-01 BC', '1970-01-01 00:00+00',
   '0', '{}', 'ok', NULL, '[0:0]={a}'),
  (6, 2, -1, -1, 9007199254740993, '-Infinity', 1e-320, 0.01, 0.0001, 1e-30, true, '99999999999', 'nan', 'é ', '1.5', '5874897-12-31',
   '00:00', '290000-01-01', '2049-12-31 23:59:59+00', '2000000:00:00.000001', '[]', 'ok', NULL, NULL),
  (7, 3, 1, 1, 1, 1e-40, '-0', 1, 0.5, '-Infinity', true, 'a', 'A', 'A', 'A', '9999-12-31', '00:00', '9999-12-31', '9999-12-31',
   '1 mon -30 days', '"1.50"', 'ok', NULL, NULL);
ALTER TABLE e ADD ip inet, ADD ids int[];
ALTER TABLE wild ADD ip inet, ADD ids int[];
UPDATE e SET ip = ('{10.1.2.3, 10.0.0.0/8, 10.1.2.3/8, 2001:db8::1, NULL, 2001:db8:0:0:1::/80, 192.168.1.1}'::inet[])[id],
  ids = (ARRAY['{7,1}', '{}', '{2,NULL}', '{10}', NULL, '{-7,100,1}', '{2,2}'])[id]::int[];
UPDATE wild SET ip = ('{0.0.0.0/0, ::, ::ffff:1.2.3.4, ::1.2.3.4/120, NULL, 255.255.255.255, ::/0}'::inet[])[id],
  ids = (ARRAY['{{1},{2}}', '[2:3]={1,0}', '{NULL}', '{0}', NULL, '{2147483647}', '{}'])[id]::int[];
-- A fact table, to which e and wild are dimensions. It leaves out one of their rows, and has some of its own.
CREATE TABLE facts (n int PRIMARY KEY, ref int, part int, amount numeric);
INSERT INTO facts SELECT n, nullif(n % 9, 2), nullif(n % 4, 0), round(n % 7 * 0.25, n % 3 + 1) FROM generate_series(1, 300) n;
ANALYZE;
