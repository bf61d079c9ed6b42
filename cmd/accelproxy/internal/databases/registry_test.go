package databases

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

func keys(r registry) map[string]string {
	wanted := map[string]string{}
	for _, e := range r.Entries {
		if e.Wanted {
			wanted[e.Name] = e.Key
		}
	}
	return wanted
}

func TestChoicesFollowTheirDatabase(t *testing.T) {
	on := func(system string, names ...string) (all []listed) {
		for i, name := range names {
			if name != "" {
				all = append(all, listed{System: system, OID: uint32(i + 1), Name: name, Ordinary: true})
			}
		}
		return all
	}
	every := Patterns{"*"}
	start := registry{Entries: []entry{{Name: "shop"}}}.follow(on("1", "shop", "a", "b"), every)
	was := keys(start)
	require.Equal(t, map[string]string{"shop": "", "a": was["a"], "b": was["b"]}, was)
	require.NotEqual(t, was["a"], was["b"])

	require.Equal(t, map[string]string{"shop": "", "b": was["a"], "a": was["b"]}, keys(start.follow(on("1", "shop", "b", "a"), every)), "swapped")
	require.Equal(t, was, keys(start.follow(on("2", "b", "shop", "a"), every)), "restored on another server")
	require.Equal(t, was, keys(start.follow(on("1", "", "", "b"), every).follow(on("1", "", "", "b", "a", "shop"), every)), "dropped and restored")
	replaced := keys(start.follow(on("1", "shop", "old", "b", "a"), every))
	require.Equal(t, was["a"], replaced["old"])
	require.NotContains(t, []string{"", was["a"], was["b"]}, replaced["a"])
	require.Equal(t, map[string]string{"a": was["a"]}, keys(start.only("a")))
}

func TestOnlyAnExactNamePicksAnOddDatabase(t *testing.T) {
	template := listed{Name: "a.b"}
	require.False(t, Patterns{"*"}.match(template))
	require.True(t, Patterns{"x", " a.b"}.match(template))
	require.False(t, Patterns{"a.*", "A*"}.match(listed{Name: "axb", Ordinary: true}))
}

func TestOpensStoredFolders(t *testing.T) {
	open := func(dir, home string, patterns ...string) []Database {
		set, err := Open(Config{Home: home, Data: dir, Used: true, Patterns: patterns, Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		return set.Current()
	}
	unlisted := t.TempDir()
	require.Equal(t, []Database{{Name: "shop"}}, open(unlisted, "shop"))
	require.Equal(t, []Database{{Name: "shop"}}, open(unlisted, "postgres", "shop"))

	listed := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(listed, registryFile), []byte(`{"Version": 1, "Value": {"System": "7", "Entries": [
		{"Key": "a_0123abcd", "Name": "billing", "OID": 16385, "Wanted": true, "Slot": true}, {"Key": "", "Name": "shop", "OID": 5, "Wanted": false, "Slot": false}]}}`), 0o600))
	require.Equal(t, []Database{{Key: "a_0123abcd", Name: "billing"}}, open(listed, "shop", "b*"))
}

func TestURL(t *testing.T) {
	const name = `it's a \ & ? % + "é"`
	for _, source := range []string{"postgres://u@h:1/shop", "postgresql://u@h:1,i:2/shop?dbname=x&sslmode=disable", "postgres://u@h:1", "host=h port=1 user=u dbname=shop"} {
		config, err := pgconn.ParseConfig(URL(source, name))
		require.NoError(t, err, source)
		require.Equal(t, []string{name, "u", "h"}, []string{config.Database, config.User, config.Host}, source)
	}
}
