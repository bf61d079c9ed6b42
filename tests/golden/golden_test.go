package golden

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/eligibility"
	"accelproxy/eligibility/bind"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/internal/testkit/namedsql"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
	"accelproxy/offload/summary"
)

var update = flag.Bool("update", false, "record PostgreSQL's answers again, and rewrite the golden file")

const (
	tapeFile   = "testdata/recorded.txt"
	goldenFile = "testdata/queries.golden"
)

func TestGolden(t *testing.T) {
	queries := readQueries(t)
	if *update {
		require.NoError(t, os.WriteFile(tapeFile, []byte(record(t, queries).String()), 0o644))
	}
	r := replaying(t)
	var got strings.Builder
	for _, q := range queries {
		fmt.Fprintf(&got, "-- name: %s\n%s\n%s\n", strings.TrimSpace(q.Name+" "+q.Note), q.SQL, r.translate(t, q))
	}
	if *update {
		require.NoError(t, os.WriteFile(goldenFile, []byte(got.String()), 0o644))
	}
	want, err := os.ReadFile(goldenFile)
	require.NoError(t, err)
	wanted, entries := strings.Split(string(want), "-- name: "), strings.Split(got.String(), "-- name: ")
	const advice = "if this change is meant, run go test ./tests/golden -update"
	require.Equal(t, len(wanted), len(entries), advice)
	for i, entry := range entries {
		assert.Equal(t, wanted[i], entry, advice)
	}
}

func readQueries(t *testing.T) []namedsql.Query {
	queries, err := namedsql.Read("testdata/queries.sql")
	require.NoError(t, err)
	return queries
}

// run translates the queries of the file in order.
type run struct {
	tape *tape
	// catalog and backend are set while recording.
	catalog bind.Catalog
	backend wire.Backend
	// summaries are those defined so far, by leaf.
	summaries map[uint32][]replica.Summary
}

func replaying(t *testing.T) *run {
	recorded, err := loadTape(tapeFile)
	require.NoError(t, err)
	return &run{tape: recorded}
}

func roleOf(q namedsql.Query) string {
	_, role, _ := strings.Cut(q.Note, "as ")
	return role
}

func (r *run) bind(q namedsql.Query) (*tree.Query, error) {
	statement, err := bind.Parse(q.SQL)
	if err != nil {
		return nil, err
	}
	return bind.Query(&tapedCatalog{r.tape, roleOf(q), r.catalog, map[string]any{}}, statement, nil)
}

func (r *run) source(q namedsql.Query) ducksql.Source {
	return tapedSource{r.tape, roleOf(q), r.backend}
}

// pinned is a snapshot that has the query's tables, with ordinary values.
func (r *run) pinned(bound *tree.Query) replica.Pinned {
	pinned := replica.Pinned{Tables: map[uint32]replica.Table{}, Summaries: r.summaries}
	for _, table := range bound.Tables {
		for _, leaf := range table.Leaves {
			columns := map[int16]replica.Column{}
			for _, number := range leaf.Numbers {
				columns[number] = replica.Column{Digits: 6, Scale: 4}
			}
			name := strings.TrimPrefix(leaf.Name, "public.")
			rows := cmp.Or(map[string]int64{"shops": 1000}[name], 1_000_000)
			pinned.Tables[leaf.OID] = replica.Table{Name: name, Rows: rows, Columns: columns}
		}
	}
	return pinned
}

// translate gives the query's entry in the golden file.
func (r *run) translate(t *testing.T, q namedsql.Query) string {
	var text, printed string
	bound, err := r.bind(q)
	if err == nil {
		text = dump(bound)
		printed, err = r.print(q, bound)
	}
	if err == nil && q.Note == "summary" {
		err = r.define(q, bound)
	}
	if refusal, ok := errors.AsType[*eligibility.Refusal](err); ok {
		require.NotContains(t, refusal.Detail, "internal error", q.Name)
		return text + "refused: " + refusal.Error() + "\n"
	}
	require.NoError(t, err, q.Name)
	return text + printed
}

func (r *run) print(q namedsql.Query, bound *tree.Query) (string, error) {
	rewriter := summary.Rewriter{Pinned: r.pinned(bound), Propose: true, TimeZone: "UTC"}
	plan, err := ducksql.Print(bound, rewriter.Pinned, 0, r.source(q), rewriter.Rewrite)
	if err != nil {
		return "", err
	}
	lines := []string{"duckdb: " + plan.SQL}
	for i, ask := range plan.Asks {
		lines = append(lines, fmt.Sprintf("ask %d: %s", i, ask.SQL))
	}
	if plan.Sort != nil {
		lines = append(lines, fmt.Sprintf("sort: %+v", *plan.Sort))
	}
	for _, name := range rewriter.Used {
		lines = append(lines, "reads summary: "+name)
	}
	for _, d := range rewriter.Wanted {
		lines = append(lines, "wants summary: "+d.SQL)
	}
	return strings.Join(lines, "\n") + word(plan.CanFail, "\ncan fail") + "\n", nil
}

// define offers a summary to the queries that follow, as a node would.
func (r *run) define(q namedsql.Query, bound *tree.Query) error {
	recipes, err := summary.Recipes(bound, r.pinned(bound), r.source(q))
	if r.summaries == nil {
		r.summaries = map[uint32][]replica.Summary{}
	}
	for leaf, recipe := range recipes {
		r.summaries[leaf] = append(r.summaries[leaf], replica.Summary{
			Name: q.Name, Relation: q.Name, Rows: q.Name + "_rows", Filters: terms(replica.AsFilter, recipe.Filters),
			Columns: slices.Concat(terms(replica.AsKey, recipe.Keys), terms(replica.AsCount, recipe.Counts), terms(replica.AsSum, recipe.Sums),
				terms(replica.AsLeast, recipe.Least), terms(replica.AsGreatest, recipe.Greatest)),
		})
	}
	return err
}

func terms(role replica.Role, expressions []string) (names []string) {
	for _, sql := range expressions {
		names = append(names, replica.Term(role, sql))
	}
	return names
}
