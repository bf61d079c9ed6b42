-- Queries over schema.sql. A name may be followed by "as ROLE", or by "summary" to define one for the queries below.

-- name: filter_and_sum
SELECT count(*), sum(qty * price), avg(amount) FROM sales WHERE day >= '2025-01-01' AND paid;
-- name: coercions
SELECT qty + id, price / 3, weight * qty, note || shop, day + 1, CASE WHEN paid THEN qty ELSE price END FROM sales;
-- name: predicates
SELECT id FROM sales WHERE shop IN (1, 2, qty) AND price NOT BETWEEN 1 AND 2 AND note LIKE 'a%' AND (shop, qty) < (3, 4)
  AND channel IS DISTINCT FROM 'web' AND id = ANY ('{1,2}');
-- name: times
SELECT date_trunc('month', sold), sold AT TIME ZONE 'Europe/Paris', extract(dow FROM day), sold - span FROM sales;
-- name: documents_and_arrays
SELECT doc ->> 'k', tags[1], tag FROM sales, unnest(tags) tag WHERE doc @> '{"a": 1}';
-- name: domains_and_padding
SELECT staff + 1, code, 5::positive FROM shops WHERE code = 'ab';
-- name: asks
SELECT initcap(note), band(price) FROM sales;
-- name: collated_order
SELECT region, name FROM shops ORDER BY name, region DESC LIMIT 5;
-- name: ranked_aggregate
SELECT min(region), string_agg(name, ',' ORDER BY name) FROM shops;
-- name: joins
SELECT id, s.region, v.guests FROM shops s FULL JOIN sales USING (id) LEFT JOIN visits v ON v.shop = s.id AND v.day = sales.day;
-- name: lateral
SELECT s.id, best.price FROM shops s, LATERAL (SELECT price FROM sales WHERE shop = s.id ORDER BY price DESC LIMIT 1) best;
-- name: subqueries
SELECT (SELECT max(qty) FROM sales WHERE shop = s.id) FROM shops s
WHERE EXISTS (SELECT FROM visits_old WHERE shop = s.id) AND parent NOT IN (SELECT shop FROM sales);
-- name: subquery_over_a_key
SELECT shop, (SELECT region FROM shops WHERE id = shop) FROM sales GROUP BY shop HAVING count(*) > 1;
-- name: grouping_sets
SELECT shop, channel, grouping(shop), count(*) FILTER (WHERE paid) FROM sales GROUP BY ROLLUP (1, 2);
-- name: windows
SELECT rank() OVER w, sum(qty) OVER (w ROWS 2 PRECEDING) FROM sales WINDOW w AS (PARTITION BY shop ORDER BY day);
-- name: distinct_on
SELECT DISTINCT ON (shop) shop, id FROM sales ORDER BY shop, day DESC;
-- name: ordered_set
SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY qty), json_agg(id) FROM sales;
-- name: set_operations
SELECT shop FROM sales UNION SELECT id FROM shops EXCEPT VALUES (1), (2);
-- name: recursion
WITH RECURSIVE r AS (SELECT id FROM shops WHERE parent IS NULL UNION ALL SELECT s.id FROM shops s JOIN r ON s.parent = r.id) SELECT count(*) FROM r;
-- name: view
SELECT sum(total) FROM web_sales WHERE initcap(note) = 'A';
-- name: view_of_hidden_rows as clerk
SELECT sum(total) FROM web_sales WHERE initcap(note) = 'A';
-- name: view_that_would_ask_about_hidden_rows as clerk
SELECT note FROM initials;
-- name: row_security as clerk
SELECT shop, sum(amount) FROM costs WHERE 100 / id > 0 AND shop = 3 GROUP BY 1;
-- name: row_security_without_a_barrier as clerk
SELECT shop, sum(100 / id) FROM costs WHERE shop = 3 GROUP BY 1 HAVING sum(amount) / count(*) > 1;
-- name: policy_with_a_helper as clerk
SELECT count(*) FROM visits;
-- name: inlined_function
SELECT sum(gross(price)) FROM sales;
-- name: definer as clerk
SELECT * FROM takings('2025-01-01') WHERE shop > 1;
-- name: whole_row_of_an_outer_join
SELECT to_json(v) FROM shops LEFT JOIN visits_old v ON v.shop = id;
-- name: volatile
SELECT random() FROM sales;
-- name: dimension_before_its_join
SELECT coalesce(md5(region), 'none'), md5(note), count(*) FROM sales LEFT JOIN shops ON shops.id = shop GROUP BY 1, 2;
-- name: locking
SELECT id FROM sales FOR SHARE;
-- name: catalog
SELECT count(*) FROM pg_am;
-- name: sample
SELECT id FROM sales TABLESAMPLE SYSTEM (1);
-- name: by_shop summary
SELECT shop, channel, date_trunc('day', sold), sum(price), sum(qty * price) FROM sales GROUP BY 1, 2, 3;
-- name: summary_beneath_a_join
SELECT region, avg(price) FROM sales JOIN shops ON shops.id = shop WHERE sold >= '2025-01-01' GROUP BY 1;
-- name: summary_beneath_a_view
SELECT shop, sum(total) FROM web_sales WHERE shop IN (SELECT id FROM shops) GROUP BY 1;
-- name: summary_in_a_subquery
SELECT id, (SELECT count(*) FROM sales WHERE shop = shops.id) FROM shops;
-- name: summary_in_a_cte
WITH w AS (SELECT shop, sum(price) AS s FROM sales GROUP BY 1) SELECT shop FROM w WHERE s > (SELECT max(s) / 2 FROM w) ORDER BY s LIMIT 3;
