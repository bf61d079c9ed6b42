package stored

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
)

// A node never calls a user's function: it would run with the service role's rights, and could be replaced at any
// moment. It calls a temporary copy of a text that has been checked here, with only pg_catalog in its search path.
// IMMUTABLE is not taken on trust either, since a function that reads a table or a setting would go stale.

// definition is a user's function as the client's backend sees it.
type definition struct {
	Arguments, Result, Language, Body string
	Strict, Immutable                 bool
	// Standard marks a body that was written after RETURN or BEGIN ATOMIC.
	Standard bool
	Config   []string
	// These list the words of its text that may mean a user's object in the client's session. Types has the
	// tables, which are types too, and the sequences.
	Types, Functions, Operators []string
}

// longestBody bounds the text that each query has PostgreSQL split into words.
const longestBody = 16 << 10

// definitionSQL leaves out an overload that needs an operand of a user's type, such as citext, since a pure function
// has none. A domain does not count: its base type converts to it.
func definitionSQL(oid uint32) string {
	return strings.NewReplacer("==", "OPERATOR(pg_catalog.=)", ">=", "OPERATOR(pg_catalog.>=)", "FIRST", "16384::pg_catalog.oid").Replace(fmt.Sprintf(
		`(SELECT pg_catalog.json_build_object('Arguments', arguments, 'Result', pg_catalog.pg_get_function_result(p.oid), 'Body', body,
  'Language', (SELECT lanname FROM pg_catalog.pg_language l WHERE l.oid == prolang), 'Strict', proisstrict,
  'Immutable', provolatile == 'i', 'Standard', prosqlbody IS NOT NULL, 'Config', proconfig,
  'Types', ARRAY(SELECT typname FROM pg_catalog.pg_type t WHERE typname == ANY (words) AND t.oid >= FIRST
    UNION ALL SELECT relname FROM pg_catalog.pg_class WHERE relname == ANY (words) AND relkind == 'S'),
  'Functions', ARRAY(SELECT f.proname FROM pg_catalog.pg_proc f WHERE f.proname == ANY (words) AND f.oid >= FIRST
    AND NOT EXISTS (SELECT FROM pg_catalog.pg_type t WHERE t.oid >= FIRST AND NOT t.typtype == 'd' AND f.provariadic == 0::pg_catalog.oid
      AND t.oid == ANY ((f.proargtypes::pg_catalog.oid[])[:f.pronargs OPERATOR(pg_catalog.-) f.pronargdefaults OPERATOR(pg_catalog.-) 1]))),
  'Operators', ARRAY(SELECT oprname FROM pg_catalog.pg_operator o WHERE o.oid >= FIRST AND NOT EXISTS (
    SELECT FROM pg_catalog.pg_type t WHERE t.oid == ANY (ARRAY[oprleft, oprright]) AND t.oid >= FIRST AND NOT t.typtype == 'd')))::pg_catalog.text
FROM pg_catalog.pg_proc p, pg_catalog.pg_get_function_arguments(p.oid) AS arguments,
  COALESCE(pg_catalog.pg_get_function_sqlbody(p.oid), prosrc) AS body,
  LATERAL (SELECT ARRAY(SELECT w[1]::pg_catalog.name FROM pg_catalog.regexp_matches(
    pg_catalog.lower(pg_catalog.left(pg_catalog.concat(arguments, ' ', body), %d) COLLATE pg_catalog."C"), '[a-z_][a-z0-9_]*', 'g') AS w)) AS s(words)
WHERE p.oid == %d::pg_catalog.oid)`, longestBody, oid))
}

