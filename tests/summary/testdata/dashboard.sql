-- Both engines run this text. Each <symbol> is a filter value, drawn afresh for each execution.

-- name: headline
SELECT count(*), sum(amount), avg(amount) FROM orders WHERE day >= date '2023-01-01' + <day>;
-- name: daily
SELECT day, sum(amount), count(*) FROM orders WHERE channel = '<channel>' AND day >= date '2024-09-01' + <n> GROUP BY 1 ORDER BY 1;
-- name: monthly
SELECT date_trunc('month', placed), sum(amount), sum(quantity) FROM orders WHERE status <> '<status>' GROUP BY 1 ORDER BY 1;
-- name: regions
SELECT region, sum(amount), avg(quantity) FROM orders JOIN stores ON stores.id = store WHERE channel <> '<channel>' GROUP BY 1 ORDER BY 1;
-- name: top_stores
SELECT store, sum(amount * (1 - discount)) AS net FROM orders WHERE category < 5 + <n> % 15 GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10;
-- name: categories
SELECT category, count(*), avg(amount) FROM orders WHERE placed >= CAST(date '2023-01-01' + <day> AS timestamp) GROUP BY 1 ORDER BY 1;
-- name: funnel
SELECT status, channel, count(*) FROM orders WHERE store BETWEEN <n> AND <n> + 100 GROUP BY 1, 2 ORDER BY 1, 2;
-- name: returns
SELECT category, count(*) FILTER (WHERE status = 'returned'), count(*) FROM orders WHERE channel = '<channel>' GROUP BY 1 ORDER BY 1;
-- name: one_store
SELECT category, sum(quantity), avg(discount) FROM orders WHERE store = <n> GROUP BY 1 ORDER BY 1;
-- name: weekdays
SELECT extract(dow FROM day), channel, avg(amount) FROM orders WHERE day < date '2024-01-01' + <day> GROUP BY 1, 2 ORDER BY 1, 2;
