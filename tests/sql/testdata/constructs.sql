-- Queries over edges.sql. Each must be accelerated, unless its name is followed by the reason why not.

-- name: natural_join
SELECT id, g, n FROM e NATURAL JOIN (SELECT g, count(*) AS n FROM e GROUP BY g) s ORDER BY id;
-- name: using_alias
SELECT j.g, count(*) FROM e a FULL JOIN wild b USING (g) AS j GROUP BY 1 ORDER BY 1;
-- name: column_aliases
SELECT x, sum(y) FROM e AS r (x, y) GROUP BY x ORDER BY x;
-- name: table_command
TABLE e ORDER BY id;
-- name: dependent_columns
SELECT e.*, count(w.id) FROM e LEFT JOIN wild w USING (g) GROUP BY e.id ORDER BY e.id;
-- name: with_ties
SELECT g FROM e ORDER BY g FETCH FIRST 2 ROWS WITH TIES;
-- name: order_of_a_subquery
SELECT array_agg(id), string_agg(v, '|') FROM (SELECT * FROM e ORDER BY t DESC, id) s;
-- name: order_through_a_cte
WITH s AS (SELECT id, u FROM e ORDER BY t DESC) SELECT *, row_number() OVER () FROM s;
-- name: series_in_targets
SELECT id, generate_series(1, g) FROM e ORDER BY 1, 2;
-- name: unnest_with_ordinality
SELECT id, tag, n FROM e, unnest(tags) WITH ORDINALITY AS x (tag, n) ORDER BY id, n;
-- name: series_of_times
SELECT h, count(e.id) FROM generate_series(timestamptz '2024-11-03 04:00+00', '2024-11-03 07:00+00', '1 hour') h
LEFT JOIN e ON e.tz >= h AND e.tz < h + interval '1 hour' GROUP BY 1 ORDER BY 1;
-- name: unnest_of_every_kind
SELECT id, a, moment, truth FROM e, unnest(ARRAY[e.day]) a, unnest(ARRAY[ts]) moment, unnest(ARRAY[e.b]) AS p (truth) ORDER BY id;
-- name: series_of_intervals
SELECT x, count(*) FROM e, unnest('{"1 year -2 days 00:00:01.5", -03:00}'::interval[]) x GROUP BY 1 ORDER BY 1;
-- name: array_subquery
SELECT id, ARRAY(SELECT s.id FROM e s WHERE s.g = e.g ORDER BY s.id DESC) FROM e ORDER BY id;
-- name: subquery_over_a_group_key
SELECT g, (SELECT count(*) FROM wild w WHERE w.g = e.g), sum(d) FROM e GROUP BY g ORDER BY g;
-- name: aggregate_without_use
SELECT 1 FROM (SELECT sum(d) FROM e WHERE false) s;
-- name: having_without_group
SELECT 'many' FROM e HAVING count(*) > 3;
-- name: constant_key
SELECT 'all' AS k, count(*) FROM e WHERE id < 0 GROUP BY 1;
-- name: constant_under_an_outer_join
SELECT e.id, s.one FROM e LEFT JOIN (SELECT id, 1 AS one FROM wild WHERE g = 1) s USING (id) ORDER BY 1;
-- name: null_arm
SELECT NULL AS x, 'a' AS y FROM e WHERE id = 1 UNION ALL SELECT d, t FROM e ORDER BY 1, 2;
-- name: recursive_numerics
WITH RECURSIVE r (n, total) AS (SELECT id, u FROM e WHERE id = 1 UNION ALL SELECT e.id, r.total + e.u FROM r JOIN e ON e.id = r.n + 1)
SELECT * FROM r ORDER BY n;
-- name: named_arguments
SELECT id, ts + make_interval(days => g) FROM e ORDER BY id;
-- name: stable_functions
SELECT count(*) FROM e WHERE tz < now() - interval '1 day' AND day < current_date AND t <> current_user;
-- name: explicit_collation
SELECT min(t COLLATE "C"), max(tc COLLATE "default"), count(*) FILTER (WHERE t COLLATE "POSIX" < 'a') FROM e;
-- name: similar_to
SELECT count(*) FILTER (WHERE t SIMILAR TO '%(der|den)%'), count(*) FILTER (WHERE v LIKE 'a!_b' ESCAPE '!') FROM e;
-- name: group_by_jsonb
SELECT count(*), min(id) FROM e GROUP BY doc -> 'k' ORDER BY 2;
-- name: float_statistics
SELECT stddev(f8), var_pop(f4), corr(f8, i4), regr_slope(f8, i4) FROM e;
-- name: hypothetical_rank
SELECT rank(2) WITHIN GROUP (ORDER BY g), percentile_cont(ARRAY[0.1, 0.9]) WITHIN GROUP (ORDER BY f8) FROM e;
-- name: json_building
SELECT json_build_object('g', g, 'n', count(*), 'ids', json_agg(id ORDER BY id)) FROM e GROUP BY g ORDER BY g;
-- name: inherited_window
SELECT id, sum(d) OVER (w ORDER BY id) FROM e WINDOW w AS (PARTITION BY g) ORDER BY id;
-- name: interval_field
SELECT count(*) FROM e WHERE ts > timestamp '2024-06-01' - interval '1' year;
-- name: equal_intervals_keep_their_spelling
SELECT a.id, b.id, a.span, b.span FROM e a JOIN e b ON a.span = b.span ORDER BY 1, 2;
-- name: remainder_by_a_long_fraction
SELECT id, d % (0.001 / 100::numeric) FROM e ORDER BY id;
-- name: range_over_a_subquery
SELECT id, sum(i4) OVER (ORDER BY (SELECT max(s.i4) FROM e s WHERE s.id < x.id) RANGE 2 PRECEDING) FROM e x ORDER BY id;
-- name: filter_that_is_true_or_null
SELECT (SELECT count(*) FROM e WHERE CASE WHEN b THEN 'ab' END LIKE '%a%'), (SELECT count(*) FROM e WHERE CASE WHEN b THEN true END),
  (SELECT count(*) FROM (SELECT CASE WHEN id > 3 THEN 'ab' END AS k FROM e) s WHERE k IN ('ab', 'c')),
  (SELECT count(*) FROM e WHERE b OR NULL), (SELECT count(*) FROM e WHERE coalesce(g, 1) > 0), (SELECT count(*) FROM e WHERE g IN (1, NULL)),
  (SELECT count(*) FROM e WHERE g IS NULL OR g > 0), (SELECT count(*) FROM wild w JOIN e ON CASE WHEN e.b THEN 'ab' END ~ 'a');
