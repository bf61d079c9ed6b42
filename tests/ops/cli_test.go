package ops

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

const (
	tables = `CREATE TABLE a (id int PRIMARY KEY, n int); INSERT INTO a SELECT i, i % 7 FROM generate_series(1, 5000) i;
		CREATE TABLE b (id int PRIMARY KEY); ANALYZE`
	report = "SELECT n, sum(id) FROM a WHERE id <> 4711 GROUP BY n ORDER BY n"
)

func command(t *testing.T, p *e2e.Proxy, args ...string) string {
	t.Helper()
	out, err := e2e.Run(t, append(args, "--url", p.URL)...)
	require.NoError(t, err, out)
	return out
}

func page(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return strconv.Itoa(response.StatusCode) + " " + string(body)
}

func TestControlFromTheCommandLine(t *testing.T) {
	t.Parallel()
	db := pgtest.Own(t, scratch.Options{Password: "hunter2"})
	db.Exec(t, tables)
	p := e2e.Start(t, db)
	require.Contains(t, command(t, p, "table", "add", "public.*"), "public.a")
	p.WaitLoaded(t)
	pair := p.Pair(t)
	pair.Accelerated(t, report)
	require.Regexp(t, `state +│ running`, command(t, p, "status"))
	require.Regexp(t, `public.a +│ ready +│ 5000`, command(t, p, "table"))
	require.Contains(t, command(t, p, "query", "top"), "id <> $1")

	for _, toggle := range [][2]string{{"table disable public.a", "table enable public.a"}, {"acceleration off", "acceleration on"},
		{"replication pause", "replication resume"}} {
		pair.Both(t, "SET accel.wait_for_data = 0.1")
		command(t, p, strings.Fields(toggle[0])...)
		db.Exec(t, "UPDATE a SET n = n + 1 WHERE id = 1")
		require.Contains(t, pair.Same(t, report), "source: ", toggle[0])
		command(t, p, strings.Fields(toggle[1])...)
		p.WaitFor(t, "SELECT state = 'running' FROM accel.status")
		pair.Both(t, "SET accel.wait_for_data = 30")
		pair.Accelerated(t, report)
	}

	require.Equal(t, "200 ok\n", page(t, p.Console+"/readyz"))
	link, public := p.Login(t), page(t, p.Console+"/")+page(t, p.Console+"/metrics")
	require.Regexp(t, "^401 ", public)
	require.NotRegexp(t, `public\.a|FROM a|postgres`, public, "without a login nothing names a table, a query or a role")
	shown := page(t, link) + public + p.Log()
	require.Contains(t, shown, `route="accelerator"`)
	require.Contains(t, shown, "id &lt;&gt; $1")
	require.NotContains(t, shown, "hunter2")
	require.NotContains(t, shown, " 4711 ")

	command(t, p, "table", "remove", "public.b")
	command(t, p, "acceleration", "off")
	require.Zero(t, p.Stop())
	p.Restart(t)
	require.Equal(t, strings.Split(link, "?")[1], strings.Split(p.Login(t), "?")[1])
	p.WaitLoaded(t)
	var listed []struct{ Name string }
	require.NoError(t, json.Unmarshal([]byte(command(t, p, "table", "--json")), &listed))
	require.Equal(t, []struct{ Name string }{{"public.a"}}, listed)
	require.Contains(t, p.Pair(t).Same(t, report), "source: acceleration_off")

	out, err := e2e.Run(t, "status", "--url", db.URL)
	require.Error(t, err)
	require.Contains(t, out, "no accelproxy answered")
}

func TestCancelFromTheCommandLine(t *testing.T) {
	t.Parallel()
	db := pgtest.Own(t, scratch.Options{})
	db.Exec(t, tables)
	p := e2e.Serve(t, db)
	pair, failed := p.Pair(t), make(chan error)
	go func() {
		_, err := pair.Proxy.Exec(t.Context(), "SELECT sum((x.id + y.id + z.id) % 7) FROM a x, a y, a z")
		failed <- err
	}()
	p.WaitFor(t, "SELECT count(*) = 1 FROM accel.activity")
	var running []struct{ PID int }
	require.NoError(t, json.Unmarshal([]byte(command(t, p, "query", "--json")), &running))
	command(t, p, "query", "cancel", strconv.Itoa(running[0].PID))
	require.ErrorContains(t, <-failed, "57014")
	pair.Accelerated(t, report)
}

func TestConfigurationFile(t *testing.T) {
	t.Parallel()
	db, path := pgtest.Own(t, scratch.Options{}), filepath.Join(t.TempDir(), "accelproxy.toml")
	sample, err := os.ReadFile("../../deploy/accelproxy.toml")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, sample, 0o600))
	p := e2e.Start(t, db, "--config", path)
	require.Equal(t, "discretionary", pgtest.Value[string](t, pgtest.Connect(t, p.URL+"?application_name=etl-1"), "SHOW accel.importance"))

	for mistake, want := range map[string]string{"lisen = ':1'": `"lisen"`, "[[rule]]\nrol = 'x'": `"rol"`, "[[rule]]\nimportance = 9": "discretionary"} {
		require.NoError(t, os.WriteFile(path, []byte(mistake), 0o600))
		out, err := e2e.Run(t, "serve", "--source", db.URL, "--config", path)
		require.Error(t, err)
		require.Contains(t, out, want)
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	demo := e2e.Launch(t, "demo", "--orders", "2000")
	demo.Await(t, "it prints the psql line", func() bool { return strings.Contains(demo.Log(), "Console ") })
	require.Equal(t, 6, strings.Count(demo.Log(), "same"))
	url := regexp.MustCompile(`psql (\S+)`).FindStringSubmatch(demo.Log())[1]
	conn := pgtest.Connect(t, url)
	_, err := conn.Exec(t.Context(), "SET CURRENT QUERY ACCELERATION ALL")
	require.NoError(t, err)
	require.True(t, pgtest.Value[bool](t, conn, "SELECT count(*) > 2000 AND 3 * count(*) = (SELECT count(*) FROM order_lines) FROM orders"))
	require.Equal(t, "accelerator", e2e.Route(t, conn))
	data := pgtest.Value[string](t, conn, "SHOW data_directory")
	require.Zero(t, demo.Stop())
	require.NoDirExists(t, data)
	_, err = pgx.Connect(t.Context(), url)
	require.Error(t, err)
}

func TestCompletion(t *testing.T) {
	out, err := e2e.Run(t, "completion")
	require.NoError(t, err, out)
	require.Contains(t, out, e2e.Binary(t))
	t.Setenv("COMP_LINE", "accelproxy table rel")
	out, err = e2e.Run(t)
	require.NoError(t, err, out)
	require.Equal(t, "reload\n", out)
}
