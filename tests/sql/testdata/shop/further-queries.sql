-- A third batch of reports on the shop.

-- name: yearly_brand_ranking
SELECT year, brand, revenue, place, lag(place) OVER (PARTITION BY brand ORDER BY year) - place AS climbed
FROM (SELECT extract(year FROM business_day)::int AS year, brand, sum(revenue) AS revenue,
             dense_rank() OVER (PARTITION BY extract(year FROM business_day)::int ORDER BY sum(revenue) DESC) AS place
      FROM analytics.sales_lines WHERE brand IS NOT NULL GROUP BY 1, 2) r
ORDER BY year, place, brand;

-- name: coupon_effectiveness
SELECT upper(btrim(coupon_code)) AS code, count(*), sum(discount), round(avg(discount / nullif(subtotal, 0)) * 100, 2) AS mean_pct,
       count(DISTINCT customer_id)::numeric / count(*) AS spread
FROM orders WHERE coupon_code <> '' GROUP BY 1 ORDER BY 2 DESC, 1;

-- name: late_deliveries_by_carrier
SELECT metadata ->> 'carrier' AS carrier, to_char(placed_at, 'YYYY-"Q"Q') AS quarter, count(*) FILTER (WHERE delivered_at - placed_at > promised_within) AS late,
       date_trunc('minute', avg(delivered_at - shipped_at)) AS transit, max(delivered_at - placed_at - promised_within) AS worst
FROM orders WHERE delivered_at IS NOT NULL GROUP BY 1, 2 ORDER BY 1, 2;

-- name: hours_to_ship_histogram
SELECT least(ceil(extract(epoch FROM shipped_at - placed_at) / 3600 / 12) * 12, 120) AS within_hours, count(*), repeat('#', (count(*) / 5000)::int) AS bar
FROM orders WHERE shipped_at IS NOT NULL GROUP BY 1 ORDER BY 1;

-- name: weekly_active_customers
SELECT date_trunc('week', occurred_at)::date AS week, count(DISTINCT customer_id) AS wau, round(count(*)::numeric / count(DISTINCT visit_id), 2) AS depth
FROM analytics.events WHERE occurred_at >= '2025-01-01' GROUP BY 1 ORDER BY 1;

-- name: bounce_rate_by_referrer
SELECT host, count(*) AS visits, round(avg((events = 1)::int) * 100, 1) AS bounce_pct
FROM (SELECT visit_id, count(*) AS events, min(substring(referrer FROM '://([^/]+)')) AS host FROM analytics.events GROUP BY 1) v
GROUP BY 1 ORDER BY 2 DESC, 1;

-- name: visit_duration_quartiles
SELECT device, percentile_cont(ARRAY[0.25, 0.5, 0.75]) WITHIN GROUP (ORDER BY extract(epoch FROM finish - start)) AS seconds
FROM (SELECT visit_id, device, min(occurred_at) AS start, max(occurred_at) AS finish FROM analytics.events GROUP BY 1, 2) v
GROUP BY 1 ORDER BY 1;

-- name: viewed_to_bought_ratio
SELECT p.id, p.name, v.views, coalesce(s.units, 0) AS units, round(coalesce(s.units, 0)::numeric / v.views, 3) AS ratio
FROM products p JOIN (SELECT product_id, count(*) AS views FROM analytics.events WHERE event_type = 'product_view' GROUP BY 1) v ON v.product_id = p.id
LEFT JOIN (SELECT product_id, sum(quantity) AS units FROM order_items GROUP BY 1) s ON s.product_id = p.id
ORDER BY ratio, p.id LIMIT 25;

-- name: days_of_stock_left
SELECT p.sku, p.stock, sum(i.quantity) / 90.0 AS per_day, floor(p.stock / (sum(i.quantity) / 90.0))::int AS days_left
FROM products p JOIN order_items i ON i.product_id = p.id JOIN orders o ON o.id = i.order_id
WHERE o.placed_at >= date '2026-07-01' - 90 AND p.is_active GROUP BY p.id ORDER BY days_left, p.sku LIMIT 50;