-- name: overflow_behind_a_comparison data_error
SELECT count(*) FROM wild WHERE i4 + 1 > 5;
-- name: recursion_that_a_limit_ends unsupported_expression
WITH RECURSIVE r (n) AS (SELECT min(id) FROM e UNION ALL SELECT n % 5 + 1 FROM r) SELECT n FROM r LIMIT 7;
-- name: volatile unsupported_expression
SELECT count(*) FROM e WHERE random() >= 0;
-- name: system_column unsupported_expression
SELECT count(ctid) FROM e;
-- name: whole_row
SELECT count(e), json_agg(e ORDER BY id), count(DISTINCT (g, u)), min(row_to_json(e.*)::text), max((id, c)::text) FROM e;
-- name: whole_row_that_may_be_missing
SELECT count(w), count(DISTINCT s), count(e), json_agg(s ORDER BY e.id), count(*) FILTER (WHERE s IS NULL), count(*) FILTER (WHERE s IS DISTINCT FROM NULL)
FROM e LEFT JOIN wild w ON w.id = e.id + 3 LEFT JOIN (SELECT g, b FROM e WHERE id > 3) s ON s.g IS NOT DISTINCT FROM e.g AND e.id > 1;
-- name: whole_rows_of_nested_outer_joins
SELECT a.n, to_jsonb(a), to_jsonb(b), c::text, d IS NOT NULL FROM (SELECT id AS n FROM e WHERE id < 5) a
FULL JOIN ((SELECT id AS n FROM e WHERE id > 2) b LEFT JOIN (SELECT id AS n FROM wild WHERE id > 5) c USING (n)) USING (n)
RIGHT JOIN (VALUES (1), (3), (6), (9)) d (m) ON m = n ORDER BY m;
-- name: series_as_a_key
SELECT generate_series(1, g) AS n, count(*) FROM e GROUP BY n ORDER BY n;
-- name: series_spelled_twice unsupported_expression
SELECT count(*) FROM e GROUP BY generate_series(1, g) ORDER BY 1;
-- name: constant_arrays
SELECT id, t = ANY ('{"",NULL,"NULL",12,"van der Berg"}'), v = ANY ('{"NULL","ab "}'), c <> ALL ('{"ab ",""}'), i8 = ANY ('[0:1][1:1]={{-4},{5}}'), u = ANY ('{1.1,NaN}'), m = ANY ('{ok}'),
  day = ANY ('{2024-01-31}'), tags && '{"x y",NULL}' FROM e ORDER BY id;
