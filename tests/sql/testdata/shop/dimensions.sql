-- Joins in which a small table's expressions are computed before the join.

-- name: keys_of_a_missing_side
SELECT p.attributes ->> 'color', p.tags && '{eco}', 'sale' = ANY (p.tags), 'sale' <> ALL (p.tags), cardinality(p.tags), p.tags[1],
  coalesce(upper(p.brand), 'none'), p.brand = ANY ('{}'), count(*)
FROM order_items i LEFT JOIN products p ON p.id = i.product_id AND p.id % 3 = 0 GROUP BY 1, 2, 3, 4, 5, 6, 7, 8 ORDER BY 1, 2, 3, 4, 5, 6, 7, 8;
-- name: full_join_and_operands_of_aggregates
SELECT i.quantity, sum(p.weight_kg::numeric * i.quantity), min(md5(p.sku)), count(*) FILTER (WHERE p.name ~* 'a.*e'), count(p.attributes -> 'color')
FROM order_items i FULL JOIN products p ON p.id = i.product_id AND i.quantity > 2 GROUP BY 1 ORDER BY 1;
-- name: one_expression_twice_in_grouping_sets
SELECT lower(p.brand), p.attributes ->> 'color', grouping(lower(p.brand)), count(DISTINCT lower(p.brand)), sum(i.quantity)
FROM products p JOIN order_items i ON i.product_id = p.id GROUP BY ROLLUP (1, 2) ORDER BY 3, 1, 2, 5;
-- name: two_roles_and_a_filtered_subquery
SELECT initcap(a.attributes ->> 'color'), b.attributes ->> 'color', array_to_string(b.tags[1:2], '+'), count(*)
FROM order_items i JOIN products a ON a.id = i.product_id LEFT JOIN (SELECT id + 1 AS next, attributes, tags FROM products WHERE id % 2 = 0) b ON b.next = i.product_id
WHERE a.attributes ? 'color' GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;
-- name: rows_without_grouping
SELECT i.order_id, i.line_no, translate(p.sku, '-', '_'), rank() OVER (ORDER BY p.attributes #>> '{size_cm,w}')
FROM order_items i JOIN products p ON p.id = i.product_id WHERE i.order_id % 97 = 0 ORDER BY 1, 2;
-- name: cast_that_fails_for_rows_that_are_not_joined
SELECT CASE WHEN p.id < 0 THEN (p.attributes ->> 'color')::int END, count(*) FROM order_items i JOIN products p ON p.id = i.product_id GROUP BY 1;
