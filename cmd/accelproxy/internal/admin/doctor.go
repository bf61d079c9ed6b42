package admin

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"accelproxy/incremental/source"
	"accelproxy/internal/report"
	"accelproxy/internal/sqltext"
)

// Report prints findings as an SQL script, and returns an error if any needs a fix.
func Report(out io.Writer, findings []source.Finding) (err error) {
	for _, finding := range findings {
		line := report.Printable(finding.Check + ": " + finding.Detail)
		if finding.OK {
			mark := "ok  "
			if strings.HasPrefix(finding.Check, "table ") { // a table that stays on the source
				mark = "note"
			}
			fmt.Fprintln(out, "--", mark, line)
			continue
		}
		fix := strings.TrimSpace(finding.Fix)
		if _, prose := sqltext.Parse(fix); prose != nil {
			fix = "--      " + report.Printable(fix)
		}
		fmt.Fprintf(out, "-- FIX  %s\n%s\n", line, fix)
		err = errors.New("not everything is ready: see the lines marked FIX")
	}
	return err
}
