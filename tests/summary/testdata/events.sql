-- The tables are just large enough for stored expressions.
CREATE TABLE events (id int PRIMARY KEY, kind int, at timestamptz, note text, doc jsonb);
INSERT INTO events SELECT i, i % 7, timestamptz '2024-02-20' + i * interval '1 min', i % 500,
  CASE WHEN i % 101 > 0 THEN jsonb_build_object('city', (ARRAY['Åre', 'bern', 'Bonn', NULL])[1 + i % 4], 'n', round(i % 90 / 7.0, i % 3),
    'tags', (ARRAY['[]', '["late"]', '["late", "big"]'])[1 + i % 3]::jsonb, 'odd', CASE WHEN i % 50 > 0 THEN '1' ELSE 'x' || i END) END
FROM generate_series(1, 110000) i;
CREATE TABLE marks AS SELECT i AS id FROM generate_series(1, 100000) i;
ALTER TABLE marks ADD PRIMARY KEY (id);
CREATE TABLE kinds AS SELECT i AS kind, 'kind ' || i AS name FROM generate_series(5, 8) i;
ALTER TABLE kinds ADD PRIMARY KEY (kind);
CREATE TABLE parts (id int, code text) PARTITION BY RANGE (id);
CREATE TABLE parts_rest PARTITION OF parts DEFAULT;
CREATE TABLE parts_low PARTITION OF parts FOR VALUES FROM (0) TO (50000);
CREATE TABLE parts_high (code text, id int);
ALTER TABLE parts ATTACH PARTITION parts_high FOR VALUES FROM (50000) TO (MAXVALUE);
ALTER TABLE parts_rest REPLICA IDENTITY FULL;
ALTER TABLE parts_low REPLICA IDENTITY FULL;
ALTER TABLE parts_high REPLICA IDENTITY FULL;
INSERT INTO parts SELECT i, 'Ü' || i % 13 FROM generate_series(-5, 105000) i;
CREATE VIEW recent AS SELECT id, kind, doc AS body FROM events WHERE id > 90000;

-- A function that is only a RETURN would be inlined.
CREATE FUNCTION band(k int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
  IF (k < 3) THEN RETURN 'low'; END IF; -- as the user sees it
  RETURN concat('high ', k % 2);
END $$;
CREATE FUNCTION doubled(t text, factor int DEFAULT 2) RETURNS bigint IMMUTABLE STRICT LANGUAGE plpgsql AS 'BEGIN LOOP RETURN factor * t::int; END LOOP; END';
CREATE FUNCTION local_day(at timestamptz) RETURNS date IMMUTABLE LANGUAGE plpgsql AS 'BEGIN LOOP RETURN at::date; END LOOP; END';
