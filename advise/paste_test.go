package advise

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/sqltext"
)

func TestPastedNamesStayText(t *testing.T) {
	const want = `public.orders,"Sales"."it's $(false) \ ""*"""`
	study := Study{Tables: []Table{{Pattern: pattern("public", "orders")}, {Pattern: "public.added", Copied: true}, {Pattern: pattern("Sales", `it's $(false) \ "*"`)}}}
	steps := study.nextSteps()
	out, err := exec.Command("sh", "-c", "printf %s "+strings.TrimPrefix(steps[0].Lines[1], "accelproxy serve --tables ")).Output()
	require.NoError(t, err)
	require.Equal(t, want, string(out))
	call, err := sqltext.Parse(steps[1].Lines[0])
	require.NoError(t, err)
	require.Equal(t, want, call.Stmts[0].Stmt.GetCallStmt().Funccall.Args[0].GetAConst().GetSval().Sval)
}
