-- Rows for RTABench's tables, in DuckDB's SQL: at scale 1, three million events of 2024, in the order in which they happened.
CREATE TEMP MACRO draw(i, salt, n) AS (hash(hash(i), salt) % n)::BIGINT;
CREATE TEMP MACRO one_of(i, salt, items) AS items[1 + draw(i, salt, len(items))];
CREATE TEMP MACRO person(i) AS
  one_of(i, 1, ['Aaron', 'Anna', 'Björn', 'Cameron', 'Chloé', 'Dmitri', 'Elif', 'Farid', 'Greta', 'Hiro', 'Inès', 'Jonas', 'Kofi', 'Lena', 'Mateo', 'Nora'])
  || ' ' || one_of(i, 2, ['Müller', 'Smith', 'García', 'Novak', 'Rossi', 'Dubois', 'Jensen', 'Kaya', 'Silva', 'de Vries', 'Öberg', 'Tanaka']);
SET VARIABLE orders = (176500 * getvariable('scale'))::BIGINT;

INSERT INTO customers SELECT i, person(i), DATE '1945-01-01' + draw(i, 3, 22000)::INT, 'customer' || i || '@example.com',
  draw(i, 4, 200) || ' Station Road', 'City ' || draw(i, 5, 300), (10000 + draw(i, 6, 89999))::VARCHAR, 'State ' || draw(i, 7, 12),
  one_of(i, 8, ['Germany', 'Switzerland', 'France', 'Austria', 'Italy', 'Spain', 'Poland', 'United Kingdom'])
FROM range(1, 1103) AS r(i);

INSERT INTO products SELECT i, one_of(i, 1, ['Compact', 'Classic', 'Wireless', 'Sturdy']) || ' item ' || i, 'Made to last. ' || md5(i::VARCHAR),
  one_of(i, 2, ['Electronics', 'Books', 'Garden', 'Toys', 'Clothing', 'Sports', 'Kitchen', 'Office']), (100 + draw(i, 3, 49900)) * 0.01, draw(i, 4, 500)
FROM range(1, 9256) AS r(i);

INSERT INTO orders SELECT i, 1 + draw(i, 1, 1102), TIMESTAMPTZ '2024-01-01 00:00+00' + to_seconds(i * 366 * 86400 // getvariable('orders'))
FROM range(1, 1 + getvariable('orders')) AS r(i);

INSERT INTO order_items SELECT order_id, 1 + (draw(order_id, 2, 9255) + 131 * n) % 9255, 1 + draw(order_id, 10 + n, 9)
FROM (SELECT order_id, unnest(range(1 + draw(order_id, 3, 9))) AS n FROM orders) ORDER BY 1, 2;

INSERT INTO order_events
SELECT order_id, n, created_at + to_seconds(n * 14400 + draw(i, 1, 14400)),
  CASE WHEN n = 0 THEN 'Created' WHEN n = 1 THEN 'Shipped' WHEN n < last THEN ['Arrived', 'Departed'][1 + n % 2]
    WHEN draw(i, 2, 30) = 0 THEN 'Returned' ELSE 'Delivered' END,
  draw(i, 3, 1000) / 100, person(draw(i, 4, 150)), CASE draw(i, 5, 10) WHEN 0 THEN person(draw(i, 6, 150)) WHEN 1 THEN '' END,
  format('{{"scan": "{}", "status": {}, "weight": {}, "terminal": "{}"}}', md5(i::VARCHAR)[:12],
    one_of(i, 7, ['["OnTime"]', '["OnTime"]', '["OnTime", "Priority"]', '["Delayed"]', '["Delayed", "Priority"]', '["Fragile", "OnTime"]']), draw(i, 8, 30000),
    one_of(i, 9, ['Berlin', 'Hamburg', 'Munich', 'London', 'Paris', 'Zürich', 'Madrid', 'Vienna', 'Warsaw', 'Milan']))
FROM (SELECT *, 100 * order_id + n AS i FROM (
  SELECT order_id, created_at, last, unnest(range(last + 1)) AS n FROM (SELECT *, 10 + draw(order_id, 4, 13) AS last FROM orders)))
ORDER BY 3;