func wordSet(list string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

// pureWords may stand before an opening parenthesis. They are keywords, types, and the functions that read only their
// arguments and the settings that a stored expression records.
var pureWords = wordSet(`all and any array as between by case cast coalesce distinct else elseif elsif except exists filter for from
	greatest if ilike in intersect is join lateral least like limit loop not nullif on or over return reverse row select then to union
	values when where while with within group
	bit bool bpchar char character date decimal float float4 float8 int2 int4 int8 interval numeric text time timestamp timestamptz varchar varying
	abs cbrt ceil ceiling degrees div exp floor gcd lcm ln log log10 mod pi pow power radians round scale sign sqrt trim_scale trunc width_bucket
	acos asin atan atan2 cos cot sin tan
	ascii btrim char_length character_length chr concat concat_ws decode encode format initcap left length lower lpad ltrim md5 normalize
	octet_length overlay position repeat replace right rpad rtrim sha224 sha256 sha384 sha512 split_part starts_with strpos substr substring
	to_hex translate trim upper regexp_count regexp_instr regexp_like regexp_match regexp_matches regexp_replace regexp_split_to_array
	regexp_split_to_table regexp_substr similar_to_escape like_escape convert_to hashtext
	date_bin date_part date_trunc extract isfinite justify_days justify_hours justify_interval make_date make_interval make_time
	make_timestamp make_timestamptz timezone to_char to_date to_number to_timestamp
	array_append array_cat array_length array_lower array_position array_prepend array_remove array_replace array_to_string array_upper
	cardinality generate_series string_to_array unnest isempty daterange int4range int8range numrange tsrange tstzrange
	jsonb_array_elements jsonb_array_elements_text jsonb_array_length jsonb_build_array jsonb_build_object jsonb_each jsonb_each_text
	jsonb_extract_path jsonb_extract_path_text jsonb_object_keys jsonb_set jsonb_strip_nulls jsonb_typeof to_jsonb
	json_array_length json_build_object json_extract_path json_extract_path_text json_typeof to_json
	family host masklen network set_masklen array_agg avg bool_and bool_or count max min string_agg sum`)

var (
	// impureWord reaches beyond the arguments without a parenthesis, or outlasts a timeout. @@ reads
	// default_text_search_config, and ASSERT plpgsql.check_asserts.
	impureWord = regexp.MustCompile(`^(_?pg_.*|current_.*|localtime.*|(session_|system_)?user|_?reg(class|coll|conf|dict|name|oper|proc|role|type).*|` +
		`_?(aclitem|refcursor|timetz|xml)|@@|assert|call|collate|copy|create|cursor|do|execute|fetch|open|reset|set|show|table|` +
		`operator_intervention|query_canceled|sqlerrm|sqlstate|stacked)$`)
	plainWord = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,62}$`)
	logLevels = wordSet("debug log info notice warning")
	// implied are the operators behind keywords such as IN and LIKE.
	implied = wordSet("= <> < <= > >= ~~ !~~ ~~* !~~* ~ !~")
)

// check returns what follows the name in the CREATE FUNCTION of a copy.
func (d definition) check() (text string, parsesTimes, pure bool) {
	body := d.Body
	if expression, returns := strings.CutPrefix(body, "RETURN "); d.Standard && returns {
		body = "SELECT " + expression
	} else if d.Standard {
		body = strings.TrimSuffix(strings.TrimPrefix(body, "BEGIN ATOMIC"), "END")
	}
	pure = d.Immutable && (d.Language == "sql" || d.Language == "plpgsql") && len(d.Arguments)+len(d.Body) < longestBody &&
		!slices.ContainsFunc(d.Config, func(setting string) bool { return !strings.HasPrefix(setting, "search_path=") })
	var parts [3][]string
	for i, part := range []string{d.Arguments, d.Result, body} {
		words, ok := tokens(part)
		parts[i], pure = words, pure && ok && d.admits(words)
	}
	words := slices.Concat(parts[:]...)
	pure = pure && !zonesTimeOfDay(words) && !parsesMadeText(d.Language == "plpgsql", parts[0], parts[1], parts[2])
	text = fmt.Sprintf("(%s) RETURNS %s LANGUAGE %s IMMUTABLE AS %s", d.Arguments, d.Result, d.Language, wire.Quote(body))
	if d.Strict {
		text += " STRICT"
	}
	return text, namesTimeType(words), pure
}

// tokens gives each string as a single quote, and leaves out comments and the qualifier pg_catalog. It is false for a
// name that is quoted or not in ASCII, and for a string that could name today.
func tokens(sql string) (words []string, ok bool) {
	scanned, err := sqltext.Scan(sql)
	for _, t := range scanned {
		text := sql[t.Start:t.End]
		word := strings.ToLower(text)
		switch {
		case t.Token == pg.Token_SQL_COMMENT, t.Token == pg.Token_C_COMMENT:
			continue
		case t.Token == pg.Token_SCONST:
			if word = "'"; spellsClockWord(text) {
				return nil, false
			}
		case t.Token == pg.Token_UIDENT, t.Token == pg.Token_USCONST, t.Token == pg.Token_IDENT && (len(word) != len(text) || !plainWord.MatchString(word)):
			return nil, false
		case word == "." && len(words) > 0 && words[len(words)-1] == "pg_catalog":
			words = words[:len(words)-1]
			continue
		}
		words = append(words, word)
	}
	return words, err == nil
}

func (d definition) admits(words []string) bool {
	for i, word := range words {
		next := wordAt(words, i+1)
		called := next == "(" && plainWord.MatchString(word)
		if word == "." || impureWord.MatchString(word) || called && (!pureWords[word] || slices.Contains(d.Functions, word)) ||
			word == "raise" && logLevels[next] || slices.Contains(d.Types, word) || slices.Contains(d.Operators, word) {
			return false
		}
	}
	return !slices.ContainsFunc(d.Operators, func(name string) bool { return implied[name] })
}

// wordAt is empty past the end.
func wordAt(words []string, i int) string {
	if i < len(words) {
		return words[i]
	}
	return ""
}
