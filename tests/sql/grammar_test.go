package sql

import (
	"math/rand/v2"
	"regexp"
	"strings"
)

// grammar gives each symbol its productions, in which <symbol> is another symbol. Those before "|" end the
// recursion. Floats are only summed where any order gives the same bytes, and equal values that print
// differently are never left to stand for one another.
var grammar = map[string]string{
	"int": `i2; i4; i8; g; id; 2; 0; (-3); NULL::int | (<int> + <int>); (<int> - <int>); (<int> * <int>); (<int> / <int>); (<int> % <int>);
		abs(<int>); length(<text>); strpos(<text>, <text>); <num>::int; <float>::int8; <bool>::int; (<date> - <date>); length(c);
		coalesce(<int>, <int>); nullif(<int>, <int>); greatest(<int>, <int>); cardinality(<array>); ids[<int>::int]; array_length(<array>, 1); width_bucket(<num>, -2.5, 100, 41); masklen(<ip>); family(<ip>);
		 CASE <int> WHEN 1 THEN <int> WHEN 2 THEN <int> END;
		(SELECT count(*) FROM e s WHERE s.g = x.g); (SELECT max(s.i4) FROM e s WHERE s.id < x.id);
		(<int> & <int>); (<int> # <int>); (<int> >> g); mod(<int>, <int>); (- <int>); ascii(<text>); octet_length(<text>); num_nulls(<any>, <any>); least(<int>, <int>, <int>);
		width_bucket(<float>, 0, 10, 4); width_bucket(<num>, ARRAY[0, 1.1, 100]); width_bucket(<date>, '{2021-01-03,2024-02-29}'::date[]); <int>::int2; jsonb_array_length(<json>)`,
	"num": `d; u; frac; 1.50; 0.001; 100::numeric; NULL::numeric | (<num> + <num>); (<num> - <int>); (<num> * <num>); (<num> / <num>); (<num> % <num>);
		(<num> / 2); (<num> / 100.0); (<int> / -0.25); (<num> / 10000);
		(- <num>); abs(<num>); round(<num>); round(<num>, 3); round(<num>, g); trunc(<num>, 1); floor(<num>); ceil(<num>); <int>::numeric; <num>::numeric(9,3);
		<float>::numeric; sqrt(abs(<num>)); extract(<unit> FROM <ts>); extract(<unit> FROM <tz>); extract(epoch FROM <span>); extract(<unit> FROM <span>); coalesce(<num>, <num>);
		least(<num>, <num>); nullif(<num>, <num>); CASE WHEN <bool> THEN <num> ELSE <int> END; (doc ->> 'n')::numeric;
		(SELECT sum(s.u) FROM e s WHERE s.g = x.g); (SELECT avg(s.d) FROM e s); (SELECT s.u FROM e s WHERE s.id > x.id ORDER BY s.t, s.id LIMIT 1);
		div(<num>, <num>); sign(<num>); trunc(<num>); round(<num>, -1); greatest(<num>, <int>); (<num> * <int> / <int>); <num>::numeric(20,0); <text>::numeric; <num>::money::numeric;
		extract(<field> FROM <tz>); extract(<field> FROM <ts>); extract(<unit> FROM tm); extract(doy FROM <date>); (<json> -> 'n')::numeric; power(<num>, 2)`,
	"float": `f8; f4; 0.25::float8 | (<float> + <float>); (<float> * <float>); (<float> / <float>); (<float> - <num>); <int>::float8; <num>::float8; <float>::float4;
		round(<float>::float8); floor(<float>::float8); abs(<float>); date_part('epoch', <tz>); date_part('month', <ts>); date_part('epoch', <span>);
		 coalesce(<float>, <float>); ln(abs(<float>::float8) + 1);
		sqrt(abs(<float>)); trunc(<float>); sign(<float>); (- <float>); greatest(<float>, <float>); nullif(<float>, 0); date_part('<field>', <tz>); <text>::float8`,
	"text": `t; v; c; 'ab'::text; ''::text; NULL::text | (<text> || <text>); (<text>::text || <int>); upper(<text>); lower(<text>); trim(<text>); left(<text>, <int>::int);
		substr(<text>, 2, 3); replace(<text>, 'a', <text>); <num>::text; <int>::text; <bool>::text; m::text; <text>::char(3); <text>::varchar(2); <date>::text; <span>::text;
		to_char(<tz>, 'YYYY-MM-DD HH24'); to_char(<ts>, 'Mon YY'); concat(<text>, <num>, <bool>); initcap(<text>); (doc ->> 'k'); (doc #>> '{o,k}'); jsonb_typeof(doc);
		<ts>::text; <tz>::text; concat_ws('|', <float>, <span>, tm); host(<ip>); network(<ip>)::text; to_char(<tz>, 'FMDay IW am');
		tags[1]; coalesce(<text>, <text>); nullif(<text>, <text>); CASE WHEN <bool> THEN <text> ELSE <text> END; regexp_replace(<text>, '[a-e]+', '-');
		regexp_replace(<text>, '^.\w*', '', 'g'); regexp_replace(<text>, '\D', '&', 'g'); rpad(<text>, 4, '.');
		split_part(<text>, ' ', <int>::int); translate(<text>, 'abé', 'X'); right(<text>, <int>::int); lpad(<text>, 7); reverse(<text>); md5(<text>); rtrim(<text>, <text>);
		format('%s|%s', <any>, <text>); concat(<any>, <any>); substring(<text> FROM '[a-e](.)'); substr(<text>, <int>::int); array_to_string(<array>, <text>); <any>::text;
		(<json> ->> <int>::int); <json>::text; greatest(<text>, <text>); <text>::bpchar; <text>::name::text; (regexp_match(<text>, '(\w)\w'))[1]; to_char(<date>, 'Q DDD TMMon')`,
	"date": `day; date '2024-02-29' | (<date> + <int>::int); <ts>::date; <tz>::date; coalesce(<date>, <date>); greatest(<date>, <date>);
		make_date(<int>::int, g, <int>::int);
		(<date> - <int>::int); <date>::text::date; least(<date>, <date>)`,
	"ts": `ts; timestamp '2024-03-10 02:30' | (<ts> + <span>); (<date> - <span>); date_trunc('<unit>', <ts>); (<tz> AT TIME ZONE <zone>); <tz>::timestamp; <date>::timestamp;
		date_bin('90 minutes', <ts>, timestamp '2001-01-01'); (<date> + tm)`,
	"tz": `tz; timestamptz '2024-11-03 05:59+00' | (<tz> + <span>); (<tz> - <span>); date_trunc('<unit>', <tz>); (<ts> AT TIME ZONE <zone>); <ts>::timestamptz;
		date_trunc('month', <date>); coalesce(<tz>, <ts>); date_trunc('day', <tz>, <zone>); to_timestamp(<float>)`,
	"span": `span; interval '1 day'; interval '-1 month 90 minutes' | (<ts> - <ts>); (<tz> - <tz>); (<span> + <span>); (<span> * <int>); (<span> / 3); (- <span>); age(<ts>, <ts>);
		age(<tz>, <tz>); age(<date>);
		(<span> / <float>); (<span> * <float>); (<span> - <span>); date_trunc('day', <span>); (tm - time '09:00'); coalesce(<span>, <span>); (<date> - <ts>)`,
	"ip": `ip; inet '10.1.0.0/16' | set_masklen(<ip>, 12); coalesce(<ip>, <ip>)`,
	"array": `tags; ids | (ids || <int>::int); (tags || <text>::text); ARRAY[<text>::text, <text>]; ARRAY[<int>, <int>];
		string_to_array(<text>, 'a'); ids[1:2]`,
	"json":  `doc | (<json> -> 'o'); (<json> -> 'a'); (<json> -> 1); (<json> #> '{a,1}'); coalesce(<json>, '{"n": 2.50}'); to_jsonb(<any>)`,
	"field": `dow; isodow; doy; isoyear; decade; century; milliseconds; microseconds; epoch`,
	"ends":  `'[]'; '[)'; '(]'`,
	"unit":  `year; quarter; month; week; day; hour; minute; second`,
	"zone":  `'America/New_York'; 'Europe/Berlin'; 'UTC'; 'Asia/Kolkata' | CASE WHEN <bool> THEN 'America/New_York' ELSE 'Europe/London' END`,
	"op":    `=; <>; <; <=; >; >=`,
	"bool": `b; true; (m > 'sad'); (doc ? 'k') | (<int> <op> <int>); (<num> <op> <num>); (<int> <op> <num>); (<float> <op> <float>); (<text> <op> <text>);
		(tc <op> <text>); (<date> <op> <ts>); (<tz> <op> <tz>); (<tz> <op> <date>); (<span> <op> <span>); (<bool> AND <bool>); (<bool> OR <bool>); (NOT <bool>);
		(<any> IS NULL); (<bool> IS NOT TRUE); (<num> IS DISTINCT FROM <num>); (<int> BETWEEN <int> AND <int>); (<num> IN (1.1, 100, <num>)); (<text> NOT IN ('ab', '12'));
		(<text> LIKE '%a%'); (<text> ILIKE 'V_N%'); (<text> ~ '^[a-z]'); (<text> = ANY (tags)); (<int> = ANY ('{1,2,NULL}')); (<text> <> ALL ('{ab,12}'));
		((<int>, <num>) <op> (<int>, <num>)); (<num> IN (SELECT u FROM e)); (<int> NOT IN (SELECT i2 FROM e WHERE id <> 5)); (<num> <op> ALL (SELECT d FROM e WHERE g = 1));
		((<ts>, <ts>) OVERLAPS (<ts>, <span>)); ((<tz>, <span>) OVERLAPS (<tz>, <tz>)); (<ip> << <ip>); (<ip> >>= <ip>); (<int> <> ALL (ids)); (tags && '{a,c}'); (ids @> '{1}');
		(numrange(0, 2.5, '(]') @> <num>); (<date> <@ daterange('2021-01-03', NULL)); (doc -> 'n' = '1.1'); (doc ?| '{a,k,NULL}');
		EXISTS (SELECT FROM e s WHERE s.g = x.g AND s.id <> x.id); ((<int>, <bool>) IN (SELECT g, b FROM e)); (doc @> '{"k": "x"}'); (key <op> '7fffffff-0000-0000-0000-000000000001');
		((<num> / <num>) <op> 0.5); ((<num> / <int>) <op> -2.50); (daterange(least(day, <date>), day, <ends>) @> <date>); (tsrange(ts, ts + interval '1 hour', <ends>) && tsrange(<ts>, NULL));
		(tstzrange(<tz>, NULL, <ends>) @> <tz>); starts_with(<text>, <text>); (<text> LIKE <text>); (<text> ~* 'é|B$'); (<text> LIKE ANY ('{a%,_b}')); (<json> <op> <json>); (<json> <@ doc);
		(<num> <op> ANY ('{1.1,100}')); isfinite(<ts>); (<float> IN (2.5, 0, <float>)); (<span> IS DISTINCT FROM <span>); (c <op> <text>); (<date> BETWEEN SYMMETRIC <ts> AND <tz>)`,
	"any":   `m; key; doc; tags; tm | <array>; ARRAY[<num>, <int>]; <ip>; <int>; <num>; <num>; <float>; <text>; <text>; <date>; <ts>; <tz>; <span>; <bool>`,
	"exact": `m; key; g; c | <int>; <text>::text; <date>; <tz>; <bool>; round(<num>, 1)`,
	"dir":   `ASC; DESC; NULLS FIRST; DESC NULLS LAST`,
	"plain": `count(*) | count(<any>); sum(<int>); sum(<num>); avg(<int>); avg(<num>); min(<int>); max(<text>::text); min(<tz>); max(round(<num>, 2)); max(m); bool_or(<bool>);
		sum(<span>); avg(<span>); stddev(<int>); var_pop(<num>); sum(f8); avg(f4); sum(f4); bit_or(<int>)`,
	"agg": `<plain> | <plain>; <plain> FILTER (WHERE <bool>); count(DISTINCT <any>); sum(DISTINCT <int>); string_agg(<text>, ',' ORDER BY <any> <dir>, id);
		array_agg(<any> ORDER BY id DESC); array_agg(DISTINCT <exact>); string_agg(DISTINCT v, ',' ORDER BY v DESC);
		 percentile_cont(0.3) WITHIN GROUP (ORDER BY <num>); jsonb_agg(<any> ORDER BY id);
		percentile_cont(0.4) WITHIN GROUP (ORDER BY <tz> - tz <dir>); percentile_cont('{0.5,1}'::float8[]) WITHIN GROUP (ORDER BY <float> + 0 <dir>); sum(DISTINCT <int> * 1e30);
		percentile_disc(0.5) WITHIN GROUP (ORDER BY <exact> DESC); mode() WITHIN GROUP (ORDER BY <exact>); round(100.0 * count(<any>) / count(*), 2); coalesce(sum(<num>), 0);
		(array_agg(<any> ORDER BY <exact> <dir>, id))[1]; (array_agg(<num> ORDER BY id) FILTER (WHERE <bool>))[2]; bit_xor(<int>); regr_count(<float>, f8); avg(DISTINCT <int>);
		percentile_disc('{0,0.5,NULL}'::float8[]) WITHIN GROUP (ORDER BY <exact>); percentile_cont(0.75) WITHIN GROUP (ORDER BY <int> <dir>) FILTER (WHERE <bool>);
		(sum(<num>) / sum(<int>) > 1); stddev_pop(<num>); min(<span> * 0 + id * interval '1 day'); max(<date>); min(<ip>); jsonb_object_agg(id, <any>)`,
	"frame": `ROWS 1 PRECEDING; ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING; GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE CURRENT ROW; RANGE UNBOUNDED PRECEDING`,
	"over":  `OVER (ORDER BY id) | OVER (PARTITION BY <any> ORDER BY id <frame>); OVER (ORDER BY <any> <dir>, id); OVER (PARTITION BY g ORDER BY <any>, id <frame>)`,
	"window": `row_number() <over> | <plain> <over>; lag(<any>) <over>; lead(<num>, 2, <num>) <over>; first_value(<any>) <over>; nth_value(<any>, 2) <over>; ntile(3) <over>;
		dense_rank() OVER (ORDER BY <any> <dir>); cume_dist() OVER (PARTITION BY b ORDER BY <any>); sum(i4) OVER (ORDER BY <int> <dir> RANGE BETWEEN 2 PRECEDING AND 3 FOLLOWING);
		count(*) OVER (ORDER BY <ts> RANGE interval '1 year' PRECEDING)`,
	"table": `e; e; e; wild`,
	"join":  `JOIN; LEFT JOIN; RIGHT JOIN; FULL JOIN`,
	"setop": `UNION; UNION ALL; INTERSECT; EXCEPT; EXCEPT ALL; INTERSECT ALL`,
	"fact":  `count(*); count(part); sum(n); sum(amount); avg(amount); max(part); sum(part) FILTER (WHERE n > 99) | sum(n * <int>); sum(amount * <num>); count(<any>)`,
	"star": `SELECT <exact>, <fact>, <fact> FROM facts <join> <table> x ON ref = id GROUP BY 1 ORDER BY 1;
		SELECT <exact>, g, part, <fact> FROM <table> x <join> facts ON ref = id WHERE <bool> GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;
		SELECT min(ref), <fact> FROM facts <join> e x ON ref = id AND <bool> GROUP BY <any>, key, m HAVING <fact> > 0 ORDER BY 1, 2;
		SELECT n, <any> FROM facts <join> <table> x ON ref = id WHERE n IS NULL OR n % 29 = 0 ORDER BY 1, id;
		SELECT g, part, <fact> FROM facts <join> e x ON part = g GROUP BY ROLLUP (g, part) ORDER BY grouping(g, part), 1, 2`,
	"query": `SELECT id, <any> FROM <table> x ORDER BY id; SELECT id, <any>, <any> FROM <table> x ORDER BY id; SELECT id FROM <table> x WHERE <bool> ORDER BY id;
		SELECT id, <any> FROM <table> x ORDER BY <any> <dir>, <any>, id LIMIT 4 OFFSET 1; SELECT <agg>, <agg> FROM <table> x WHERE <bool>;
		SELECT <exact>, <agg> FROM <table> x GROUP BY 1 ORDER BY 1 <dir>; SELECT min(id), count(*) FROM <table> x GROUP BY <any>, b ORDER BY 1;
		SELECT k, b, grouping(k, b), <agg> FROM (SELECT <exact> AS k, * FROM <table> x) x GROUP BY CUBE (k, b) HAVING count(*) < 5 ORDER BY 3, 1, 2;
		SELECT id, <window> FROM <table> x ORDER BY id; SELECT DISTINCT <exact> FROM <table> x ORDER BY 1;
		SELECT id, item FROM <table> x, unnest(<array>) item WHERE <bool> ORDER BY 1, 2;
		SELECT id, n FROM (SELECT id, row_number() OVER (PARTITION BY <exact> ORDER BY <any> <dir>, id) n FROM <table> x) s WHERE n <= 2 ORDER BY 1;
		SELECT id, k FROM (SELECT id, g, <text> AS k FROM <table> x) s ORDER BY k <dir>, g, id LIMIT 3 OFFSET 1;
		SELECT DISTINCT ON (b) id, <any> FROM <table> x ORDER BY b, <any> <dir>, id;
		SELECT id, at FROM (SELECT id, <tz> AS k FROM e x) s, generate_series(k, k + interval '3 days', interval '20 hours') at WHERE isfinite(k) ORDER BY 1, 2;
		SELECT <exact>, <agg> FROM e x, generate_series(1, g) GROUP BY 1 HAVING <plain> IS NOT NULL ORDER BY 1 LIMIT 3;
		SELECT l.id, r.id, l.p, r.p FROM (SELECT id, <num> AS k, <any> AS p FROM e x) l <join> (SELECT id, <num> AS k, <any> AS p FROM e x) r USING (k) ORDER BY 1, 2;
		SELECT <int> AS k, <text>::text FROM e x <setop> SELECT <int>, <text>::text FROM <table> x ORDER BY 1, 2;
		WITH w AS (SELECT id, g, <num> AS n FROM <table> x) SELECT l.id, sum(r.n), avg(l.n - r.n) FROM w l LEFT JOIN w r ON l.g = r.g GROUP BY 1 ORDER BY 1;
		SELECT x.id, l.* FROM e x LEFT JOIN LATERAL (SELECT s.id, <any> FROM (SELECT id, g AS sg FROM e) s WHERE sg = x.g ORDER BY s.id LIMIT 2) l ON true ORDER BY 1, 2`,
}

