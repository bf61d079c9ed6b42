-- Queries over everyday-data.sql and edges.sql. Each must be accelerated, unless its name is followed by the reason why not.

-- name: rows_by_partition
SELECT tableoid::regclass::text, count(*) FROM sale GROUP BY 1 ORDER BY 1;
-- name: tableoid_in_every_place
SELECT s.tableoid::regclass, e.tableoid, count(*), min(s.tableoid) FROM sale s LEFT JOIN e USING (id) WHERE s.tableoid <> 'sale_old'::regclass OR id < 5
GROUP BY s.tableoid, 2 ORDER BY 1, 2;
-- name: tableoid_is_not_among_all_columns
SELECT tableoid::regclass, to_jsonb(s) - 'fee', s.* FROM sale_old s ORDER BY id;
-- name: today
SELECT count(*) FILTER (WHERE day < 'today'), count(*) FILTER (WHERE day::timestamptz > 'now'), max(date 'tomorrow' - day), bool_or(stay << '[yesterday,)') FROM sale;
-- name: money
SELECT id % 4, sum(fee), min(fee), max(fee), sum(DISTINCT fee), sum(fee) / count(*), sum(fee::numeric), count(*) FILTER (WHERE fee > '1000'), sum(fee * 2) FROM sale GROUP BY 1 ORDER BY 2;
-- name: money_in_order
SELECT fee, fee::text AS shown, sum(fee) OVER (ORDER BY id) FROM sale ORDER BY fee DESC, id;
-- name: recordset
SELECT l.sku, sum(l.n), sum(price), max("on"), min(note), bool_or(ok), count(tags) FROM sale,
  jsonb_to_recordset(doc -> 'lines') AS l (sku int, n int8, price numeric(6, 1), "on" date, note text, ok bool, tags jsonb) GROUP BY 1 ORDER BY 1;
-- name: recordset_beneath_an_outer_join
SELECT id, l.* FROM sale LEFT JOIN jsonb_to_recordset(CASE WHEN id > 2 THEN doc -> 'lines' END) AS l (sku text, n jsonb) ON sku <> '7' ORDER BY id;
-- name: record
SELECT id, r.* FROM sale, jsonb_to_record(doc -> 'lines' -> 0) AS r (sku int2, price float8, missing uuid) ORDER BY id;
-- name: records_that_are_asked
SELECT id, l.* FROM (SELECT * FROM sale WHERE id % 5 > 0 LIMIT 99) s, json_to_recordset((doc -> 'lines')::json) AS l (sku positive, tags text[], note varchar(2), "on" timestamptz) ORDER BY id, sku;
-- name: record_with_a_bad_field_that_is_not_read data_error
SELECT count(*) FROM sale, jsonb_to_recordset(doc -> 'lines') AS l (sku int, note int);
-- name: record_that_is_no_object data_error
SELECT count(*) FROM sale, jsonb_to_record(doc -> 'lines') AS l (sku int);
-- name: own_aggregates
SELECT id % 3, first(day ORDER BY id DESC), tally(*), own.sum(id), own.sum(id) FILTER (WHERE false), first(first(fee ORDER BY id)) OVER (ORDER BY id % 3 DESC) FROM sale GROUP BY 1 ORDER BY 1;
-- name: own_aggregate_over_a_sorted_subquery
SELECT first(id) FROM (SELECT * FROM sale ORDER BY day DESC, id) s;
-- name: aggregate_that_reads_tables unsupported_expression
SELECT peeking(id) FROM sale;
-- name: fields
SELECT (home).city, (home).seen[1], count(*), sum((s.home).zip), max((s).id) FROM sale s GROUP BY 1, 2 ORDER BY 1, 2;
-- name: all_fields
SELECT zip, city FROM (SELECT id, (home).* FROM sale) s ORDER BY id;
-- name: composite_nulls
SELECT id, home IS NULL, home IS NOT NULL, (id, fee) IS NOT NULL, home IS DISTINCT FROM lag(home) OVER (ORDER BY id), home = ('B1', id % 4, '{2025-01-01}')::address FROM sale ORDER BY id;
-- name: slices
SELECT grid[2][2], grid[:1]::text, grid[2:][id % 3:]::text, grid[1:2][2]::text, (grid[:][2:])[1][1], spot[1] FROM sale ORDER BY id;
-- name: slice_in_binary unsupported_expression
SELECT grid[:1] FROM sale ORDER BY id;
-- name: ranges
SELECT lower(stay), upper(load), stay * '[2025-01-02,2025-01-05)', stay @> day, load @> 2.5::float8, slots @> 5, slots && int4range(4, id), range_merge(slots) FROM sale WHERE id > 4 ORDER BY id;
-- name: aggregates_of_ranges
SELECT id % 2, range_agg(stay), range_intersect_agg(slots), count(DISTINCT stay), count(*) FILTER (WHERE slots = '{[0,4),[6,7)}' OR slots = int4multirange(int4range(1, id + 1))) FROM sale GROUP BY 1 ORDER BY 1;
-- name: unnested_multirange
SELECT r, count(*) FROM sale, unnest(slots) r GROUP BY 1 ORDER BY 1;
-- name: frames_over_floats
SELECT id, count(*) OVER (ORDER BY f8 RANGE BETWEEN 1 PRECEDING AND 0.1 FOLLOWING), count(*) OVER (ORDER BY f4 DESC RANGE BETWEEN 0.75 PRECEDING AND 1e-9 PRECEDING) FROM e ORDER BY id;
-- name: frames_over_nan_and_infinity
SELECT id, count(*) OVER (ORDER BY f4 RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING), count(*) OVER (ORDER BY f4 DESC RANGE BETWEEN 1 FOLLOWING AND 2 FOLLOWING) FROM wild ORDER BY id;
-- name: frames_over_intervals_and_times
SELECT id, count(*) OVER (ORDER BY span RANGE BETWEEN '1 month 1 day' PRECEDING AND '22 hours' FOLLOWING), sum(id) OVER (ORDER BY tm DESC RANGE BETWEEN '1 day 7 hours' PRECEDING AND '9 hours' FOLLOWING) FROM e ORDER BY id;
-- name: order_using
SELECT id FROM e ORDER BY g USING >, t USING <;
-- name: records_of_a_composite_type
SELECT id, a.*, to_jsonb(a), r.zip FROM sale, jsonb_populate_record(home, jsonb_build_object('zip', id)) a (town),
  jsonb_populate_recordset(NULL::address, '[{"zip": 1}, {}]') WITH ORDINALITY r ORDER BY id, ordinality;
