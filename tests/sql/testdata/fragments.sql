-- Queries over edges.sql, distributed. Each name is followed by what Trino must be given.

-- name: every_type FROM
SELECT * FROM e UNION ALL SELECT * FROM e WHERE g = 1 ORDER BY 1;
-- name: every_wild_value FROM
SELECT id, i2, i4, i8, f4, f8, u, t, c, day, tm, ts, tz, doc, key FROM wild ORDER BY 1;
-- name: whole_grouping GROUP BY|sum(|count(
SELECT g, count(*), sum(d), avg(d), sum(i8), avg(i4), min(day), max(tc), bool_or(b), count(DISTINCT c) FROM e GROUP BY g ORDER BY g;
-- name: own_scales strpos|max(if
SELECT g, sum(u), avg(u), sum(CASE WHEN b THEN d ELSE 0 END) FROM e WHERE id < 5 GROUP BY g ORDER BY g;
-- name: key_that_trino_lacks GROUP BY|sum(
SELECT to_char(day, 'YYYY'), upper(v), sum(d), avg(i4), min(t), count(*) FILTER (WHERE doc ? 'k') FROM e GROUP BY 1, 2 ORDER BY 1, 2;
-- name: operand_that_trino_lacks GROUP BY|count(*)
SELECT g, sum(d / 3), avg(length(upper(t))), count(doc -> 'k'), sum(10 / nullif(ascii(v), 0)) FILTER (WHERE id > 1) FROM e GROUP BY g ORDER BY g;
-- name: condition_that_trino_lacks GROUP BY
SELECT count(*), sum(d) FROM e WHERE t ILIKE 'van%' AND g = 1;
-- name: nothing_to_group HAVING
SELECT 1 + 1, count(*), sum(d), avg(u) FROM e WHERE id < 0 GROUP BY 1;
-- name: rollup GROUP BY
SELECT g, b, grouping(g, b), count(*), sum(d) FROM e GROUP BY ROLLUP (g, b) ORDER BY 1, 2, 3;
-- name: through_a_view GROUP BY|WHERE
SELECT month, sum(d) FROM (SELECT to_char(ts, 'YYYY-MM') AS month, d, g FROM e) s WHERE g = 1 GROUP BY 1 ORDER BY 1;
-- name: local_days width_bucket|GROUP BY
SELECT date_trunc('day', tz), date_trunc('hour', tz), tz::date, extract(hour FROM tz), count(*) FROM e WHERE id < 4 GROUP BY 1, 2, 3, 4 ORDER BY 2;
-- name: dates_against_moments DATE '2024-01-31'
SELECT id FROM e WHERE day >= date '2024-03-01' - interval '30 days' AND tz > date '2024-01-01' ORDER BY id;
-- name: first_rows ORDER BY|LIMIT 3
SELECT id, t FROM e ORDER BY d DESC, id LIMIT 2 OFFSET 1;
-- name: first_rows_under_a_collation WITH TIES
SELECT id FROM e ORDER BY g DESC, t, id LIMIT 3;
-- name: correlated_average LATERAL
SELECT sum(d) FROM e WHERE i4 < (SELECT 1.2 * avg(i4) FROM e other WHERE other.g = e.g);
-- name: subqueries_in_targets EXISTS|(SELECT
SELECT id, (SELECT count(*) FROM wild WHERE wild.g = e.g), upper(t), EXISTS (SELECT FROM wild WHERE wild.id = e.id AND wild.g <> e.g) FROM e ORDER BY id;
-- name: not_in_with_nulls IN (SELECT
SELECT id FROM e WHERE g NOT IN (SELECT g FROM wild WHERE id > 2) OR id NOT IN (SELECT id FROM wild WHERE id > 3) ORDER BY id;
-- name: beside_a_lateral_function WHERE
SELECT id, tag FROM e, unnest(tags) AS tag WHERE g = 1 ORDER BY 1, 2;
-- name: outer_join_that_trino_lacks <> BIGINT '2'|> BIGINT '1'
SELECT a.id, b.id FROM e a LEFT JOIN e b ON upper(a.v) = upper(b.v) AND b.id > 1 WHERE a.id <> 2 ORDER BY 1, 2;
-- name: cte_read_twice GROUP BY
WITH totals AS (SELECT g, sum(d) AS total FROM e GROUP BY g) SELECT g FROM totals WHERE total = (SELECT max(total) FROM totals);
-- name: escapes LIKE
SELECT id FROM e WHERE t LIKE '\_id\%' OR t LIKE '\Van%' OR c LIKE 'ab___' OR v = 'it''s' ORDER BY id;
-- name: signed_zeros + 0
SELECT a.id, a.f8, b.f8 FROM (SELECT id, f8 * 0 AS f8 FROM e) a JOIN (SELECT f8 * 0 AS f8 FROM e WHERE id = 1) b ON a.f8 = b.f8 ORDER BY 1;
