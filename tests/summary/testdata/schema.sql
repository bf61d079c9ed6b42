CREATE TYPE channel AS ENUM ('web', 'shop', 'phone');
CREATE TABLE shops (id int PRIMARY KEY, region text, cost numeric(6, 2));
INSERT INTO shops VALUES (0, 'north', 1.50), (1, 'north', 2), (2, 'South', NULL), (3, NULL, 4), (9, 'idle', 1);
CREATE TABLE sales (
  id int PRIMARY KEY, shop int, channel channel, code char(4), rate numeric, sold timestamptz, due timestamp,
  qty int, big bigint, price numeric(10, 2), amount numeric, weight float8, note text);
INSERT INTO sales SELECT i, nullif(i % 6, 5), (enum_range(NULL::channel))[i % 4], (ARRAY['a', 'B ', 'c'])[i % 4], (ARRAY[0.5, 1.25, 2])[i % 4],
  timestamptz '2024-02-20 00:00+00' + i * interval '97 min', timestamp '2023-12-25' + i * interval '211 min',
  CASE WHEN i % 6 <> 4 THEN i % 11 - 3 END, 9000000000000000000 - i, i / 7.0, CASE WHEN i % 6 <> 4 THEN round(i / 3.0, i % 6) END, i / 4.0, nullif(i % 3, 0)::text
FROM generate_series(1, 600) i;
CREATE VIEW web_sales AS SELECT s.shop, region, qty * price AS total, qty FROM sales s JOIN shops ON shops.id = s.shop WHERE channel = 'web';
CREATE TABLE lines (sale int, n int, item varchar(5), cost numeric(8, 2), PRIMARY KEY (sale, n));
INSERT INTO lines SELECT i / 2, i % 2, 'i' || i % 3, i / 9.0 FROM generate_series(1, 1100) i;
