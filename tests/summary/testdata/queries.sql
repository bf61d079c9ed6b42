-- Each name is the summary that the query must use, or none.

-- name: by_shop
SELECT shop, channel, code, count(*), count(qty), count(note), sum(qty), avg(qty), sum(big), avg(big), sum(price), avg(price), sum(amount), avg(amount)
FROM sales GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;
-- name: by_shop
SELECT shop, sum(amount), avg(amount), sum(qty), sum(qty * price) / count(*) FROM sales GROUP BY 1 HAVING count(*) > 1 ORDER BY 1 LIMIT 6;
-- name: by_shop
SELECT count(*), count(qty), sum(qty), avg(price), sum(amount), min(shop) FROM sales WHERE shop = 77;
-- name: by_shop
SELECT shop % 2, sum(price) * 2, min(channel), max(code), count(DISTINCT channel), count(shop), count(1) FROM sales
WHERE channel > 'web' OR code IN ('a', 'B') GROUP BY 1 ORDER BY 1;
-- name: by_shop
SELECT region, count(*), count(cost), sum(amount), avg(qty), max(cost) FROM sales JOIN shops ON shops.id = shop GROUP BY 1 ORDER BY 1;
-- name: by_shop
SELECT region, count(*), sum(price) FROM shops RIGHT JOIN sales ON shops.id >= shop AND cost > 1 GROUP BY 1 ORDER BY 1;
-- name: by_shop
SELECT shops.id, region, count(*), sum(price) FROM shops, sales WHERE shops.id = shop GROUP BY shops.id ORDER BY 1;
-- name: by_shop
SELECT shop, channel, grouping(shop, channel), count(*), sum(amount) FROM sales GROUP BY CUBE (1, 2) ORDER BY 3, 1, 2;
-- name: by_shop
SELECT region, sum(total), avg(qty) FROM web_sales GROUP BY 1 ORDER BY 1;
-- name: by_shop
SELECT code, sum(price) FILTER (WHERE qty > 2), count(*) FILTER (WHERE note IN ('1', '7')), avg(amount) FILTER (WHERE shop < 2),
  sum(CASE WHEN weight > 50 THEN amount ELSE 0 END) FROM sales GROUP BY 1 ORDER BY 1;
-- name: by_shop
SELECT id, (SELECT sum(amount) FROM sales WHERE shop = shops.id), (SELECT count(*) FROM sales WHERE shop = shops.id) FROM shops ORDER BY 1;
-- name: by_shop
WITH w AS (SELECT shop, sum(price) AS s FROM sales WHERE shop IN (SELECT id FROM shops WHERE region = 'north') GROUP BY 1)
SELECT shop, s, rank() OVER (ORDER BY s DESC), sum(s) OVER () FROM w ORDER BY 1;
-- name: by_shop
SELECT DISTINCT code, shop FROM sales ORDER BY 1, 2;
-- name: by_shop
SELECT k, sum(q) FROM (SELECT shop + 1 AS k, qty AS q, * FROM sales WHERE code <> 'c' ORDER BY id) s WHERE k > 1 GROUP BY 1 ORDER BY 1;

-- name: by_day
SELECT date_trunc('day', sold), sum(price) FROM sales GROUP BY 1 ORDER BY 1;
-- name: by_day
SELECT date_trunc('month', sold), extract(dow FROM sold), sold::date, avg(price) FROM sales GROUP BY 1, 2, 3 ORDER BY 3;
-- name: by_day
SELECT channel, sum(price) FROM sales WHERE sold >= '2024-03-01' AND date '2024-03-20' > sold GROUP BY 1 ORDER BY 1;
-- name: by_due
SELECT date_trunc('quarter', due), date_part('year', due), rate, sum(qty) FROM sales WHERE due < '2024-02-01' GROUP BY 1, 2, 3 ORDER BY 1, 3;
-- name: returns
SELECT lower(note), sum(price) FROM sales WHERE shop IS DISTINCT FROM 1 AND lower(note) <> '2' AND qty < 0 GROUP BY 1 ORDER BY 1;
-- name: total
SELECT count(*), count(weight) FROM sales;

