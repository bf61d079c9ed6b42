package incremental

import (
	"log/slog"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/incremental/source"
)

func TestVersion1Opens(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/version1")))
	u, err := Config{Source: "postgres://127.0.0.1:1/none", DataDir: dir, Tables: []string{"*.*"}, ExcludeColumns: []string{"public.people.ssn"}}.
		open(slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer u.db.Close()
	named := func(name string) source.Entry {
		return source.Entry{OID: 16384, Names: []source.Name{{"public", name}}}
	}

	chosen, err := u.loadChoices()
	require.NoError(t, err)
	require.True(t, chosen.Paused)
	require.Equal(t, []bool{true, false, true}, []bool{chosen.wants(named("people")), chosen.wants(named("logs")), chosen.wants(named("old"))})
	require.Equal(t, []bool{false, true}, []bool{chosen.disables(named("people")), chosen.disables(named("old"))})

	excluded, err := u.exclusions.Of(source.Description{Entry: named("renamed")})
	require.NoError(t, err)
	require.Equal(t, []int16{2}, excluded)
}
