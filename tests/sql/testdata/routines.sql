-- Queries over routines-data.sql, by a role that owns nothing. Each must be accelerated, unless a reason follows its name.

-- name: scalar
SELECT sum(gross(net)), sum(twice(twice(shop))), max(label(id)) FROM sales WHERE gross(net) > gross(2);
-- name: as_a_key_and_of_an_aggregate
SELECT twice(shop), gross(sum(net)), gross(sum(sum(net)) OVER ()) FROM sales GROUP BY twice(shop) ORDER BY 1;
-- name: as_a_key_of_grouping_sets
SELECT twice(shop), twice(qty), count(*) FROM sales GROUP BY ROLLUP (twice(shop), qty) ORDER BY 1, 2, 3;
-- name: body_like_a_key_of_grouping_sets unsupported_expression
SELECT twice(shop), count(*) FROM sales GROUP BY ROLLUP (shop, shop * 2) ORDER BY 1, 2;
-- name: strict
SELECT id, or_zero(net) FROM sales ORDER BY id;
-- name: defaults_and_names
SELECT sum(scaled(net)), sum(scaled(net, plus => id)), sum(scaled(by => 0.5, n => id)) FROM sales;
-- name: volatile_default unsupported_expression
SELECT sum(jitter(id)) FROM sales;
-- name: polymorphic_and_variadic
SELECT either(shop, -1), either(note, 'none'), among(id, 1, shop, 3) FROM sales ORDER BY id;
-- name: collations
SELECT earlier(note, 'B'), earlier(code, 'B'), earlier(note, 'B' COLLATE "C"), either(code, 'z') < 'a' FROM sales ORDER BY id;
-- name: domains
SELECT sum(per(qty)), sum(per(id % 2 + 1)) FROM sales;
-- name: argument_outside_its_domain data_error
SELECT sum(per(-id)) FROM sales;
-- name: result_outside_its_domain data_error
SELECT sum(per(id)) FROM sales;
-- name: ignored_argument
SELECT ignores(count(*)::int), ignores(2) FROM sales;
-- name: lookups
SELECT shop, shop_name(shop), column_wins(shop), latest(shop), count(*) / total() FROM sales GROUP BY shop ORDER BY shop;
-- name: lookup_as_a_key
SELECT shop_name(shop), count(*) FROM sales GROUP BY shop_name(shop) ORDER BY 1, 2;
-- name: lookup_of_an_aggregate unsupported_expression
SELECT shop_name(min(shop)) FROM sales;
-- name: recursion
SELECT sum(factorial_of(id % 5)) FROM sales;
-- name: volatile_body unsupported_expression
SELECT sum(dice(id)) FROM sales;
-- name: two_statements unsupported_expression
SELECT sum(two_steps(id)) FROM sales;
-- name: own_time_zone unsupported_expression
SELECT max(tokyo(day)) FROM sales;
-- name: sees_its_setting
SELECT max(memory(id)) FROM sales;
-- name: procedural
SELECT band(net), sum(half(net)) FROM sales GROUP BY 1 ORDER BY 1;
-- name: procedural_with_an_effect unsupported_expression
SELECT sum(chatty(id)) FROM sales;
-- name: stable_of_constants
SELECT id * shop_count(1), format('%s %s', note, shop_count(2)) FROM sales WHERE shop < shop_count(shop_count(2)) + 1 ORDER BY id LIMIT shop_count(0);
-- name: stable_of_a_row unsupported_expression
SELECT sum(shop_count(shop)) FROM sales;
-- name: report_without_a_from
SELECT total(), latest(1);
-- name: nothing_to_read no_user_table
SELECT twice(2), two_steps(1);
-- name: report
SELECT * FROM by_month('2025-02-01');
-- name: report_with_ordinality
SELECT * FROM by_month(current_date - 90000) WITH ORDINALITY AS r (m, t) WHERE t > 100;
-- name: rows_of_a_table
SELECT s.*, to_json(s) FROM of_shop(1) s;
-- name: lateral
SELECT shops.id, s.id, s.net FROM shops LEFT JOIN of_shop(shops.id * 2 + 1, 2) s ON true ORDER BY 1, 2;
-- name: composite_with_a_modifier
SELECT * FROM pairs() ORDER BY 1;
-- name: strict_set
SELECT shop, i FROM (SELECT DISTINCT shop FROM sales) s, ids(shop) i ORDER BY 1, 2;
-- name: set_among_targets
SELECT id, ids(id) FROM shops ORDER BY id DESC;
-- name: one_row_or_nulls
SELECT * FROM span(1) a, span(77) b, total() t, twice(4);
-- name: return_query
SELECT * FROM counts('2025-03-01');
-- name: variable_conflict unsupported_expression
SELECT count(shop) FROM conflict();
-- name: variable_conflict_settled
SELECT count(shop) FROM settled();
-- name: return_query_of_another_type unsupported_expression
SELECT * FROM mistyped();
-- name: return_query_of_a_domain unsupported_expression
SELECT * FROM of_domain();
-- name: mistake_in_the_body data_error
SELECT * FROM ungrouped();
-- name: own_search_path
SELECT * FROM net_here() a, net_there() b, current_setting('search_path');
-- name: name_in_a_literal unsupported_expression
SELECT * FROM table_there();
-- name: unused_column_needs_its_privilege data_error
SELECT count(id) FROM secrets();
-- name: definer
SELECT id, initcap(initial), who FROM initials() WHERE 1 / id > 0;
-- name: definer_that_would_ask unsupported_expression
SELECT count(*) FROM sales WHERE guessed(shop);
-- name: definer_of_a_closed_schema
SELECT count(*) FROM sales WHERE has_key(shop);
-- name: definer_that_sees_its_role
SELECT count(*) FROM sales WHERE may_read(shop);
-- name: call_within_a_definer
SELECT max(whoami(shop)), max(whoami_within(shop)) FROM sales;
-- name: operator_for_a_domain_elsewhere
SELECT count(*) FROM sales JOIN shops ON shops.id = shop WHERE note = 'a' AND qty = 1 AND sales.id IN (1, 2, 9);
-- name: operator_for_a_domain unsupported_expression
SELECT count(*) FROM sales a JOIN (SELECT qty FROM sales) b USING (qty);
-- name: operator_for_a_domain_and_a_literal unsupported_expression
SELECT count(*) FROM sales WHERE qty = '1';
