package incremental_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/pgtest"
)

type block struct{ kind, sql string }

func readCases(t *testing.T) map[string][]block {
	text, err := os.ReadFile("testdata/changes.sql")
	require.NoError(t, err)
	head := regexp.MustCompile(`(?m)^-- (case \w+|fresh|kept|healed)$`)
	cases := map[string][]block{}
	var name string
	bodies := head.Split(string(text), -1)[1:]
	for i, match := range head.FindAllStringSubmatch(string(text), -1) {
		if after, ok := strings.CutPrefix(match[1], "case "); ok {
			name = after
		}
		cases[name] = append(cases[name], block{match[1], bodies[i]})
	}
	return cases
}

// reloadedAt is when a schema's table t was last given up, to be copied again.
func (r *rig) reloadedAt(schema string) (at time.Time) {
	for _, t := range r.status().Tables {
		if t.Schema == schema && t.Name == "t" && t.Reload != nil {
			at = t.Reload.At
		}
	}
	return at
}

func TestChanges(t *testing.T) {
	cases := readCases(t)
	overBothLogs(t, pgtest.New, func(r *rig) {
		for name, blocks := range cases {
			r.exec("CREATE SCHEMA "+name, "SET search_path = "+name, blocks[0].sql)
		}
		r.start()
		for name, blocks := range cases {
			r.TB.(*testing.T).Run(name, func(t *testing.T) {
				r := *r
				r.TB, r.conn = t, r.db.Connect(t)
				r.exec("SET search_path = " + name)
				before := r.same("t")
				for _, b := range blocks[1:] {
					t.Log(b.sql)
					reloaded := r.reloadedAt(name)
					r.exec(b.sql)
					read := r.same
					if b.kind == "fresh" {
						read = r.fresh
					}
					after := read("t")
					if b.kind != "healed" {
						require.Equal(t, reloaded, r.reloadedAt(name), "it was reloaded")
						require.True(t, before.Name == after.Name || strings.Contains(b.sql, "RENAME VALUE"), "it was copied anew")
						require.Len(t, after.Columns, pgtest.Value[int](t, r.conn,
							"SELECT count(*) FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0 AND NOT attisdropped"))
					}
					for number, c := range after.Columns {
						require.Equal(t, name == "keys_that_do_not_fit" && number < 3, c.Unfit, "column %d", number)
					}
					before = after
				}
			})
		}
	})
}
