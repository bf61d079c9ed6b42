package advise

import (
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"

	"accelproxy/internal/report"
	"accelproxy/internal/wire"
)

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// pattern names one table as --tables and the procedures take it.
func pattern(schema, name string) string {
	if plainName.MatchString(schema) && plainName.MatchString(name) {
		return schema + "." + name
	}
	return pgx.Identifier{schema, name}.Sanitize()
}

// nextSteps are the lines that add the tables which are not yet copied.
func (study *Study) nextSteps() []report.Snippet {
	var patterns []string
	for _, t := range study.Tables {
		if !t.Copied {
			patterns = append(patterns, t.Pattern)
		}
	}
	if patterns == nil {
		return nil
	}
	list := strings.Join(patterns, ",")
	forShell, forSQL := "'"+strings.ReplaceAll(list, "'", `'\''`)+"'", wire.Quote(list)
	if strings.Contains(list, `\`) { // Whatever standard_conforming_strings is.
		forSQL = "E" + strings.ReplaceAll(forSQL, `\`, `\\`)
	}
	return []report.Snippet{
		{Title: "To start a proxy, with ACCELPROXY_SOURCE set to this database's URL",
			Lines: []string{"accelproxy doctor --tables " + forShell, "accelproxy serve --tables " + forShell}},
		{Title: "Or, in psql at a proxy that is running", Lines: []string{"CALL accel.add_tables(" + forSQL + ");"}},
	}
}
