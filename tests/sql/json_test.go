package sql

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

// document has few names and scalars, so that many contain one another.
func document(random *rand.Rand, depth int) string {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	space := func() string { return pick("", "", " ", "\r\n\t") }
	kind := random.IntN(3)
	if depth == 0 || kind == 0 {
		return space() + pick("1", "1.0", "10", "1e1", "-0.0", "0", "null", "true", `"1"`, `"a"`, `"\u0061"`, `"a\/\"],:\n"`, `"\ud83d\udc4d é"`, `""`) + space()
	}
	parts := make([]string, random.IntN(4))
	for i := range parts {
		if parts[i] = document(random, depth-1); kind == 1 {
			parts[i] = space() + pick(`"a"`, `"\u0061"`, `"b"`, `"0"`, `"aa"`, `"\""`, `""`) + space() + ":" + parts[i]
		}
	}
	return space() + "?{["[kind:kind+1] + space() + strings.Join(parts, ",") + "?}]"[kind:kind+1] + space()
}

func TestGeneratedDocuments(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, "CREATE TABLE docs (id serial PRIMARY KEY, written json, doc jsonb)")
	random := rand.New(rand.NewPCG(uint64(setting("SEED", 1)), 0))
	documents := make([]string, 300)
	for i := range documents {
		documents[i] = document(random, 1+i%3)
	}
	_, err := db.Connect(t).Exec(t.Context(), "INSERT INTO docs (written, doc) SELECT d::json, d::jsonb FROM unnest($1::text[]) d", documents)
	require.NoError(t, err)
	pair := e2e.Serve(t, db).Pair(t)
	for _, sql := range []string{
		"SELECT a.id, array_agg(b.id ORDER BY b.id) FROM docs a JOIN docs b ON a.doc @> b.doc GROUP BY 1 ORDER BY 1",
		`SELECT doc <@ '{"a": [1, 10.00], "b": null}', doc ?& '{a,NULL,b}', doc ?& '{}', doc #> '{0}', doc #>> '{a,0}', doc #> '{1,0,a}',
		   jsonb_extract_path(doc, 'a', '1'), jsonb_extract_path_text(doc, '0') FROM docs ORDER BY id`,
		`SELECT written -> 'a', written ->> 'a', written -> 'a' ->> 'b', written ->> '"', written ->> '', written ->> '0' FROM docs ORDER BY id`,
	} {
		pair.Accelerated(t, sql)
	}
	db.Exec(t, `INSERT INTO docs (written) VALUES ('{"a": 1, "b": "\u0000"}'), ('{"a": 1, "b": "\udc4d"}')`)
	pair.Same(t, "SELECT written ->> 'a' FROM docs WHERE id = 301")
	pair.Same(t, "SELECT written ->> 'a' FROM docs WHERE id = 302")
}
