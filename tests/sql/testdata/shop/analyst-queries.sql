-- One construct for each query, as analysts write them: ratios, percentiles, periods, buckets and windows.

-- name: pct_total
SELECT channel, percentile_cont(ARRAY[0.25,0.5,0.75]) WITHIN GROUP (ORDER BY total) FROM orders GROUP BY 1 ORDER BY 1;
-- name: pct_three
SELECT device, percentile_cont(0.5) WITHIN GROUP (ORDER BY duration_ms), percentile_cont(0.95) WITHIN GROUP (ORDER BY duration_ms), percentile_disc(0.99) WITHIN GROUP (ORDER BY duration_ms) FROM analytics.events GROUP BY 1 ORDER BY 1;
-- name: pct_hours
SELECT channel, percentile_cont(0.5) WITHIN GROUP (ORDER BY extract(epoch FROM delivered_at - placed_at) / 3600) FROM orders GROUP BY 1 ORDER BY 1;
-- name: avg_hours
SELECT channel, round(avg(extract(epoch FROM delivered_at - placed_at) / 3600), 1), max(extract(epoch FROM delivered_at - placed_at) / 86400) FROM orders GROUP BY 1 ORDER BY 1;
-- name: avg_interval
SELECT ship_country, avg(delivered_at - placed_at), max(delivered_at - shipped_at) FROM orders GROUP BY 1 ORDER BY 1;
-- name: mode_of
SELECT ship_country, mode() WITHIN GROUP (ORDER BY channel), mode() WITHIN GROUP (ORDER BY status) FROM orders GROUP BY 1 ORDER BY 1;
-- name: distinct_on
SELECT status, count(*) FROM (SELECT DISTINCT ON (customer_id) customer_id, status FROM orders ORDER BY customer_id, placed_at DESC, id) s GROUP BY 1 ORDER BY 1;
-- name: first_agg
SELECT c, count(*) FROM (SELECT (array_agg(channel ORDER BY placed_at DESC, id))[1] c FROM orders GROUP BY customer_id) s GROUP BY 1 ORDER BY 1;
-- name: ratio_filter
SELECT channel, count(*) FROM orders WHERE discount / nullif(subtotal, 0) > 0.1 GROUP BY 1 ORDER BY 1;
-- name: ratio_avg
SELECT channel, round(avg(discount / nullif(subtotal, 0)), 4), round(stddev(tax / nullif(subtotal, 0)), 4) FROM orders GROUP BY 1 ORDER BY 1;
-- name: ratio_bucket
SELECT round(100 * discount / nullif(subtotal, 0)) b, count(*) FROM orders GROUP BY 1 ORDER BY 1;
-- name: ln_float
SELECT floor(ln(duration_ms + 1)) b, count(*) FROM analytics.events WHERE duration_ms >= 0 GROUP BY 1 ORDER BY 1;
-- name: power_float
SELECT method, round(sqrt(avg(power(risk_score, 2)))::numeric, 6) FROM payments GROUP BY 1 ORDER BY 1;
-- name: power_numeric
SELECT channel, sum((total - 100) ^ 2) FROM orders GROUP BY 1 ORDER BY 1;
-- name: count_row
SELECT channel, count(DISTINCT (customer_id, placed_at::date)) FROM orders GROUP BY 1 ORDER BY 1;
-- name: range_overlap
SELECT channel, count(*) FROM orders WHERE delivered_at > placed_at AND tstzrange(placed_at, delivered_at) && tstzrange('2025-06-01', '2025-07-01') GROUP BY 1 ORDER BY 1;
-- name: daterange_contains
SELECT count(*) FROM orders WHERE delivered_at > placed_at AND daterange(placed_at::date, delivered_at::date, '[]') @> date '2025-06-15';
-- name: json_agg_groups
SELECT channel, jsonb_object_agg(status, n) FROM (SELECT channel, status, count(*) n FROM orders GROUP BY 1, 2) s GROUP BY 1 ORDER BY 1;
-- name: running
SELECT max(r), count(*) FROM (SELECT sum(total) OVER (PARTITION BY customer_id ORDER BY placed_at, id) r FROM orders) s;
-- name: moving_avg
SELECT count(*) FROM (SELECT total, avg(total) OVER (PARTITION BY customer_id ORDER BY placed_at, id ROWS 3 PRECEDING) a FROM orders) s WHERE total > 2 * a;
-- name: zscore
SELECT channel, count(*) FROM (SELECT channel, (total - avg(total) OVER w) / stddev(total) OVER w z FROM orders WINDOW w AS (PARTITION BY channel)) s WHERE z > 3 GROUP BY 1 ORDER BY 1;
-- name: share
SELECT count(*) FROM (SELECT line_total / nullif(sum(line_total) OVER (PARTITION BY order_id), 0) s FROM order_items) x WHERE s > 0.8;
-- name: above_avg
SELECT o.channel, count(*) FROM orders o JOIN (SELECT customer_id, avg(total) a FROM orders GROUP BY 1) m USING (customer_id) WHERE o.total > 1.5 * m.a GROUP BY 1 ORDER BY 1;
-- name: gaps
SELECT avg(gap), percentile_disc(0.5) WITHIN GROUP (ORDER BY gap) FROM (SELECT placed_at - lag(placed_at) OVER (PARTITION BY customer_id ORDER BY placed_at) gap FROM orders) s;
-- name: ntile_rfm
SELECT q, count(*), round(avg(m), 2) FROM (SELECT sum(total) m, ntile(5) OVER (ORDER BY sum(total), customer_id) q FROM orders GROUP BY customer_id) s GROUP BY 1 ORDER BY 1;
-- name: string_agg_distinct
SELECT cs, count(*) FROM (SELECT string_agg(DISTINCT channel, ',' ORDER BY channel) cs FROM orders GROUP BY customer_id) s GROUP BY 1 ORDER BY 2 DESC, 1;
-- name: age_band
SELECT extract(year FROM age(o.placed_at, c.birth_date))::int / 10 b, count(*), sum(total) FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY 1 ORDER BY 1;
-- name: dim_json
SELECT c.preferences ->> 'language' l, count(*) FROM analytics.events e JOIN customers c ON c.id = e.customer_id GROUP BY 1 ORDER BY 1;
-- name: dim_lower
SELECT upper(p.brand), initcap(p.attributes ->> 'color'), sum(i.quantity) FROM order_items i JOIN products p ON p.id = i.product_id GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 20;
-- name: dim_concat
SELECT c.first_name || ' ' || c.last_name n, c.id, sum(total) FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY 1, 2 ORDER BY 3 DESC, 2 LIMIT 20;
-- name: per_customer
SELECT c.last_name, c.first_name, c.id, count(*), sum(total) FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY c.id ORDER BY 1, 2, 3;
-- name: to_char_month
SELECT to_char(placed_at, 'YYYY-MM') m, to_char(placed_at, 'Dy') d, count(*) FROM orders GROUP BY 1, 2 ORDER BY 1, 2;
-- name: jsonpath
SELECT count(*) FROM orders WHERE metadata @? '$.carrier ? (@ == "dhl")';
-- name: rank_text
SELECT count(*) FROM (SELECT row_number() OVER (PARTITION BY customer_id ORDER BY channel, number) r FROM orders) s WHERE r = 2;
-- name: cube_it
SELECT channel, status, currency, sum(total), avg(total) FROM orders GROUP BY CUBE (1, 2, 3) ORDER BY 1, 2, 3;
-- name: bit_or
SELECT m, count(*) FROM (SELECT bit_or(1 << extract(dow FROM placed_at)::int) m FROM orders GROUP BY customer_id) s GROUP BY 1 ORDER BY 1;
-- name: make_interval
SELECT count(*) FROM orders o JOIN payments p ON p.order_id = o.id WHERE p.settled_on > o.placed_at + make_interval(days => 2 + (o.id % 3)::int);
-- name: concat_interval
SELECT count(*) FROM orders WHERE delivered_at > placed_at + ((2 + id % 3) || ' days')::interval;
-- name: regexp_match_1
SELECT (regexp_match(url, '^/(\w+)'))[1] s, count(*) FROM analytics.events GROUP BY 1 ORDER BY 1;
-- name: self_pairs
SELECT a.product_id, b.product_id, count(*) FROM order_items a JOIN order_items b ON a.order_id = b.order_id AND a.product_id < b.product_id GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 10;
-- name: fx
SELECT currency, sum(total * fx_rate), sum(round(total / fx_rate, 2)) FROM orders GROUP BY 1 ORDER BY 1;
-- name: initcap_group
SELECT initcap(device), justify_interval(avg(duration_ms * interval '1 ms')) FROM analytics.events GROUP BY 1 ORDER BY 1;
-- name: sessionize
SELECT count(*), sum(n) FROM (SELECT visit_id, sum(s) n FROM (SELECT visit_id, CASE WHEN occurred_at - lag(occurred_at) OVER (PARTITION BY visit_id ORDER BY occurred_at, id) > interval '30 minutes' THEN 1 ELSE 0 END s FROM analytics.events) a GROUP BY 1) b;
-- name: path_agg
SELECT p, count(*) FROM (SELECT string_agg(event_type, '>' ORDER BY occurred_at, id) p FROM analytics.events GROUP BY visit_id) s GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10;
-- name: array_set
SELECT a, count(*) FROM (SELECT array_agg(DISTINCT method ORDER BY method) a FROM payments GROUP BY order_id) s GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10;
-- name: array_has
SELECT count(*) FROM (SELECT array_agg(event_type) a FROM analytics.events GROUP BY visit_id) s WHERE 'search' = ANY (a) AND NOT a @> ARRAY['purchase'];
-- name: json_rows
SELECT ship_country, jsonb_agg(jsonb_build_object('n', number, 't', total) ORDER BY total DESC, id) FROM (SELECT *, row_number() OVER (PARTITION BY ship_country ORDER BY total DESC, id) r FROM orders) s WHERE r <= 3 GROUP BY 1 ORDER BY 1;
-- name: interval_pct
SELECT channel, percentile_cont(0.9) WITHIN GROUP (ORDER BY delivered_at - placed_at) FROM orders GROUP BY 1 ORDER BY 1;
-- name: median_per_customer
SELECT round(avg(m)::numeric, 2) FROM (SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY total) m FROM orders GROUP BY customer_id) s;
-- name: avg_interval_per_customer
SELECT count(*) FROM (SELECT avg(delivered_at - placed_at) a FROM orders GROUP BY customer_id) s WHERE a > interval '5 days';
-- name: interval_div
SELECT count(*) FROM (SELECT (max(placed_at) - min(placed_at)) / count(*) a FROM orders GROUP BY customer_id) s WHERE a < interval '10 days';
-- name: justify
SELECT justify_hours(date_trunc('hour', delivered_at - placed_at)) h, count(*) FROM orders GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5;
-- name: max_text_per_customer
SELECT m, count(*) FROM (SELECT max(coupon_code) m FROM orders GROUP BY customer_id) s GROUP BY 1 ORDER BY 1;
-- name: max_text_window
SELECT count(*) FROM (SELECT channel, max(channel) OVER (PARTITION BY customer_id) m FROM orders) s WHERE m = channel;
-- name: distinct_on_text
SELECT count(*), sum(total) FROM (SELECT DISTINCT ON (number) number, total FROM orders ORDER BY number, placed_at DESC) s;
-- name: distinct_on_two
SELECT count(*), max(placed_at) FROM (SELECT DISTINCT ON (customer_id, channel) placed_at FROM orders ORDER BY customer_id, channel, placed_at DESC) s;
-- name: dense_text
SELECT max(r) FROM (SELECT dense_rank() OVER (PARTITION BY customer_id ORDER BY channel) r FROM orders) s;
-- name: between_text
SELECT count(*) FROM orders WHERE number BETWEEN 'SO-0001' AND 'SO-5' OR coupon_code > 'M';
-- name: correlated_avg
SELECT count(*) FROM order_items i WHERE unit_price > (SELECT 1.1 * avg(unit_price) FROM order_items j WHERE j.product_id = i.product_id) AND order_id % 200 = 0;
-- name: not_in
SELECT count(*) FROM customers WHERE id NOT IN (SELECT customer_id FROM analytics.events WHERE customer_id IS NOT NULL);
-- name: except_it
SELECT count(*) FROM (SELECT customer_id, placed_at::date FROM orders EXCEPT SELECT customer_id, occurred_at::date FROM analytics.events) s;
-- name: readmit
SELECT count(*) FROM orders a WHERE EXISTS (SELECT FROM orders b WHERE b.customer_id = a.customer_id AND b.placed_at > a.delivered_at AND b.placed_at <= a.delivered_at + interval '30 days');
-- name: lateral_last
SELECT l.status, count(*) FROM customers c, LATERAL (SELECT status FROM orders o WHERE o.customer_id = c.id ORDER BY placed_at DESC, id LIMIT 1) l GROUP BY 1 ORDER BY 1;
-- name: range_window unsupported_expression
SELECT max(n) FROM (SELECT count(*) OVER (PARTITION BY customer_id ORDER BY placed_at RANGE interval '30 days' PRECEDING) n FROM orders) s;
-- name: pct_change
SELECT count(*) FROM (SELECT round(100.0 * (total - lag(total) OVER w) / nullif(lag(total) OVER w, 0), 1) c FROM orders WINDOW w AS (PARTITION BY customer_id ORDER BY placed_at, id)) s WHERE c > 50;
-- name: tz_day
SELECT (placed_at AT TIME ZONE 'Europe/Berlin')::date d, count(*) FROM orders GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5;
-- name: to_char_num
SELECT to_char(total, 'FM9990') b, count(*) FROM orders GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5;
-- name: to_date_key
SELECT to_date(to_char(placed_at, 'YYYYMM'), 'YYYYMM') m, count(*) FROM orders GROUP BY 1 ORDER BY 1;
-- name: date_key
SELECT to_char(placed_at, 'YYYYMMDD')::int / 100 m, count(*) FROM orders GROUP BY 1 ORDER BY 1;
-- name: width_float
SELECT width_bucket(risk_score, 0, 1, 10) b, count(*) FROM payments GROUP BY 1 ORDER BY 1;
-- name: width_array
SELECT width_bucket(total, ARRAY[10, 50, 100, 500]::numeric[]) b, count(*) FROM orders GROUP BY 1 ORDER BY 1;
-- name: width_int
SELECT width_bucket(duration_ms, 0, 5000, 10) b, count(*) FROM analytics.events GROUP BY 1 ORDER BY 1;
-- name: div_fn
SELECT div(total, 50) b, count(*) FROM orders GROUP BY 1 ORDER BY 1;
-- name: sign_float
SELECT sign(risk_score - 0.5) s, count(*) FROM payments GROUP BY 1 ORDER BY 1;
-- name: square_float
SELECT method, round(avg((risk_score - 0.5) ^ 2)::numeric, 6) FROM payments GROUP BY 1 ORDER BY 1;
-- name: regr_all
SELECT round(regr_sxx(total, tax)::numeric, -3), regr_count(total, tax), round(regr_avgx(total, tax)::numeric, 4) FROM orders;
-- name: initcap_email
SELECT count(DISTINCT initcap(email)) FROM customers;
-- name: similar_to
SELECT count(*) FROM analytics.events WHERE url SIMILAR TO '/(product|category)/%';
-- name: like_col
SELECT count(*) FROM analytics.events WHERE url LIKE '%/' || product_id || '%';
-- name: json_keys
SELECT k, count(*) FROM orders, jsonb_object_keys(metadata) k GROUP BY 1 ORDER BY 1;
-- name: json_num
SELECT event_type, avg((properties ->> 'results')::int), sum((properties ->> 'results')::numeric) FROM analytics.events GROUP BY 1 ORDER BY 1;
-- name: row_compare
SELECT count(*) FROM orders WHERE (placed_at, id) > ('2025-06-01', 5) AND (channel, currency) IN (('web', 'USD'), ('ios', 'EUR'));
-- name: max_row
SELECT count(*) FROM (SELECT max(ARRAY[extract(epoch FROM placed_at)::bigint, id]) m FROM orders GROUP BY customer_id) s WHERE m[2] % 2 = 0;
-- name: uuid_text
SELECT left(visit_id::text, 1) h, count(DISTINCT visit_id) FROM analytics.events GROUP BY 1 ORDER BY 1;
-- name: bool_sum
SELECT method, avg(succeeded::int), 100.0 * count(*) FILTER (WHERE NOT succeeded) / count(*) FROM payments GROUP BY 1 ORDER BY 1;
-- name: time_of_day
SELECT placed_at::time BETWEEN '09:00' AND '17:00' w, avg(placed_at::time - time '00:00'), count(*) FROM orders GROUP BY 1 ORDER BY 1;
-- name: shift_bits
SELECT id >> 16, (id # 5) & 1, count(*) FROM analytics.events GROUP BY 1, 2 ORDER BY 1, 2;
-- name: pct_rank
SELECT count(*) FROM (SELECT percent_rank() OVER (PARTITION BY channel ORDER BY total) p FROM orders) s WHERE p > 0.99;
-- name: weighted
SELECT p.category_id, round(sum(i.quantity * i.unit_price * (1 - coalesce(i.discount_rate, 0))) / sum(i.quantity), 2), sum(i.line_total - i.quantity * p.unit_cost) FROM order_items i JOIN products p ON p.id = i.product_id GROUP BY 1 ORDER BY 1;
-- name: retention
WITH f AS (SELECT customer_id, date_trunc('month', min(placed_at)) c FROM orders GROUP BY 1) SELECT c, (extract(year FROM age(date_trunc('month', placed_at), c)) * 12 + extract(month FROM age(date_trunc('month', placed_at), c)))::int k, count(DISTINCT customer_id) FROM orders JOIN f USING (customer_id) GROUP BY 1, 2 ORDER BY 1, 2;
-- name: epoch_minutes
SELECT round(extract(epoch FROM shipped_at - placed_at) / 60 / 60) h, count(*) FROM orders GROUP BY 1 ORDER BY 1;
-- name: floor_days
SELECT floor(extract(epoch FROM delivered_at - placed_at) / 86400)::int d, count(*) FROM orders GROUP BY 1 ORDER BY 1;
-- name: sla
SELECT channel, count(*) FILTER (WHERE extract(epoch FROM delivered_at - placed_at) / 3600 > 72), count(*) FILTER (WHERE extract(epoch FROM shipped_at - placed_at) / 3600 <= 24) FROM orders GROUP BY 1 ORDER BY 1;
-- name: case_hours
SELECT CASE WHEN h < 24 THEN 'a' WHEN h < 48 THEN 'b' WHEN h < 96 THEN 'c' ELSE 'd' END b, count(*), round(avg(h), 1) FROM (SELECT extract(epoch FROM delivered_at - placed_at) / 3600 h FROM orders) s GROUP BY 1 ORDER BY 1;
-- name: stddev_hours
SELECT channel, round(stddev(extract(epoch FROM delivered_at - placed_at) / 86400), 2), min(extract(epoch FROM delivered_at - placed_at) / 86400) FROM orders GROUP BY 1 ORDER BY 1;
-- name: sum_hours
SELECT customer_id, sum(extract(epoch FROM delivered_at - placed_at) / 3600) h FROM orders GROUP BY 1 ORDER BY 2 DESC NULLS LAST, 1 LIMIT 10;
-- name: avg_top
SELECT customer_id, avg(total) a FROM orders GROUP BY 1 HAVING avg(total) > 100 AND count(*) > 2 ORDER BY 2 DESC, 1 LIMIT 10;
-- name: avg_of_avg
SELECT avg(a), stddev(a), percentile_cont(0.5) WITHIN GROUP (ORDER BY a) FROM (SELECT avg(line_total) a FROM order_items GROUP BY order_id) s;
-- name: rank_ratio
SELECT count(*) FROM (SELECT rank() OVER (PARTITION BY ship_country ORDER BY tax / nullif(total, 0) DESC) r FROM orders) s WHERE r <= 10;
-- name: unit
SELECT product_id, max(line_total / quantity), min(line_total / quantity) FROM order_items GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10;
-- name: years
SELECT ((o.placed_at::date - c.birth_date) / 365.25)::int / 10 b, count(*) FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY 1 ORDER BY 1;
-- name: float_round
SELECT round(risk_score::numeric, 1) b, count(*) FROM payments GROUP BY 1 ORDER BY 1;
-- name: float_avg
SELECT round(avg(risk_score::numeric), 4), sum(risk_score::numeric) FROM payments;
-- name: unconstrained
SELECT method, sum(fee), avg(fee), max(fee), count(DISTINCT fee) FROM payments GROUP BY 1 ORDER BY 1;
-- name: first_value_text
SELECT f, l, count(*) FROM (SELECT DISTINCT customer_id, first_value(channel) OVER w f, last_value(channel) OVER w l FROM orders WINDOW w AS (PARTITION BY customer_id ORDER BY placed_at, id ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) s GROUP BY 1, 2 ORDER BY 1, 2;
-- name: least_text
SELECT least(a.channel, b.channel) x, greatest(a.channel, b.channel) y, count(*) FROM orders a JOIN orders b ON a.customer_id = b.customer_id AND a.id < b.id AND b.placed_at < a.placed_at + interval '3 days' WHERE a.customer_id > 200 GROUP BY 1, 2 ORDER BY 1, 2;
-- name: text_pairs
SELECT a.event_type, b.event_type, count(*) FROM analytics.events a JOIN analytics.events b ON a.visit_id = b.visit_id AND a.event_type < b.event_type GROUP BY 1, 2 ORDER BY 1, 2;
-- name: series_days
SELECT d::date, count(*) FROM orders, generate_series(placed_at::date, delivered_at::date, interval '1 day') d WHERE placed_at >= '2026-01-01' GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5;
-- name: series_int
SELECT n, count(*) FROM order_items, generate_series(1, quantity) n GROUP BY 1 ORDER BY 1;
-- name: array_first
SELECT count(*) FROM (SELECT (array_agg(total ORDER BY placed_at, id))[1] f, (array_agg(placed_at ORDER BY placed_at))[2] s FROM orders GROUP BY customer_id) x WHERE f > 100 AND s IS NOT NULL;
-- name: dupes
SELECT count(*) FROM (SELECT lower(trim(first_name)), lower(trim(last_name)), birth_date, array_agg(id ORDER BY id) FROM customers GROUP BY 1, 2, 3 HAVING count(*) > 1) s;
-- name: full_join
SELECT count(*), sum(coalesce(o.t, 0) - coalesce(p.a, 0)) FROM (SELECT id, total t FROM orders) o FULL JOIN (SELECT order_id id, sum(amount) a FROM payments GROUP BY 1) p USING (id) WHERE o.t IS DISTINCT FROM p.a;
-- name: or_join
SELECT count(*) FROM orders o JOIN payments p ON p.order_id = o.id AND (p.amount = o.total OR p.kind = 'refund');
-- name: scalar_subs
SELECT c.tier, avg((SELECT count(*) FROM orders o WHERE o.customer_id = c.id)), max((SELECT max(total) FROM orders o WHERE o.customer_id = c.id)) FROM customers c GROUP BY 1 ORDER BY 1;
-- name: timezone_hour
SELECT to_char(occurred_at AT TIME ZONE 'America/New_York', 'ID HH24') k, count(*) FROM analytics.events GROUP BY 1 ORDER BY 1;
-- name: quarter_label
SELECT extract(year FROM placed_at) || '-Q' || extract(quarter FROM placed_at) q, count(*) FROM orders GROUP BY 1 ORDER BY 1;
-- name: five_minutes
SELECT to_timestamp(floor(extract(epoch FROM occurred_at) / 300) * 300) t, count(*) FROM analytics.events GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5;
-- name: json_bool
SELECT response ->> 'code' c, count(*) FILTER (WHERE response ? 'error'), count(*) FROM payments GROUP BY 1 ORDER BY 1;
-- name: ilike
SELECT rating, count(*) FROM "ProductReview" WHERE body ILIKE '%broke%' OR title ILIKE '%bad%' GROUP BY 1 ORDER BY 1;