-- Bounds within a day.
-- name: by_day
SELECT channel, sum(price) FROM sales WHERE sold >= '2024-03-01 12:00' GROUP BY 1 ORDER BY 1;
-- name: by_day
SELECT channel, sum(price) FROM sales WHERE sold <= '2024-03-01' GROUP BY 1 ORDER BY 1;
-- name: by_day
SELECT date_trunc('day', sold), count(*) FROM sales WHERE sold BETWEEN '2024-03-01 05:00' AND timestamp '2024-03-01 17:00' GROUP BY 1;
-- name: by_day
SELECT count(*) FILTER (WHERE '2024-03-05 09:30+00' < sold), avg(price) FILTER (WHERE sold < '2024-02-25 23:00' OR sold >= date '2024-03-20')
FROM sales WHERE sold > now() - interval '100 years';
-- name: by_due
SELECT rate, sum(qty) FROM sales WHERE due > timestamptz '2024-01-10 03:00+00' AND due <= 'infinity' GROUP BY 1 ORDER BY 1;

-- name: ranges
SELECT channel, min(qty), max(qty), min(amount) + 1, max(sold), max(big) FILTER (WHERE qty > 2) FROM sales GROUP BY 1 ORDER BY 1;
-- name: ranges
SELECT max(sold) FILTER (WHERE channel = 'web'), max(-weight * (shop - 1)), count(*) FROM sales;
-- name: buyers
SELECT rate, count(DISTINCT qty), count(*) FROM sales GROUP BY 1 ORDER BY 1;
-- name: buyers
SELECT count(DISTINCT qty), sum(DISTINCT qty) FROM sales WHERE rate < 2;
-- name: buyers
SELECT count(DISTINCT qty) FILTER (WHERE rate < 2) FROM sales;

-- name: sold_lines
SELECT item, sum(cost * qty), count(*) FROM sales, lines WHERE sale = id AND sold > '2024-02-27 11:00' GROUP BY 1 ORDER BY 1;
-- name: sold_lines
SELECT region, avg(l.cost * qty) FROM shops JOIN sales s ON shops.id = shop JOIN lines l ON s.id = sale AND item <> 'i0' GROUP BY 1 ORDER BY 1;

-- name: none
SELECT item, sum(cost * qty) FROM lines JOIN sales ON id = n GROUP BY 1 ORDER BY 1;
-- name: none
SELECT item, count(*), sum(cost * qty) FROM lines LEFT JOIN sales ON id = sale GROUP BY 1 ORDER BY 1;
-- name: none
SELECT item, sum(cost) FROM lines GROUP BY 1 ORDER BY 1;
-- name: none
SELECT shop, min(price) FROM sales GROUP BY 1 ORDER BY 1;
-- name: none
SELECT shop, sum(qty) FROM sales WHERE price > 5 GROUP BY 1 ORDER BY 1;
-- name: none
SELECT shop, sum(DISTINCT qty), sum(weight) FROM sales GROUP BY 1 ORDER BY 1;
-- name: none
SELECT region, count(*), sum(qty) FROM shops LEFT JOIN sales ON shops.id = shop GROUP BY 1 ORDER BY 1;
-- name: none
SELECT lower(note), sum(price) FROM sales WHERE qty < 0 GROUP BY 1 ORDER BY 1;
-- name: none
SELECT shop, sum(qty) FROM (SELECT * FROM sales ORDER BY id LIMIT 50) s GROUP BY 1 ORDER BY 1;
-- name: none
SELECT shop, sum(qty) FROM sales WHERE EXISTS (SELECT FROM shops WHERE shops.id = qty) GROUP BY 1 ORDER BY 1;
-- name: none
SELECT sum(shop), string_agg(code, ',' ORDER BY code) FROM sales;
-- name: none
SELECT date_trunc('hour', sold), sum(price) FROM sales GROUP BY 1 ORDER BY 1;
