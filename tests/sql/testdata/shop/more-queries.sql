-- A second batch of reports on the shop, in other styles than queries.sql.

-- name: monthly_cohort_retention
WITH firsts AS (SELECT customer_id, date_trunc('month', min(placed_at)) AS cohort FROM orders WHERE customer_id IS NOT NULL GROUP BY 1)
SELECT cohort::date, (date_part('year', age(date_trunc('month', o.placed_at), cohort)) * 12 + date_part('month', age(date_trunc('month', o.placed_at), cohort)))::int AS months_on,
       count(DISTINCT customer_id)
FROM orders o JOIN firsts USING (customer_id) GROUP BY 1, 2 ORDER BY 1, 2;

-- name: rfm_scores
SELECT r, f, count(*), round(avg(spend), 2) FROM (
    SELECT ntile(4) OVER (ORDER BY max(placed_at), customer_id) r, ntile(4) OVER (ORDER BY count(*), customer_id) f, sum(total) spend
    FROM orders WHERE customer_id IS NOT NULL GROUP BY customer_id) s
GROUP BY CUBE (r, f) ORDER BY r, f;

-- name: month_over_month
SELECT month, revenue, round((revenue / lag(revenue) OVER (ORDER BY month) - 1) * 100, 1) || '%' AS growth, revenue - lag(revenue, 12, 0) OVER (ORDER BY month) AS versus_last_year
FROM (SELECT date_trunc('month', placed_at)::date AS month, sum(total) AS revenue FROM orders GROUP BY 1) m ORDER BY month;

-- name: sessions_from_gaps
SELECT device, count(*) FILTER (WHERE gap IS NULL OR gap > interval '30 minutes') AS sessions, avg(gap) AS mean_gap, max(gap)
FROM (SELECT device, occurred_at - lag(occurred_at) OVER (PARTITION BY customer_id ORDER BY occurred_at, id) AS gap FROM analytics.events WHERE customer_id IS NOT NULL) g
GROUP BY device ORDER BY device;

-- name: delivery_time_percentiles
SELECT ship_country, percentile_cont(0.5) WITHIN GROUP (ORDER BY delivered_at - placed_at) AS median,
       percentile_disc(0.9) WITHIN GROUP (ORDER BY extract(epoch FROM delivered_at - shipped_at) / 3600) AS p90_hours,
       count(*) FILTER (WHERE delivered_at > placed_at + promised_within) AS late
FROM orders WHERE delivered_at IS NOT NULL GROUP BY 1 ORDER BY 1;

-- name: age_bands
SELECT (extract(year FROM age(date '2026-07-01', birth_date)) / 10)::int * 10 AS band, tier, count(*), bool_or(marketing_opt_in), every(deleted_at IS NULL)
FROM customers WHERE birth_date IS NOT NULL GROUP BY 1, 2 ORDER BY 1, 2;

-- name: email_domains
SELECT lower(split_part(email, '@', 2)) AS domain, count(*), count(phone), min(created_at)::date FROM customers GROUP BY 1 HAVING count(*) > 1 ORDER BY 2 DESC, 1 LIMIT 20;

-- name: distance_from_berlin
SELECT country, count(*) FILTER (WHERE 6371 * acos(least(1, sin(radians(latitude)) * sin(radians(52.52)) + cos(radians(latitude)) * cos(radians(52.52)) * cos(radians(longitude - 13.4)))) < 800) AS near
FROM customers GROUP BY country ORDER BY country;

-- name: referral_depth
WITH RECURSIVE chain AS (SELECT id, 0 AS depth, ARRAY[id] AS path FROM customers WHERE referred_by IS NULL
    UNION ALL SELECT c.id, depth + 1, path || c.id FROM customers c JOIN chain ON c.referred_by = chain.id WHERE c.id <> ALL (path))
SELECT depth, count(*) FROM chain GROUP BY depth ORDER BY depth;