-- name: sample unsupported_expression
SELECT count(*) FROM e TABLESAMPLE SYSTEM (100);
-- name: outer_aggregate unsupported_expression
SELECT (SELECT sum(e.i4) FROM wild LIMIT 1) FROM e;
-- name: outer_interval unsupported_expression
SELECT id, (SELECT e.span FROM wild LIMIT 1) FROM e ORDER BY id;
-- name: locking not_read_only
SELECT id FROM e ORDER BY id FOR SHARE;
-- name: catalog no_user_table
SELECT count(*) FROM pg_am;
-- name: no_table no_user_table
SELECT sum(x) FROM generate_series(1, 3) x;
-- name: members_of_objects
SELECT id, k, m.*, w.value FROM e, jsonb_object_keys(doc) k, jsonb_each(doc) m, jsonb_each_text(doc) w WHERE id < 3 AND w.key = m.key ORDER BY 1, 2, 3;
-- name: unnest_beneath_an_outer_join
SELECT w.id, s.* FROM wild w LEFT JOIN (SELECT g, item FROM e, unnest(ids) item) s ON s.item = w.id ORDER BY 1, 2;
-- name: percentiles_of_intervals
SELECT percentile_cont('{0,0.3,0.55,1}'::float8[]) WITHIN GROUP (ORDER BY span), percentile_disc(0.4) WITHIN GROUP (ORDER BY span DESC) FROM e WHERE id <> 2;
-- name: sums_of_quotients_of_all_sizes
SELECT g, sum(u / 3), sum(u * 1e20 / 7), sum(f8::numeric), sum(sum(d / 7e15)) OVER (ORDER BY g) FROM e GROUP BY g ORDER BY g;
-- name: symmetric_aggregate
SELECT sum(DISTINCT floor(a.d * 1000000.0)::numeric(65, 0) + ('x' || md5(a.id::text))::bit(64)::bigint::numeric(65, 0) * 18446744073709551616) FROM e a, e b;
-- name: regressions
SELECT g, corr(f8, i4), regr_slope(i2, f4), regr_intercept(i2, i4), regr_r2(f4, g), regr_r2(g, f4), covar_samp(i4, f8), covar_pop(g, id) FILTER (WHERE b)
FROM e GROUP BY id % 4, g ORDER BY id % 4, g;
-- name: regressions_of_all_rows
SELECT corr(f8, i4), regr_slope(i2, f4), regr_intercept(i2, i4), regr_r2(f4, g), covar_samp(i4, f8), covar_pop(g, id) FROM e;
-- name: regression_that_overflows data_error
SELECT covar_pop(f8, id) FROM wild WHERE id < 3;
-- name: subquery_in_an_operand_that_is_repeated
SELECT g, percentile_cont(0.3) WITHIN GROUP (ORDER BY CASE WHEN b THEN (SELECT sum(s.u) FROM e s WHERE s.g = x.g) ELSE 1.5 END) FROM e x GROUP BY CUBE (g) ORDER BY 1, 2;
-- name: sums_of_negative_zero
SELECT id, sum(f8), avg(f8), sum(- f8), sum(sum(f8)) OVER (ORDER BY id DESC) FROM wild WHERE id IN (1, 4, 5, 7) GROUP BY id ORDER BY id;
-- name: whole_row_with_renamed_columns
SELECT to_jsonb(item), to_json(item.*), to_jsonb(s) FROM e item (n, cost), (SELECT id, g FROM e) s (own) WHERE own = n ORDER BY n;
-- name: median_of_negative_zero
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY - (g - g)::float8), percentile_cont('{0,1}'::float8[]) WITHIN GROUP (ORDER BY - (g - 1)::float8) FROM e WHERE id IN (1, 3, 7);
-- name: variance_just_under_a_half data_error
SELECT variance(CASE id WHEN 1 THEN 1e-500 ELSE 1e-16000 END) FROM e WHERE id < 3;
-- name: variance_of_long_fractions
SELECT variance(CASE id WHEN 1 THEN 1e-500 ELSE 1e-8000 END), var_pop(u / 7), stddev(u * 1e30) FROM e WHERE id < 3;
-- name: averages_under_a_limit
SELECT g, avg(i4), avg(u) * 2, avg(u / 3), avg(f8), avg(span) FROM e GROUP BY g HAVING avg(i2) IS DISTINCT FROM 5 ORDER BY avg(d) DESC LIMIT 3;
-- name: averages_under_a_limit_by_text
SELECT t, avg(d) FROM e GROUP BY t ORDER BY t, 2 LIMIT 3;
-- name: keys_that_follow_from_keys
SELECT g - 1, g, i2 * 1000 + g, to_hex(g), i2 + i4, count(*), sum(i2 + 7), sum(i2 * 30000 * 2) FROM e GROUP BY 1, g, 3, i2, 4, 5 ORDER BY 1, 3;
-- name: small_integers_that_overflow data_error
SELECT sum(i2 * 30000 * 3) FROM wild;
-- name: filter_that_guards_a_divisor
SELECT sum(i4 / (g - 1)) FILTER (WHERE g > 1), avg(d / (g - 1)) FILTER (WHERE g > 1), array_agg(f8 / (g - 1) ORDER BY id) FILTER (WHERE g <> 1) FROM e;
-- name: array_beside_a_literal
SELECT id, ids = '{}', ids > '{7}' FROM e ORDER BY id;
-- name: stars_within_compared_rows
SELECT count(*), count(*) FILTER (WHERE ROW(a.*) IN (ROW(b.*), ROW(0, 0))), count(ROW(a.*) <> ROW(b.*))
FROM (SELECT id, nullif(g, 1) FROM e) a JOIN (SELECT id, nullif(g, 1) FROM e) b ON (a.*, 1) = (b.*, 1) OR a.id = 1;
-- name: star_within_a_row_and_a_subquery
SELECT id, ROW(a.*) IN (SELECT id, nullif(g, 1) FROM e), to_jsonb(ROW(a.*, 1)) FROM (SELECT id, nullif(g, 1) FROM e) a ORDER BY id;
-- name: subquery_named_by_its_star
SELECT (SELECT x.* FROM (SELECT -id AS g) x) FROM e ORDER BY g;
-- name: subquery_named_by_its_star_hides_an_outer_column
SELECT (SELECT g FROM (SELECT (SELECT * FROM (SELECT 77 AS g) x)) y) FROM e ORDER BY 1;
-- name: ties_without_a_limit
SELECT id FROM e ORDER BY id OFFSET 1 FETCH FIRST (NULL::int + 1) ROWS WITH TIES;
-- name: ties_without_an_offset
SELECT g FROM e ORDER BY g OFFSET NULL FETCH FIRST 2 ROWS WITH TIES;
-- name: ties_of_a_computed_limit
SELECT g FROM e ORDER BY g OFFSET 1 FETCH FIRST (1 + 1) ROWS WITH TIES;
-- name: ties_of_no_rows
SELECT g FROM e ORDER BY g OFFSET 1 FETCH FIRST 0 ROWS WITH TIES;
-- name: ties_of_a_negative_limit data_error
SELECT g FROM e ORDER BY g OFFSET 3 FETCH FIRST (-1) ROWS WITH TIES;
-- name: cast_of_nested_arrays
SELECT id, (ARRAY[[1.5], [g]]::int[])::text, (ARRAY[[0.1::float4], [f8]]::text[])::text, (ARRAY[NULL, tags]::text[])::text FROM e WHERE tags IS NULL ORDER BY 1;
-- name: cast_of_an_array_to_years unsupported_expression
SELECT id, ARRAY['1', '2']::interval year[]::text FROM e ORDER BY 1;
-- name: cast_of_an_array_to_bits unsupported_expression
SELECT id, ARRAY[5]::bit(4)[]::text FROM e ORDER BY 1;
-- name: set_after_distinct_on unsupported_expression
SELECT DISTINCT ON (g) g, generate_series(1, 2) FROM e ORDER BY g;
-- name: set_as_a_key_of_distinct_on
SELECT DISTINCT ON (n) generate_series(1, g) AS n, id FROM e ORDER BY n, id;
-- name: set_with_ties unsupported_expression
SELECT id, generate_series(1, 2) FROM e ORDER BY id FETCH FIRST 3 ROWS WITH TIES;
-- name: whole_row_of_a_using_alias
SELECT a.id, to_jsonb(j) FROM e a LEFT JOIN ((SELECT id FROM e WHERE id < 3) x JOIN (SELECT id FROM e) b USING (id) AS j) ON a.id = x.id ORDER BY 1;
-- name: peers_excluded_over_a_sorted_subquery unsupported_expression
SELECT id, sum(id) OVER (ROWS BETWEEN 1 PRECEDING AND CURRENT ROW EXCLUDE TIES) FROM (SELECT id FROM e ORDER BY id) s;
-- name: group_excluded_over_a_sorted_subquery unsupported_expression
SELECT id, sum(id) OVER (ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE GROUP) FROM (SELECT id FROM e ORDER BY id) s;
-- name: rank_with_a_frame_over_a_sorted_subquery unsupported_expression
SELECT id, rank() OVER (ROWS 1 PRECEDING), cume_dist() OVER (ROWS 1 PRECEDING) FROM (SELECT id FROM e ORDER BY id) s;
-- name: nullif_beside_a_key_that_compares unsupported_expression
SELECT nullif(g, 1), g = 1 FROM e GROUP BY GROUPING SETS ((g = 1), (g)) ORDER BY 1, 2;
-- name: simple_case_beside_a_key_that_compares unsupported_expression
SELECT CASE g WHEN 1 THEN 5 END FROM e GROUP BY GROUPING SETS ((g = 1), (g)) ORDER BY 1;
-- name: implied_comparisons_that_are_keys
SELECT g BETWEEN 1 AND 2, g IN (1), g IN (1, i4) FROM e GROUP BY GROUPING SETS ((g = 1), (g, i4), (g >= 1)) ORDER BY 1, 2, 3;
-- name: each_of_an_array
SELECT id, t LIKE ANY ('{van%,%e_g}'), t NOT LIKE ALL (ARRAY['van%', NULL]), t ILIKE ANY ('{VAN%,%SSE%,%ßE%}'), t ~ ANY ('{}'), t !~* ALL ('{^V,\\d}'),
  c LIKE ANY ('{ab,ab_%}'), i4 > ALL ('{1,2}'), i8 <= ANY (ARRAY[3, NULL]), u <> ANY ('{1.1,100}'), d = ALL ('{1.1,1.10}'), t < ALL ('{v,Z}'),
  day >= ANY ('{2024-02-01,infinity}'), tz < ALL (ARRAY[date '2024-03-11']), f4 > ANY ('{0.5,NaN}'), m > ANY ('{ok}')
