-- Both engines run this text. The orders end with 2024, so that stands in for now().

-- name: extremes
SELECT store, min(amount), max(amount), max(placed) FROM orders WHERE channel = '<channel>' GROUP BY 1 ORDER BY 1;
-- name: stores_that_sold
SELECT date_trunc('month', placed), count(DISTINCT store) FROM orders WHERE status <> '<status>' GROUP BY 1 ORDER BY 1;
-- name: rolling_window
SELECT category, count(*), sum(amount) FROM orders
WHERE placed > timestamp '2024-12-30 09:30' - interval '<n> minutes' - interval '365 days' GROUP BY 1 ORDER BY 1;
-- name: large_join
SELECT carrier, channel, sum(fee), sum(amount) FROM orders JOIN parcels ON order_id = orders.id WHERE category <> <n> % 20 GROUP BY 1, 2 ORDER BY 1, 2;