-- name: above_category_average
SELECT p.sku, p.price FROM products p WHERE p.price > 2 * (SELECT avg(q.price) FROM products q WHERE q.category_id = p.category_id) ORDER BY p.price DESC, p.id LIMIT 30;

-- name: never_refunded_big_spenders
SELECT c.id, c.last_name, (SELECT sum(total) FROM orders o WHERE o.customer_id = c.id) AS spend
FROM customers c WHERE c.tier >= 'gold' AND NOT EXISTS (SELECT 1 FROM orders o JOIN payments p ON p.order_id = o.id WHERE o.customer_id = c.id AND p.kind = 'refund')
ORDER BY spend DESC NULLS LAST, c.id LIMIT 25;

-- name: latest_order_by_row_in
SELECT status, count(*) FROM orders WHERE (customer_id, placed_at) IN (SELECT customer_id, max(placed_at) FROM orders GROUP BY 1) GROUP BY 1 ORDER BY 1;

-- name: pivot_by_quarter
SELECT brand, sum(CASE extract(quarter FROM business_day) WHEN 1 THEN revenue ELSE 0 END) q1, sum(CASE extract(quarter FROM business_day) WHEN 2 THEN revenue ELSE 0 END) q2,
       round(100 * sum(margin) / nullif(sum(revenue), 0), 1) AS margin_pct, sum(revenue) / sum(sum(revenue)) OVER () AS share
FROM analytics.sales_lines GROUP BY brand ORDER BY share DESC, brand;

-- name: unpivot_amounts
SELECT part.name, sum(part.amount) FROM orders o, LATERAL (VALUES ('tax', o.tax), ('shipping', o.shipping_fee), ('discount', -o.discount)) AS part (name, amount) GROUP BY 1 ORDER BY 1;

-- name: json_dashboard
SELECT jsonb_agg(jsonb_build_object('channel', channel, 'orders', n, 'value', value) ORDER BY channel) FROM (SELECT channel, count(*) n, sum(total) AS value FROM orders GROUP BY 1) s;

-- name: rows_as_json
SELECT json_agg(s ORDER BY s.method) FROM (SELECT method, count(*) AS payments, sum(amount) AS amount FROM payments GROUP BY 1) s;

-- name: row_to_json_export
SELECT row_to_json(s) FROM (SELECT currency, max(total) AS largest, min(placed_at) AS since FROM orders GROUP BY 1 ORDER BY 1) s;

-- name: distinct_pairs
SELECT channel, count(DISTINCT (customer_id, placed_at::date)) AS buyer_days FROM orders GROUP BY 1 ORDER BY 1;

-- name: metadata_keys
SELECT key, count(*) FROM orders, jsonb_object_keys(metadata) AS key GROUP BY key ORDER BY key;

-- name: tag_counts_in_targets
SELECT unnest(tags) AS tag, count(*) FROM products GROUP BY 1 ORDER BY 2 DESC, 1;

-- name: jsonb_subscript
SELECT metadata['carrier'] AS carrier, count(*) FROM orders GROUP BY 1 ORDER BY 1;

-- name: subnets
SELECT network(set_masklen(ip, 8)) AS net, family(ip), count(*) FROM analytics.events WHERE ip IS NOT NULL GROUP BY 1, 2 ORDER BY 3 DESC, 1 LIMIT 10;

-- name: range_containment
SELECT channel, count(*) FROM orders WHERE tstzrange('2025-03-01', '2025-06-01') @> placed_at AND numrange(50, 200) @> total GROUP BY 1 ORDER BY 1;

-- name: review_search
SELECT rating, count(*) FROM "ProductReview" WHERE to_tsvector('english', coalesce(title, '')) @@ plainto_tsquery('english', 'great') OR body ~* '\mquality\M' GROUP BY 1 ORDER BY 1;

-- name: rating_regression
SELECT round(corr(rating, "helpfulVotes")::numeric, 6), round(regr_slope(sentiment, rating)::numeric, 6), round(variance(rating), 4), count(*) FROM "ProductReview";

