package sql

import "maps"

// These productions try DuckDB's optimizer, where the others try its functions. Every <rel> has the columns a, b, f, s
// and n, so that they nest freely. Its two operands are l and r, and a filter's one is x.
func init() {
	const all = `a, b, f, s, n`
	maps.Copy(grammar, map[string]string{
		"base": `r; r; r; full_r; one_r; no_r`,
		"rel": `SELECT ` + all + ` FROM <base>; SELECT ` + all + ` FROM <base>; SELECT ` + all + ` FROM r WHERE id > 50 |
			SELECT * FROM (<rel>) x WHERE <test>; SELECT * FROM (<rel>) x WHERE <test>; SELECT <key> a, <key> b, f, <word> s, n FROM (<rel>) x;
			SELECT <mix> FROM (<rel>) l <join> (<rel>) r ON <on>; SELECT <mix> FROM (<rel>) l <join> (<rel>) r ON l.a = r.a AND <on>;
			SELECT <mix> FROM (<rel>) l <join> (<rel>) r ON l.b = r.a AND <on> WHERE <on>; SELECT <mix> FROM (<rel>) l, (<rel>) r WHERE <on>;
			SELECT a, l.b, r.f, l.s, r.n FROM (<rel>) l <join> (<rel>) r USING (a);
			SELECT l.a, r.b, l.f, concat(r.f, r.n) s, l.n FROM (<rel>) l <join> twin r ON l.f = r.f AND l.n = r.n;
			SELECT <mix> FROM (<rel>) l LEFT JOIN LATERAL (SELECT * FROM (<rel>) r WHERE <on> ORDER BY 1, 2, 3, 4, 5 <cut>) r ON <on>;
			(<rel>) <setop> (<rel>); (<rel>) <setop> (<rel>); (<rel>) EXCEPT SELECT ` + all + ` FROM twin; (<rel>) EXCEPT ALL SELECT ` + all + ` FROM twin;
			SELECT a, 1 b, f, 'ab' s, 7::numeric n FROM (SELECT a, f FROM (<rel>) x EXCEPT SELECT a, f FROM twin) x;
			SELECT a, 1 b, f, 'ab' s, 7::numeric n FROM (SELECT a, f FROM (<rel>) x EXCEPT ALL SELECT a, f FROM twin) x;
			SELECT a, b, 1::float8 f, s, 7::numeric n FROM (SELECT a, b, s FROM (<rel>) x <setop> SELECT b, a, s FROM (<rel>) x) x;
			SELECT * FROM (<rel>) x ORDER BY 1 <dir>, 2, 3 <dir>, 4, 5 <cut>; SELECT DISTINCT * FROM (<rel>) x;
			SELECT DISTINCT ON (a) * FROM (<rel>) x ORDER BY a, b <dir>, f, s, n;
			SELECT a, <total> b, f, min(s) s, max(n) n FROM (<rel>) x GROUP BY <sets>;
			SELECT <total> a, <total> b, min(f) f, max(s) s, min(n) n FROM (<rel>) x;
			SELECT a, <total> b, max(f) f, s, n FROM (<rel>) x GROUP BY a, s, n HAVING <total> <op> 2;
			SELECT a, <place> b, f, s, n FROM (<rel>) x; SELECT a, generate_series(1, b % 4) b, f, s, n FROM (<rel>) x;
			WITH w AS (<rel>) SELECT <mix> FROM w l <join> (SELECT * FROM w x WHERE <test>) r ON l.a = r.b`,
		"mix": `l.a, r.b, l.f, r.s, l.n; r.a, l.b, r.f, l.s, r.n; l.*; r.*; coalesce(l.a, r.a) a, r.a b, r.f, l.s, l.n`,
		"key": `x.a; x.b; 2 | (x.a + x.b); coalesce(x.a, 0); nullif(x.b, 2); CASE WHEN <test> THEN <key> END; greatest(x.a, x.b); (<test>)::int;
			(SELECT max(l.b) FROM (<rel>) l WHERE l.a = x.a); (SELECT count(*)::int FROM (<rel>) l WHERE l.b <op> x.a)`,
		"word": `x.s; 'ab'::text | CASE WHEN <test> THEN <word> END; coalesce(x.s, 'c'); x.f::text; x.n::text`,
		"test": `x.a <op> 2; x.b <op> x.a; x.b IS NULL; x.a IS NOT NULL; x.f::text = '-0'; x.n::text = '1.0'; x.f = 0; x.n = 1; x.s = 'ab'; x.a > 50; x.b < 50 |
			<key> <op> <key>; (<test> AND <test>); (<test> OR <test>); NOT (<test>); (<test>) IS NOT FALSE; <word> LIKE '%a%'; <word> IN ('ab', 'c');
			<key> IS DISTINCT FROM <key>; <key> NOT IN (1, 3); <key> BETWEEN 0 AND 9; scale(x.n) = 1; atan2(x.f, -1) < 0;
			<key> <op> ANY (SELECT b FROM (<rel>) l); <key> <op> ALL (SELECT a FROM (<rel>) l); x.f IN (SELECT f FROM twin); x.n IN (SELECT n FROM twin);
			EXISTS (SELECT FROM (<rel>) l WHERE l.a = x.b); NOT EXISTS (SELECT FROM (<rel>) l WHERE l.a = x.a AND l.b <op> x.b);
			x.a NOT IN (SELECT b FROM (<rel>) l WHERE l.s = x.s)`,
		"on": `l.a = r.b; l.b <op> r.b; l.f = r.f; l.s = r.s; r.a > 50; l.b IS NULL; r.b IS NULL; true; l.a IS NOT DISTINCT FROM r.a |
			(<on> AND <on>); (<on> OR <on>); r.b <op> ANY (SELECT a FROM (<rel>) x); l.a <op> ALL (SELECT b FROM (<rel>) x); coalesce(r.a, 1) = l.b;
			EXISTS (SELECT FROM (<rel>) x WHERE x.a = l.b); NOT EXISTS (SELECT FROM (<rel>) x WHERE x.b = r.b); l.b = (SELECT min(a) FROM (<rel>) x)`,
		"cut":   `LIMIT 1; LIMIT 1; LIMIT 3; LIMIT 9; LIMIT 0; LIMIT 2 OFFSET 1; OFFSET 2`,
		"total": `count(*)::int; count(b)::int; min(b); max(a); sum(b)::int; count(DISTINCT b)::int | (count(*) FILTER (WHERE <test>))::int`,
		"sets":  `a, f; a, f; ROLLUP (a, f); CUBE (f, a); GROUPING SETS ((a), (f), (), ())`,
		"place": `rank() OVER (PARTITION BY f ORDER BY a <dir>)::int; count(*) OVER (PARTITION BY a)::int; sum(b) OVER (ORDER BY a)::int; max(b) OVER ();
			row_number() OVER (PARTITION BY a ORDER BY b <dir>, f, s, n)::int`,
		"plan": `SELECT * FROM (<rel>) x ORDER BY 1, 2, 3, 4, 5; SELECT * FROM (<rel>) x WHERE <test> ORDER BY 1, 2, 3, 4, 5;
			SELECT a, f FROM (<rel>) x ORDER BY 1 <dir>, 2 <cut>; SELECT count(*), count(a), sum(b), min(f) FROM (<rel>) x WHERE <test>`,
	})
}
