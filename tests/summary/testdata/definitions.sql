-- name: by_shop
SELECT shop, channel, code, count(*), count(note), sum(qty), sum(big), avg(price), sum(amount), sum(qty * price),
  sum(price) FILTER (WHERE qty > 2), count(*) FILTER (WHERE note IN ('1', '7')), sum(CASE WHEN weight > 50 THEN amount ELSE 0 END)
FROM sales GROUP BY shop, channel, code;

-- name: by_day
SELECT date_trunc('day', sold), channel, sum(price) FROM sales GROUP BY 1, 2;

-- name: by_due
SELECT due::date, rate, sum(qty) FROM sales GROUP BY 1, 2;

-- name: returns
SELECT lower(note), sum(price) FROM sales WHERE qty < 0 AND shop IS DISTINCT FROM 1 GROUP BY 1;

-- name: total
SELECT count(weight) FROM sales;

-- name: ranges
SELECT channel, min(qty), max(qty), min(amount), max(sold), max(-weight * (shop - 1)), max(big) FILTER (WHERE qty > 2) FROM sales GROUP BY 1;

-- name: buyers
SELECT rate, count(DISTINCT qty) FROM sales GROUP BY 1;

-- name: sold_lines
SELECT item, shop, date_trunc('day', sold), sum(cost * qty), max(cost) FROM lines JOIN sales ON sales.id = sale GROUP BY 1, 2, 3;