-- name: cost_per_click
SELECT source, to_char(day, 'IYYY-"W"IW') AS week, sum(cost) / nullif(sum(clicks), 0) AS cpc, sum(clicks)::float / nullif(sum(impressions), 0) AS ctr
FROM (SELECT DISTINCT day, source, campaign, impressions, clicks, cost FROM analytics.ad_spend) s GROUP BY 1, 2 ORDER BY 1, 2;

-- name: streaks_of_days
SELECT customer_id, min(day), count(*) AS days FROM (
    SELECT customer_id, day, day - (row_number() OVER (PARTITION BY customer_id ORDER BY day))::int AS island
    FROM (SELECT DISTINCT customer_id, placed_at::date AS day FROM orders WHERE customer_id IS NOT NULL) d) i
GROUP BY customer_id, island ORDER BY days DESC, 1, 2 LIMIT 10;

-- name: last_thirty_days
SELECT date_trunc('day', placed_at), count(*) FROM orders WHERE placed_at >= (SELECT max(placed_at) FROM orders) - interval '30 days' AND placed_at <= now() GROUP BY 1 ORDER BY 1;

-- name: money_format
SELECT currency, sum(total)::money, to_char(avg(total), 'L999G999D99'), power(sum(total) / 1000, 0.5)::numeric(10, 3), exp(avg(ln(nullif(total, 0))))::int FROM orders GROUP BY 1 ORDER BY 1;

-- name: top_two_products_per_brand
SELECT b.brand, t.name, t.units FROM (SELECT DISTINCT brand FROM products WHERE brand IS NOT NULL) b
CROSS JOIN LATERAL (SELECT p.name, sum(i.quantity) AS units FROM products p JOIN order_items i ON i.product_id = p.id WHERE p.brand = b.brand GROUP BY p.id ORDER BY units DESC, p.name, p.id LIMIT 2) t
ORDER BY 1, 3 DESC, 2;

-- name: first_by_array_agg
SELECT first_channel, count(*) FROM (SELECT (array_agg(channel ORDER BY placed_at, id))[1] AS first_channel FROM orders GROUP BY customer_id) s GROUP BY 1 ORDER BY 1;

-- name: amounts_seen_on_both_sides
SELECT count(*) FROM (SELECT round(fee, 2) FROM payments INTERSECT SELECT discount FROM orders) s;

-- name: rates_never_used
SELECT count(*) FROM (SELECT discount_rate FROM order_items EXCEPT SELECT fx_rate FROM orders) s;

-- name: ilike_any
SELECT count(*), array_to_string(array_agg(DISTINCT brand ORDER BY brand), '; ') FROM products WHERE name ILIKE ANY (ARRAY['%pro%', '%mini%']) OR tags @> '{eco}';

-- name: domain_cast
SELECT count(*) FROM customers WHERE email <> 'nobody@example.com'::email_address;

-- name: function_style_casts
SELECT date(created_at) AS day, text(count(*)), float8(count(phone)) FROM customers WHERE created_at >= '2026-06-01' GROUP BY 1 ORDER BY 1;

-- name: today_literal
SELECT count(*) FROM orders WHERE placed_at < 'today'::date AND placed_at > 'now'::timestamptz - interval '10 years';

-- name: busiest_hours
SELECT to_char(occurred_at, 'Dy HH24') AS slot, count(*), rank() OVER (ORDER BY count(*) DESC) FROM analytics.events GROUP BY 1 ORDER BY count(*) DESC, 1 FETCH FIRST 5 ROWS WITH TIES;

-- name: partition_sizes
SELECT tableoid::regclass::text AS part, count(*) FROM analytics.events GROUP BY 1 ORDER BY 1;

-- name: lifetime_value_quartiles
SELECT tier, percentile_cont(ARRAY[0.25, 0.5, 0.75]) WITHIN GROUP (ORDER BY lifetime_value), round(avg(average_order), 2), max(last_order_at - first_order_at)
FROM analytics.customer_summary GROUP BY tier ORDER BY tier DESC;