FROM e ORDER BY id;
-- name: first_of_a_match
SELECT id, (regexp_match(t, '([a-z]+)$'))[1], (regexp_match(t, 'n.e'))[1], (regexp_match(t, '(x)?(an)'))[1], (regexp_match(t, '(a)(n)'))[2],
  (regexp_match(t, '(\w+)'))[1], (regexp_match(t, '(V)', 'i'))[1], (regexp_match(t, v))[1]
FROM e ORDER BY id;
-- name: varying_pattern
SELECT a.id, b.id, a.t LIKE b.v || '%', a.t NOT LIKE '%' || b.c || '_%', a.v LIKE b.v, a.c LIKE b.v || '%', a.t LIKE '%\' || left(b.t, 1) || '%'
FROM e a, e b ORDER BY 1, 2;
-- name: varying_substring
SELECT id, start, length, substr(t, start), substr(t, start, length)
FROM e, unnest('{-2147483648,-3,0,1,2,4,2147483647,NULL}'::int[]) start, unnest('{0,1,5,2147483647,NULL}'::int[]) length ORDER BY 1, 2, 3;
-- name: fields_of_a_text
SELECT s, split_part(s, 'aa', -1), split_part(s, 'aa', -2), split_part(s, ',', -3), string_to_array(s, 'aa'), string_to_array(s, ','),
  array_to_string(string_to_array(s, ','), '+'), reverse(s), ascii(s)
