-- Queries over plans.sql that DuckDB's optimizer has answered wrongly.

-- name: limit_over_a_full_join_with_an_empty_side
SELECT q.a FROM r p JOIN r q ON p.a = q.a FULL JOIN (SELECT a FROM r WHERE id > 50) z ON z.a = q.a AND z.a < ANY (SELECT id FROM full_r)
WHERE q.a <= p.a ORDER BY 1 LIMIT 1;
-- name: filter_above_except_of_floats
SELECT * FROM (SELECT f FROM r EXCEPT SELECT f FROM twin) q WHERE f::text = '-0';
-- name: filter_above_except_all
SELECT * FROM (SELECT f, n FROM r EXCEPT ALL SELECT f, n FROM twin) q WHERE f::text = '-0' AND n::text = '1.0';
-- name: intersect_all_of_numerics_and_intervals
SELECT n, a * interval '24 hours' FROM twin INTERSECT ALL SELECT n, a * interval '1 day' FROM r ORDER BY 1, 2;
-- name: first_rows_keep_negative_zero
SELECT DISTINCT ON (a) * FROM (SELECT a, sum(b) OVER (ORDER BY a) b, f, s FROM r) x ORDER BY a, b DESC, f, s;
-- name: lateral_first_rows_keep_negative_zero
SELECT l.id, x.* FROM twin l, LATERAL (SELECT id + 1 k, f, s FROM r WHERE r.a = l.a ORDER BY 1 LIMIT 1) x ORDER BY 1;
-- name: filter_on_one_of_two_equal_floats
SELECT count(*) FROM full_r l RIGHT JOIN twin r ON l.f = r.f AND l.n = r.n WHERE l.f::text = '-0';
-- name: filter_on_a_float_in_a_subquery
SELECT count(*) FROM r WHERE f IN (SELECT f FROM twin) AND f::text = '-0';
-- name: filter_on_a_float_that_equals_a_constant
SELECT count(*) FROM r WHERE f = 0 AND f::text = '-0';
-- name: filter_on_a_float_that_lies_between_zeros
SELECT count(*) FROM r JOIN twin t ON r.f IS NOT DISTINCT FROM t.f AND r.f >= t.f AND r.f <= t.f WHERE r.f::text = '-0';
-- name: window_keys_that_can_fail
SELECT id, rank() OVER (PARTITION BY a::numeric / id > 0.5 ORDER BY b::numeric / id < 1, id) FROM r ORDER BY 1;