-- name: gateway_error_codes
SELECT method, coalesce(response ->> 'code', response #>> '{error,code}', 'none') AS code, count(*), sum(amount) FILTER (WHERE NOT succeeded) AS lost
FROM payments GROUP BY 1, 2 ORDER BY 1, 3 DESC, 2;

-- name: effective_fee_rate
SELECT method, date_trunc('year', processed_at)::date AS year, sum(fee) / sum(amount) AS blended, avg(fee / amount) AS simple, max(fee / amount)::numeric(8, 5) AS worst
FROM payments WHERE succeeded AND amount > 0 GROUP BY 1, 2 ORDER BY 1, 2;

-- name: payment_retries
SELECT attempts, count(*) AS orders, sum(count(*)) OVER (ORDER BY attempts DESC) AS at_least
FROM (SELECT count(*) AS attempts FROM payments WHERE kind = 'charge' GROUP BY order_id) a GROUP BY 1 ORDER BY 1;

-- name: days_until_refund
SELECT r.processed_at::date - c.processed_at::date AS days, count(*), -sum(r.amount) AS refunded
FROM payments c JOIN payments r ON r.order_id = c.order_id AND r.kind = 'refund' WHERE c.kind = 'charge' AND c.succeeded GROUP BY 1 ORDER BY 1;

-- name: churned_customers
SELECT c.tier, count(*) AS customers, count(*) FILTER (WHERE l.last_at < timestamptz '2026-07-01 00:00+00' - make_interval(months => 6)) AS churned,
       justify_days(date_trunc('day', avg(l.last_at - c.created_at))) AS tenure
FROM customers c JOIN (SELECT customer_id, max(placed_at) AS last_at FROM orders GROUP BY 1) l ON l.customer_id = c.id GROUP BY 1 ORDER BY 1;

-- name: birthday_campaign
SELECT to_char(c.birth_date, 'MM Mon') AS month, count(DISTINCT c.id) AS customers,
       sum(o.total) FILTER (WHERE extract(month FROM o.placed_at) = extract(month FROM c.birth_date)) AS in_birthday_month
FROM customers c JOIN orders o ON o.customer_id = c.id WHERE c.marketing_opt_in IS NOT FALSE GROUP BY 1 ORDER BY 1;

-- name: best_referrers
SELECT r.id, concat(r.first_name, ' ', left(r.last_name, 1), '.') AS name, count(DISTINCT c.id) AS friends, sum(o.total) AS brought_in
FROM customers r JOIN customers c ON c.referred_by = r.id JOIN orders o ON o.customer_id = c.id GROUP BY r.id ORDER BY brought_in DESC, r.id LIMIT 20;

-- name: map_tiles
SELECT round(latitude::numeric, 0) AS lat, round(longitude::numeric, 0) AS lon, count(*), sum(o.total)
FROM customers c JOIN orders o ON o.customer_id = c.id WHERE latitude IS NOT NULL GROUP BY 1, 2 HAVING count(*) > 10 ORDER BY 1, 2;

-- name: phone_formats
SELECT regexp_replace(phone, '\d', '9', 'g') AS pattern, count(*), count(*) FILTER (WHERE phone SIMILAR TO '\+[0-9 ]+') AS international
FROM customers GROUP BY 1 ORDER BY 2 DESC, 1;

-- name: cross_border_matrix
SELECT c.country AS home, jsonb_object_agg(ship_country, n ORDER BY ship_country) AS shipped_to
FROM (SELECT c.country, o.ship_country, count(*) AS n FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY 1, 2) c GROUP BY 1 ORDER BY 1;

-- name: basket_size_distribution
SELECT CASE WHEN units >= 10 THEN '10+' ELSE lpad(units::text, 2, '0') END AS size, count(*), round(avg(value), 2), round(100.0 * count(*) / sum(count(*)) OVER (), 2) AS pct
FROM (SELECT sum(quantity) AS units, sum(line_total) AS value FROM order_items GROUP BY order_id) b GROUP BY 1 ORDER BY 1;

-- name: price_changes
SELECT direction, count(*) FROM (
    SELECT sign(unit_price - lag(unit_price) OVER (PARTITION BY product_id ORDER BY order_id, line_no)) AS direction FROM order_items) s
GROUP BY 1 ORDER BY 1;

-- name: discount_depth
SELECT discount_rate::numeric(4, 3) AS rate, count(*), sum(quantity * unit_price - line_total) AS given_away, round(avg(quantity), 3) AS mean_quantity
FROM order_items GROUP BY 1 ORDER BY 1 NULLS FIRST;

-- name: categories_in_one_order
SELECT cardinality(cats) AS categories, count(*) FROM (
    SELECT array_agg(DISTINCT p.category_id) AS cats FROM order_items i JOIN products p ON p.id = i.product_id GROUP BY i.order_id) s
GROUP BY 1 ORDER BY 1;

-- name: reviews_without_purchase
SELECT r."isVerified", count(*), count(*) FILTER (WHERE NOT EXISTS (
    SELECT 1 FROM orders o JOIN order_items i ON i.order_id = o.id WHERE o.customer_id = r."customerId" AND i.product_id = r."productId")) AS no_purchase
FROM "ProductReview" r GROUP BY 1 ORDER BY 1;

-- name: bayesian_rating
WITH prior AS (SELECT avg(rating) AS mean FROM "ProductReview")
SELECT "productId", count(*), round((sum(rating) + 20 * mean) / (count(*) + 20), 4) AS score, array_agg(DISTINCT rating ORDER BY rating DESC) AS seen
FROM "ProductReview", prior GROUP BY 1, mean ORDER BY score DESC, 1 LIMIT 20;

-- name: advertising_pace
SELECT source, month, cost, sum(cost) OVER (PARTITION BY source, date_trunc('year', month) ORDER BY month) AS year_to_date,
       round(1000 * cost / nullif(impressions, 0), 2) AS cpm
FROM (SELECT source, date_trunc('month', day)::date AS month, sum(cost) AS cost, sum(impressions) AS impressions FROM analytics.ad_spend GROUP BY 1, 2) m
ORDER BY 1, 2;

-- name: duplicate_imports unsupported_expression
SELECT copies, count(*) FROM (SELECT count(*) AS copies FROM analytics.ad_spend s GROUP BY s) d GROUP BY 1 ORDER BY 1;

-- name: shared_addresses
SELECT client_ip, count(DISTINCT customer_id) AS accounts, sum(total) FROM orders WHERE client_ip IS NOT NULL
GROUP BY 1 HAVING count(DISTINCT customer_id) > 1 ORDER BY accounts DESC, client_ip LIMIT 20;

-- name: gaps_in_order_numbers
SELECT count(*) FILTER (WHERE n - previous > 1) AS gaps, max(n - previous) AS widest FROM (
    SELECT n, lag(n) OVER (ORDER BY n) AS previous FROM (SELECT regexp_replace(number, '\D', '', 'g')::bigint AS n FROM orders) o) s;

-- name: same_day_last_year
SELECT d.day, d.revenue, y.revenue AS last_year, round(d.revenue / y.revenue - 1, 3) AS growth
FROM (SELECT placed_at::date AS day, sum(total) AS revenue FROM orders GROUP BY 1) d
JOIN (SELECT placed_at::date AS day, sum(total) AS revenue FROM orders GROUP BY 1) y ON y.day = d.day - interval '52 weeks'
WHERE d.day BETWEEN '2026-03-01' AND '2026-03-31' ORDER BY 1;

-- name: fiscal_year_summary
SELECT 'FY' || to_char(placed_at + interval '9 months', 'YY') AS fiscal_year, currency, sum(total)::bigint AS euros, trunc(sum(total * fx_rate), -3) AS local
FROM orders WHERE status = ANY ('{paid,packed,shipped,delivered}') GROUP BY CUBE (1, 2) ORDER BY 1, 2;

-- name: gini_of_spend
SELECT round(2 * sum(place * spend) / (count(*) * sum(spend)) - (count(*) + 1.0) / count(*), 6) AS gini
FROM (SELECT sum(total) AS spend, row_number() OVER (ORDER BY sum(total), customer_id) AS place FROM orders WHERE customer_id IS NOT NULL GROUP BY customer_id) s;

-- name: next_event_transitions
SELECT event_type, coalesce(next, '(exit)') AS next, count(*), round(count(*) / sum(count(*)) OVER (PARTITION BY event_type), 4) AS probability
FROM (SELECT event_type, lead(event_type) OVER (PARTITION BY visit_id ORDER BY occurred_at, id) AS next FROM analytics.events) t GROUP BY 1, 2 ORDER BY 1, 2;

-- name: apdex_by_section
SELECT split_part(split_part(url, '?', 1), '/', 2) AS section,
       (count(*) FILTER (WHERE duration_ms <= 500) + count(*) FILTER (WHERE duration_ms BETWEEN 501 AND 2000) / 2.0) / count(duration_ms) AS apdex, stddev_pop(duration_ms)::int
FROM analytics.events WHERE duration_ms IS NOT NULL GROUP BY 1 ORDER BY 1;

-- name: experiment_buckets
SELECT abs(hashtext(visit_id::text)) % 4 AS bucket, count(*) FILTER (WHERE event_type = 'purchase') AS purchases, count(*)
FROM analytics.events WHERE occurred_at >= '2026-01-01' GROUP BY 1 ORDER BY 1;

-- name: heavy_parcels
SELECT ship_country, count(*) FILTER (WHERE kg > 20) AS heavy, round(max(kg)::numeric, 1) AS heaviest
FROM (SELECT o.ship_country, sum(p.weight_kg::numeric * i.quantity) AS kg FROM orders o JOIN order_items i ON i.order_id = o.id JOIN products p ON p.id = i.product_id GROUP BY o.id) s
GROUP BY 1 ORDER BY 1;

-- name: sales_by_attribute
SELECT p.attributes ->> 'color' AS color, (p.attributes -> 'size_cm' ->> 'w')::numeric > 20 AS wide, array_to_string(p.tags[1:2], '+') AS tags, sum(i.line_total)
FROM products p JOIN order_items i ON i.product_id = p.id WHERE p.attributes ?| ARRAY['color', 'size_cm'] GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;

-- name: first_and_last_channel
SELECT first_channel, last_channel, count(*) FROM (
    SELECT DISTINCT ON (customer_id) first_value(channel) OVER w AS first_channel, last_value(channel) OVER w AS last_channel
    FROM orders WHERE customer_id IS NOT NULL
    WINDOW w AS (PARTITION BY customer_id ORDER BY placed_at, id RANGE BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) s
GROUP BY 1, 2 ORDER BY 1, 2;

-- name: data_quality_checks
SELECT 'shipped before placed' AS problem, count(*) FROM orders WHERE shipped_at < placed_at
UNION ALL SELECT 'no lines', count(*) FROM orders o WHERE o.id NOT IN (SELECT order_id FROM order_items)
UNION ALL SELECT 'half filled', count(*) FROM orders WHERE num_nulls(shipped_at, delivered_at) = 1
UNION ALL SELECT 'orphan events', count(*) FROM analytics.events e LEFT JOIN customers c ON c.id = e.customer_id WHERE e.customer_id IS NOT NULL AND c.id IS NULL
ORDER BY 1;

-- name: business_days_to_deliver
SELECT days, count(*) FROM (
    SELECT (SELECT count(*) FROM generate_series(placed_at::date + 1, delivered_at::date, '1 day') d WHERE extract(isodow FROM d) < 6) AS days
    FROM orders WHERE delivered_at >= '2026-05-01') s
GROUP BY 1 ORDER BY 1;