FROM e, unnest(ARRAY['aaa', '', ',', 'null,"q",a\b, x,{}', E'a\r\nb', 'aabaa', 'é,👍🏽']) s WHERE id = 1 ORDER BY s COLLATE "C";
-- name: times_from_text
SELECT s, (s || offset_)::timestamptz, s::timestamp, (s || offset_)::timestamp
FROM e, unnest('{2024-02-29 23:59:59.999999,1000-01-01T00:00:00,9999-12-31T23:59:59.5,2024-03-10 02:30:00,2024-01-01 24:00:00,2024-01-01 23:59:60,2024-01-01 00:00:00.1234567}'::text[]) s,
  unnest('{Z,+00,-00:30,+14:59,-08,+0530,""}'::text[]) offset_
WHERE id = 1 ORDER BY s COLLATE "C", offset_ COLLATE "C";
-- name: counted_nulls
SELECT id, num_nulls(u, t, NULL, ROW(NULL, g)), num_nonnulls(d / 3, tags, 'x', c, e) FROM e ORDER BY id;
-- name: pieces_of_a_text
SELECT id, s, 'pattern', n, piece FROM e, unnest(ARRAY[t, '', ',', ',a,,é,', 'aaa', 'NULL', NULL]) s, regexp_split_to_table(s, '[,a]+') WITH ORDINALITY x(piece, n)
UNION ALL SELECT id, s, 'caret', n, piece FROM e, unnest(ARRAY[t, 'aaa']) s, regexp_split_to_table(s, '^a') WITH ORDINALITY x(piece, n)
UNION ALL SELECT id, s, 'text', n, piece FROM e, unnest(ARRAY[t, '', ',', ',a,,é,', 'NULL,"', NULL]) s, string_to_table(s, ',') WITH ORDINALITY x(piece, n)
UNION ALL SELECT id, t, 'null', n, piece FROM e, string_to_table(t, ' ', 'der') WITH ORDINALITY x(piece, n)
ORDER BY 1, 2, 3, 4;
-- name: modes
SELECT g, mode() WITHIN GROUP (ORDER BY t), mode() WITHIN GROUP (ORDER BY t DESC), mode() WITHIN GROUP (ORDER BY m), mode() WITHIN GROUP (ORDER BY m DESC),
  mode() WITHIN GROUP (ORDER BY c), mode() WITHIN GROUP (ORDER BY tc), mode() WITHIN GROUP (ORDER BY d DESC), mode() WITHIN GROUP (ORDER BY key),
  mode() WITHIN GROUP (ORDER BY tz), mode() WITHIN GROUP (ORDER BY day DESC), mode() WITHIN GROUP (ORDER BY b), mode() WITHIN GROUP (ORDER BY tm),
  mode() WITHIN GROUP (ORDER BY v) FILTER (WHERE id > 3), mode() WITHIN GROUP (ORDER BY i8 % 2 DESC), mode() WITHIN GROUP (ORDER BY ip)