var symbolMark = regexp.MustCompile(`<([a-z]+)>`)

// phrase is a production with its parts.
type phrase struct {
	symbol, text string
	parts        []*phrase
}

func productions(symbol string) (leaves, all []string) {
	split := func(text string) (list []string) {
		for p := range strings.SplitSeq(text, ";") {
			list = append(list, strings.TrimSpace(p))
		}
		return list
	}
	text := strings.Join(strings.Fields(grammar[symbol]), " ")
	simple, _, _ := strings.Cut(text, " | ")
	return split(simple), split(strings.Replace(text, " | ", ";", 1))
}

func generate(random *rand.Rand, symbol string, depth int) *phrase {
	leaves, choices := productions(symbol)
	if depth <= 0 || random.IntN(5) == 0 && symbol != "any" {
		choices = leaves
	}
	p := &phrase{symbol: symbol, text: choices[random.IntN(len(choices))]}
	for _, mark := range symbolMark.FindAllStringSubmatch(p.text, -1) {
		if mark[0] == p.text {
			depth++
		}
		p.parts = append(p.parts, generate(random, mark[1], depth-1))
	}
	return p
}

func (p *phrase) String() string {
	next := -1
	return symbolMark.ReplaceAllStringFunc(p.text, func(string) string {
		next++
		return p.parts[next].String()
	})
}

// shrink replaces parts by shorter ones for as long as the query fails.
func (p *phrase) shrink(fails func() bool) {
	leaves, _ := productions(p.symbol)
	var smaller []*phrase
	for _, leaf := range leaves {
		if !symbolMark.MatchString(leaf) {
			smaller = append(smaller, &phrase{symbol: p.symbol, text: leaf})
		}
	}
	for _, candidate := range append(smaller, p.parts...) {
		before := *p
		if candidate.symbol == p.symbol && len(p.parts) > 0 {
			if *p = *candidate; fails() {
				p.shrink(fails)
				return
			}
			*p = before
		}
	}
	for _, part := range p.parts {
		part.shrink(fails)
	}
}
