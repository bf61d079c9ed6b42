package sql

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

// serve loads files into a new database, and puts a proxy in front of it.
func serve(t *testing.T, files ...string) *e2e.Proxy {
	t.Helper()
	return e2e.Serve(t, load(t, files...))
}

func load(t *testing.T, files ...string) *pgtest.DB {
	t.Helper()
	db := pgtest.New(t)
	for _, file := range files {
		out, err := exec.CommandContext(t.Context(), filepath.Join(db.Server.Bin, "psql"), db.URL,
			"-qX", "-v", "ON_ERROR_STOP=1", "-v", "scale=1", "-f", filepath.Join("testdata", file)).CombinedOutput()
		require.NoError(t, err, string(out))
	}
	return db
}

// setting reads a number that makes a test longer than it is in CI.
func setting(name string, otherwise int) int {
	if n, err := strconv.Atoi(os.Getenv(name)); err == nil {
		return n
	}
	return otherwise
}

// outcome is one query on both sides.
type outcome struct {
	want, got e2e.Reply
	route     string
}

func try(t *testing.T, pair e2e.Pair, format int16, sql string) outcome {
	t.Helper()
	return outcome{e2e.Ask(t, pair.Source, format, sql), e2e.Ask(t, pair.Proxy, format, sql), e2e.Route(t, pair.Proxy)}
}

func (o outcome) same() bool { return reflect.DeepEqual(o.want, o.got) }

// invalid reports that PostgreSQL rejected the query's text, or has no plan for it.
func (o outcome) invalid() bool {
	return strings.HasPrefix(o.want.Error, "42") || strings.HasPrefix(o.want.Error, "0A000: FULL JOIN")
}

func (o outcome) accelerated() bool { return !o.invalid() && o.route == "accelerator" }

// broken reports a fault that failback hid.
func (o outcome) broken() bool {
	return !o.invalid() && (strings.Contains(o.route, "failback") || strings.Contains(o.route, "internal error") ||
		strings.Contains(o.route, "SQLSTATE 42") || strings.Contains(o.route, "is not of type"))
}

func showRow(r e2e.Reply, row int) string {
	if row >= len(r.Rows) {
		return "end " + r.Error
	}
	var cells []string
	for _, cell := range r.Rows[row] {
		if cell == nil {
			cells = append(cells, "NULL")
		} else {
			cells = append(cells, strconv.Quote(*cell))
		}
	}
	return strings.Join(cells, " ")
}

func (o outcome) String() string {
	row := 0
	for row < len(o.want.Rows) && showRow(o.want, row) == showRow(o.got, row) {
		row++
	}
	return "PostgreSQL: " + showRow(o.want, row) + "; " + o.route + ": " + showRow(o.got, row)
}