FROM (TABLE e UNION ALL TABLE wild) s GROUP BY ROLLUP (g) ORDER BY GROUPING(g), g;
-- name: mode_of_nothing
SELECT mode() WITHIN GROUP (ORDER BY t), mode() WITHIN GROUP (ORDER BY i4) FROM e WHERE id > g + 9;
-- name: aggregates_of_bits
SELECT g, bit_and(i2), bit_or(i4), bit_xor(i8), bit_xor(DISTINCT g), bit_or(i2) FILTER (WHERE b), bit_or(bit_or(i8)) OVER (ORDER BY g)
FROM (TABLE e UNION ALL TABLE wild) s GROUP BY g ORDER BY g;
-- name: spread_of_quotients
SELECT a.g, variance(a.d / b.i4), stddev_pop(a.u / b.d), var_pop(-a.i8 / 7.0), stddev(a.frac / b.i8 / 1e12), avg(a.d / b.i2), var_samp(a.i8 * 1e3 / b.i2), stddev(a.u * 1e30)
FROM e a, e b GROUP BY ROLLUP (a.g) ORDER BY GROUPING(a.g), a.g;
-- name: spread_of_quotients_in_a_window
SELECT id, stddev(d / i4) OVER w, avg(u / d) OVER w, (d - avg(d) OVER ()) / stddev(d) OVER () FROM e WINDOW w AS (ORDER BY id ROWS 2 PRECEDING) ORDER BY id;
-- name: periods_of_columns
SELECT a.id, b.id, x.id, daterange(a.day, b.day) @> x.day, x.day <@ daterange(a.day, b.day, '[]'), daterange(a.day, b.day, '(]') @> x.day,
  daterange(a.day, b.day) && daterange(x.day, NULL), daterange(a.day, b.day, '[]') && daterange(x.day, x.day), daterange(a.day, b.day) && daterange(x.day, x.day, '[]'),
  daterange(a.day, b.day) && '[2024-01-31,2024-02-29)', daterange(NULL, '2021-01-03', '[]') && daterange(a.day, b.day), daterange(a.day, b.day) && 'empty',
  daterange(a.day, b.day) && NULL::daterange, daterange(a.day, b.day) && '(,)', daterange(a.day, b.day) @> daterange(x.day, x.day, '[]')
