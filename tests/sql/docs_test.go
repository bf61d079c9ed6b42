package sql

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/eligibility"
	"accelproxy/offload/ducksql"
)

var update = flag.Bool("update", false, "rewrite the generated tables in docs")

func code(words []string) string {
	return "`" + strings.ReplaceAll(strings.Join(words, "` `"), "|", `\|`) + "`"
}

// TestDocsListWhatTheCodeDoes keeps the end of two pages equal to the tables that they describe.
func TestDocsListWhatTheCodeDoes(t *testing.T) {
	var functions, reasons strings.Builder
	functions.WriteString("| Operation | Arguments |\n|---|---|\n")
	for _, rule := range ducksql.Rules {
		fmt.Fprintf(&functions, "| %s | %s |\n", code(strings.Fields(rule.Names)), strings.NewReplacer(" ", ", ", "|", " or ").Replace(rule.Args))
	}
	fmt.Fprintf(&functions, "\nAggregates and window functions: %s.\n", code(slices.Sorted(maps.Keys(ducksql.Aggregates))))
	reasons.WriteString("| Reason | Db2 | What to do |\n|---|---|---|\n")
	for _, g := range eligibility.Reasons {
		fmt.Fprintf(&reasons, "| `%s` | %s | %s |\n", g.Reason, strings.TrimPrefix(fmt.Sprint(g.Db2), "0"), g.Advice)
	}
	const mark = "<!-- Generated: go test ./tests/sql -run Docs -update -->\n"
	for path, table := range map[string]string{"../../docs/sql.md": functions.String(), "../../docs/reasons.md": reasons.String()} {
		page, err := os.ReadFile(path)
		require.NoError(t, err)
		prose, written, _ := strings.Cut(string(page), mark)
		if *update {
			require.NoError(t, os.WriteFile(path, []byte(prose+mark+table), 0o600))
		} else {
			require.Equal(t, table, written, path)
		}
	}
}
