-- After each name stand the stored expressions that the query comes to read.

-- name: path doc ->> ?
SELECT doc ->> 'city', count(*) FROM events WHERE doc ->> 'city' <> 'Bonn' GROUP BY 1 ORDER BY 1;
-- name: containment (doc -> ?) @> ?
SELECT kind, count(*) FROM events WHERE doc -> 'tags' @> '["late"]' AND id > 80000 GROUP BY 1 ORDER BY 1;
-- name: two_and_the_column (doc -> ?) @> ?; doc ->> ?
SELECT id, doc, doc ->> 'city' FROM events WHERE doc -> 'tags' @> '["late"]' AND id % 997 = 0 ORDER BY id;
-- name: numeric (doc ->> ?)::numeric
SELECT sum((doc ->> 'n')::numeric), min((doc ->> 'n')::numeric + 1) FILTER (WHERE id = 997) FROM events WHERE id < 20000;
-- name: view_and_outer_join COALESCE((doc ->> ?), ?)
SELECT name, coalesce(body ->> 'city', 'none'), count(*) FROM kinds LEFT JOIN recent USING (kind) GROUP BY 1, 2 ORDER BY 1, 2;
-- name: window doc ->> ?
SELECT id, rank() OVER (PARTITION BY doc ->> 'city' ORDER BY kind) FROM events WHERE id < 30 ORDER BY id;
-- name: subqueries doc ->> ?
SELECT name, (SELECT count(*) FROM events e WHERE e.kind = k.kind AND id < 3000 AND doc ->> 'city' = 'bern') FROM kinds k ORDER BY 1;
-- name: lateral_is_left_alone
SELECT count(s.d ->> 'city') FROM events e LEFT JOIN LATERAL (SELECT e.doc AS d FROM kinds WHERE kinds.kind = e.kind) s ON true WHERE id < 3000;
-- name: pattern note ~ ?
SELECT count(*) FROM events WHERE note ~ '^(\d)\1$' AND id < 20000;
-- name: zone date_trunc(?, at)
SELECT date_trunc('day', at), count(*) FROM events WHERE id BETWEEN 20000 AND 40000 GROUP BY 1 ORDER BY 1;
-- name: zone_in_a_function local_day(at)
SELECT local_day(at), count(*) FROM events WHERE id < 5000 GROUP BY 1 ORDER BY 1;
-- name: partitions lower(code)
SELECT lower(code), count(*), sum(id) FROM parts GROUP BY 1 ORDER BY 1;