FROM e a, (SELECT id, day FROM e UNION ALL SELECT 9, 'infinity') b, e x WHERE coalesce(a.day <= b.day, true) ORDER BY 1, 2, 3;
-- name: periods_of_times
SELECT a.id, b.id, tstzrange(a.tz, b.tz) @> '2024-11-03 05:30+00'::timestamptz, tstzrange(a.tz, b.tz, '[]') && '[2024-11-03 05:30+00,2024-11-03 06:30+00]',
  tstzrange(a.tz, b.tz, '[]') && '(2024-11-03 05:30+00,2024-11-03 06:30+00)', tsrange(least(a.ts, b.ts), b.ts, '[]') @> a.ts,
  daterange(a.tz::date, b.tz::date, '[]') @> date '2024-11-03'
FROM e a, e b WHERE coalesce(a.tz <= b.tz, true) ORDER BY 1, 2;
-- name: period_that_ends_before_it_starts data_error
SELECT a.id, b.id, daterange(a.day, b.day) @> date '2024-01-01' FROM e a, e b ORDER BY 1, 2;
-- name: period_that_includes_the_last_day data_error
SELECT id, daterange(NULL, day, '[]') @> date '2024-01-01' FROM wild ORDER BY 1;
-- name: intervals_divided
SELECT a.id, n, span / n, span / (n / 7.0), (span * 1000 + interval '1 microsecond' * n) / 2, (span - interval '7 months') / -n, avg(span + interval '1 microsecond' * n) OVER w
FROM e a, generate_series(1, 300) n WINDOW w AS (ORDER BY n, id ROWS 3 PRECEDING) ORDER BY 1, 2;
-- name: buckets_at_their_edges
SELECT id, n, width_bucket(n / 100::float8, 0, 1, 10), width_bucket(n / 10::float8, -0.3, 9.6, 33), width_bucket(n * i4, 0, 700, 7), width_bucket(f8 * n, -5, 5, 3)
FROM e, generate_series(-5, 110) n ORDER BY 1, 2;
-- name: buckets_by_thresholds
SELECT id, g, width_bucket(d, '{-1,0.5,1.1,100}'::numeric[]), width_bucket(u, '{1,NaN}'::numeric[]), width_bucket(i4, ARRAY[7, 1, 100, 2, 10]), width_bucket(i2, '{}'::int2[]),
  width_bucket(f8, '{-2.5,0,3.5,NaN}'::float8[]), width_bucket(f4, '{0.5,1.25}'::float4[]), width_bucket(day, '{2021-01-03,2024-02-29,infinity}'::date[]),
  width_bucket(tz, '[5:5]={"2024-03-31 01:00+00"}'::timestamptz[]), width_bucket(i8, NULL::int8[]), width_bucket(i4, '{1.5,7}'::numeric[]), width_bucket(i2, '{1,70000}'::int[])
