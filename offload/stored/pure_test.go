package stored

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPureBodies(t *testing.T) {
	for body, want := range map[string]bool{
		"BEGIN IF (x > 0) THEN RETURN pg_catalog.lower(t); END IF; RETURN 'a.b(c)'; END":  true,
		"BEGIN FOR i IN 1..3 LOOP x := x * 1.5; END LOOP; RETURN x; END -- now(), orders": true,
		"BEGIN RETURN t::int; EXCEPTION WHEN OTHERS THEN RAISE EXCEPTION 'bad %', t; END": true,

		"BEGIN RETURN (SELECT count(*) FROM orders); END":               false,
		"BEGIN RETURN (SELECT rolpassword FROM PG_AUTHID); END":         false,
		"BEGIN RETURN (SELECT 1 FROM pg_catalog . pg_authid); END":      false,
		`BEGIN RETURN (SELECT 1 FROM "pg_authid"); END`:                 false,
		`BEGIN RETURN (SELECT 1 FROM U&"\0070g_authid"); END`:           false,
		"BEGIN RETURN (SELECT 1 FROM information_schema.tables); END":   false,
		"BEGIN RETURN set_config /* */ ('role', 'none', false); END":    false,
		"BEGIN RETURN pg_catalog.query_to_xml(t, true, true, ''); END":  false,
		"BEGIN RETURN (t).pg_read_file; END":                            false,
		"BEGIN RETURN version(); END":                                   false,
		"BEGIN EXECUTE t; END":                                          false,
		"BEGIN RETURN USER; END":                                        false,
		"BEGIN RETURN CURRENT_DATE; END":                                false,
		"BEGIN RETURN 'Today'::date; END":                               false,
		"BEGIN RETURN t::regclass; END":                                 false,
		"BEGIN RAISE LOG '%', t; END":                                   false,
		"BEGIN RAISE /* */ WARNING '%', t; END":                         false,
		"BEGIN RETURN upper(t); END":                                    false,
		"BEGIN RETURN t <-> t; END":                                     false,
		"BEGIN LOOP END LOOP; EXCEPTION WHEN query_canceled THEN END":   false,
		"BEGIN LOOP END LOOP; EXCEPTION WHEN SQLSTATE '57014' THEN END": false,
		"BEGIN RETURN t @@ 'cat'; END":                                  false,
		"BEGIN ASSERT x > 0; RETURN t; END":                             false,
		"BEGIN GET STACKED DIAGNOSTICS t = MESSAGE_TEXT; END":           false,
		"BEGIN RETURN 'unterminated; END":                               false,
	} {
		d := definition{Arguments: "x numeric, t text", Result: "text", Language: "plpgsql", Immutable: true, Body: body,
			Types: []string{"orders"}, Functions: []string{"upper"}, Operators: []string{"<->"}}
		_, _, pure := d.check()
		assert.Equal(t, want, pure, body)
	}
}

func TestPureFunctionsReadNoClock(t *testing.T) {
	for _, c := range []struct {
		arguments, result, body string
		pure                    bool
	}{
		{"t text", "date", "RETURN t", true},
		{"d date", "text", "RETURN 'Q' || to_char(date_trunc('quarter', d), 'Q')", true},
		{"d timestamp with time zone", "text", "RETURN to_char(d AT TIME ZONE 'UTC', 'YYYY')", true},
		{"t text", "text", `RETURN replace(t, E'\n', '')`, true},

		{"t text", "date", "RETURN left(t, 3)", false},
		{"t text", "text", "RETURN t::varchar(3)::timestamp", false},
		{"t text", "text", "RETURN date('to' || t)", false},
		{"d date", "text", "d := concat('to', 'day'); RETURN d", false},
		{"date", "text", "$1 = concat('to', 'day'); RETURN $1", false},
		{"d anyelement", "text", "SELECT 'to' || 'day' INTO d; RETURN d", false},
		{"d date", "text", "DECLARE e d%TYPE := 'to' || 'day'; BEGIN RETURN e; END", false},
		{"d date", "boolean", `RETURN d < E'\x6eow'`, false},
		{"d date", "boolean", "RETURN d < 'no'\n'w'", false},
		{"d date", "boolean", `RETURN d = ANY ('{n\ow}')`, false},
		{"t text", "text", "RETURN t::time with time zone", false},
		{"t time without time zone", "text", "RETURN t AT TIME ZONE 'Europe/Oslo'", false},
		{"h integer", "text", "RETURN timezone('Europe/Oslo', make_time(h, 0, 0))", false},
	} {
		_, _, pure := definition{Arguments: c.arguments, Result: c.result, Language: "plpgsql", Immutable: true, Body: "BEGIN " + c.body + "; END"}.check()
		assert.Equal(t, c.pure, pure, c.body)
	}
}

func TestPureHeads(t *testing.T) {
	for name, spoil := range map[string]func(*definition){
		"":                      func(*definition) {},
		"a default":             func(d *definition) { d.Arguments = "t text DEFAULT current_setting('x')" },
		"a user's type":         func(d *definition) { d.Result = "public.checked" },
		"another language":      func(d *definition) { d.Language = "c" },
		"no longer IMMUTABLE":   func(d *definition) { d.Immutable = false },
		"a SET clause":          func(d *definition) { d.Config = []string{"TimeZone=UTC"} },
		"a user's own equality": func(d *definition) { d.Operators = []string{"="} },
	} {
		d := definition{Arguments: "t text", Result: "date", Language: "sql", Immutable: true, Standard: true, Strict: true,
			Body: "RETURN nullif(t, '')::date", Config: []string{"search_path=public"}}
		spoil(&d)
		text, parsesTimes, pure := d.check()
		if assert.Equal(t, name == "", pure, name); pure {
			assert.True(t, parsesTimes)
			assert.Equal(t, "(t text) RETURNS date LANGUAGE sql IMMUTABLE AS 'SELECT nullif(t, '''')::date' STRICT", text)
		}
	}
}
