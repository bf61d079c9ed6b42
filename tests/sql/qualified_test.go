package sql

import (
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	pg "github.com/pganalyze/pg_query_go/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"accelproxy/internal/direct"
	"accelproxy/internal/sqltext"
	"accelproxy/internal/testkit/namedsql"
	"accelproxy/internal/wire"
	"accelproxy/offload"
	"accelproxy/offload/ducksql"
)

// listener notes what a backend is sent.
type listener struct {
	wire.Backend
	sent map[string]bool
}

func (l listener) Exec(requests ...wire.Request) ([]wire.Batch, error) {
	for _, r := range requests {
		l.sent[r.SQL] = true
	}
	return l.Backend.Exec(requests...)
}

// unqualified lists the names in a statement that the session's search_path could give another meaning.
func unqualified(t *testing.T, sql string) (found []string) {
	parsed, err := sqltext.Parse(sql)
	require.NoError(t, err, sql)
	check := func(name []*pg.Node) {
		if len(name) == 1 {
			found = append(found, name[0].GetString_().GetSval())
		}
	}
	sqltext.Walk(parsed, func(part proto.Message) {
		switch n := part.(type) {
		case *pg.FuncCall:
			check(n.Funcname)
		case *pg.A_Expr:
			check(n.Name)
		case *pg.TypeName:
			check(n.Names)
		case *pg.CollateClause:
			check(n.Collname)
		case *pg.SubLink:
			if check(n.OperName); n.OperName == nil && n.SubLinkType == pg.SubLinkType_ANY_SUBLINK {
				found = append(found, "IN")
			}
		case *pg.CaseExpr:
			if n.Arg != nil {
				found = append(found, "the = of CASE")
			}
		case *pg.RangeVar:
			if n.Schemaname == "" && strings.HasPrefix(n.Relname, "pg_") {
				found = append(found, n.Relname)
			}
		}
	})
	return found
}

// TestEveryNameIsQualified reads what binding and printing send to a client's backend, and what a run would.
func TestEveryNameIsQualified(t *testing.T) {
	conn := load(t, "edges.sql", "everyday-data.sql").Connect(t)
	_, err := conn.Exec(t.Context(), "SET timezone = 'Asia/Kolkata'")
	require.NoError(t, err)
	var queries []string
	for _, file := range []string{"constructs.sql", "everyday.sql"} {
		named, err := namedsql.Read(filepath.Join("testdata", file))
		require.NoError(t, err)
		for _, q := range named {
			queries = append(queries, q.SQL)
		}
	}
	for n := range uint64(400) {
		queries = append(queries, generate(rand.New(rand.NewPCG(1, n)), "query", 3).String())
	}
	backend, router := listener{direct.Backend(t.Context(), conn), map[string]bool{}}, offload.New(offload.Config{})
	for _, sql := range queries {
		var plan *ducksql.Plan
		bound, err := router.Rehearse(t.Context(), backend, sql, nil)
		if err == nil {
			plan, err = bound.Compile(t.Context())
		}
		if err != nil {
			continue
		}
		for _, ask := range plan.Asks {
			backend.sent["SELECT "+ask.SQL] = true
		}
		for i := 0; plan.Sort != nil && i < len(plan.Sort.Keys); i++ {
			if key := plan.Sort.Keys[i]; key.Order != "" {
				backend.sent[key.RankSQL("given", 1)] = true
			}
		}
	}
	require.Greater(t, len(backend.sent), 300)
	for sql := range backend.sent {
		assert.Empty(t, unqualified(t, sql), sql)
	}
}