FROM (TABLE e UNION ALL TABLE wild) s ORDER BY 1, 2, i4;
-- name: sums_of_a_regression
SELECT g, regr_count(f8, i4), regr_count(f8, i4) FILTER (WHERE b), regr_sxx(f8, i4), regr_syy(f8, i4), regr_sxy(f8, i4), regr_avgx(f8, i4), regr_avgy(f8, i4) FROM e GROUP BY g ORDER BY g;
-- name: percentiles_of_many
SELECT g, percentile_cont(0.37) WITHIN GROUP (ORDER BY x), percentile_cont(0.9) WITHIN GROUP (ORDER BY x / 3.0::float8 DESC), percentile_disc(0.5) WITHIN GROUP (ORDER BY n),
  percentile_disc('{0,0.07,1}'::float8[]) WITHIN GROUP (ORDER BY x DESC), percentile_disc(0.29) WITHIN GROUP (ORDER BY d * x), percentile_disc(0.5) WITHIN GROUP (ORDER BY f4 * x::float4),
  percentile_cont(0.31) WITHIN GROUP (ORDER BY x * interval '7 seconds' DESC), percentile_disc(0.8) WITHIN GROUP (ORDER BY x * interval '1 hour') FILTER (WHERE n % 3 = 0),
  percentile_cont('{0,0.1,0.25,0.5,0.75,1}'::float8[]) WITHIN GROUP (ORDER BY x), percentile_disc(0.6) WITHIN GROUP (ORDER BY i2), percentile_cont(1) WITHIN GROUP (ORDER BY n % 2)
FROM e, generate_series(1, 700) n, LATERAL (SELECT n * n * i4::bigint % 1009 AS x) s GROUP BY ROLLUP (g) ORDER BY GROUPING(g), g;
-- name: items_of_sorted_arrays
SELECT g, (array_agg(u ORDER BY t, id))[1], (array_agg(tz ORDER BY d DESC, id))[2], (array_agg(c ORDER BY id DESC))[1], (array_agg(c ORDER BY id DESC))[3] || '.',
  (array_agg(f8 ORDER BY m NULLS FIRST, id) FILTER (WHERE b))[1], (array_agg(span ORDER BY id))[9], (array_agg(doc ORDER BY id))[2], (array_agg(m ORDER BY day, id))[1],
  (array_agg(d / 3 ORDER BY u, id))[2], (array_agg(i4 ORDER BY id))[0], (array_agg(key ORDER BY id))[1], array_agg(key ORDER BY id), rank() OVER (ORDER BY (array_agg(t ORDER BY id))[1]),
  (array_agg(ARRAY[id, g] ORDER BY id))[1]
FROM e GROUP BY ROLLUP (g) HAVING (array_agg(id ORDER BY id DESC))[1] > 4 ORDER BY GROUPING(g), g;
-- name: items_of_no_rows
SELECT (array_agg(d ORDER BY id))[1], (array_agg(ts ORDER BY id))[2] FROM e WHERE id > g + 9;
-- name: series_of_times
SELECT id, 'days', n, at FROM e, generate_series(ts, ts + i2 * interval '20 hours', '1 day') WITH ORDINALITY s(at, n)
UNION ALL SELECT id, 'hours', 0, at FROM e, generate_series(tz, tz + interval '26 hours', '6 hours 30 minutes') at
UNION ALL SELECT id, 'dates', 0, at FROM e, generate_series(day, day + i2, interval '2 days') at
UNION ALL SELECT id, 'back', 0, at FROM e, generate_series(ts, ts - interval '2 days', '-1 day') at
UNION ALL SELECT id, 'none', n, at FROM e LEFT JOIN generate_series(ts, ts - interval '1 second', '1 hour') WITH ORDINALITY s(at, n) ON true
ORDER BY 1, 2, 3, 4;
-- name: quotients_against_constants
SELECT a.id, b.id, a.d / b.i2 > 0.1, a.d / b.i2 <= -2.5, a.i2 / 3.0 = 1, a.i2 / 3.0 < 0.33333333333334, a.i2 / 3.0 = 0.33333333333333333333, a.i2 / -7.0 <> -1, a.frac / b.d >= 0.2,
  a.d / nullif(b.frac, 0) < 9999.9, a.i8 / 3.0 > 333333335.66666667, a.d / b.i2 IS DISTINCT FROM 1.1, a.d / b.i2 > NULL, a.u / b.d >= 1, extract(epoch FROM a.span) / 3600 >= 36
FROM e a, e b ORDER BY 1, 2;
-- name: quotient_of_zero_against_a_constant data_error
SELECT id, d / frac > 1 FROM e ORDER BY 1;
