package ops

import (
	"crypto/x509"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
	"accelproxy/internal/testkit/testcert"
)

var tags = regexp.MustCompile(`(\s*<[^>]*>)+\s*`)

// shows waits until the words of one of the console's pages match.
func shows(t *testing.T, p *e2e.Proxy, path, want string) (words string) {
	t.Helper()
	_, token, _ := strings.Cut(p.Login(t), "?")
	defer func() {
		if t.Failed() {
			t.Log(words)
		}
	}()
	p.Await(t, path+" shows "+want, func() bool {
		words = html.UnescapeString(tags.ReplaceAllString(page(t, p.Console+path+"&"+token), " "))
		return regexp.MustCompile("(?s)" + want).MatchString(words)
	})
	return words
}

func TestConsoleExplainsWhatHappened(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	db.Exec(t, tables, "ALTER TABLE a ADD card text; CREATE TABLE keyless AS SELECT * FROM a")
	p := e2e.Serve(t, db, "--exclude-columns", "public.a.card", "--no-automatic-mqts")
	pair := p.Pair(t)
	pair.Both(t, "SET accel.wait_for_data = 30")
	pair.Accelerated(t, report)
	pair.Same(t, "SELECT sum(n) FROM keyless")
	e2e.Ask(t, pair.Proxy, 0, "SET statement_timeout = '300ms'")
	assert.Contains(t, e2e.Ask(t, pair.Proxy, 0, "SELECT pg_sleep(60) FROM a").Error, "timeout")
	e2e.Ask(t, pair.Proxy, 0, "RESET statement_timeout")
	command(t, p, "replication", "pause")
	db.Exec(t, "UPDATE a SET n = 0 WHERE id = 1")
	pair.Both(t, "SET accel.wait_for_data = 0.1")
	pair.Same(t, report)
	command(t, p, "replication", "resume")
	command(t, p, "table", "reload", "public.a")
	p.WaitLoaded(t)

	const workload = "SELECT string_agg(query || calls, '' ORDER BY query) FROM accel.queries"
	before := pgtest.Value[string](t, pair.Proxy, workload)
	command(t, p, "validate")
	command(t, p, "advise", "--history")
	require.Equal(t, before, pgtest.Value[string](t, pair.Proxy, workload), "our own statements are no part of the workload")

	query := "/query?shape=" + pgtest.Value[string](t, pair.Proxy, "SELECT shape FROM accel.queries WHERE accelerator_calls > 0")
	table := "/table?oid=" + pgtest.Value[string](t, pair.Source, "SELECT 'a'::regclass::oid::text")
	for range 2 {
		shows(t, p, query, `id <> \$1 .* mean of 2 .* replication is paused Resume replication .* Where the time went .* probe .* public.a`)
		shows(t, p, table, "id key integer INTEGER .* card text no: it is excluded .* Rows are found by id .* accel.reload_tables was called")
		shows(t, p, "/queries?show=unfinished", "pg_sleep.* 1 did not finish")
		overview := shows(t, p, "/?range=1h", `by time saved .* id <> \$1 .* still on the source .* no usable replica identity.* manual 2 ok`)
		assert.NotContains(t, overview, "add_tables")
		p.Restart(t)
	}
	assert.Equal(t, 1, pgtest.Value[int](t, pgtest.Connect(t, p.URL), "SELECT sum(timeouts) FROM accel.queries"))
}

func TestANightlyValidationThatIsEndedShowsAtTheTop(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	db.Exec(t, tables)
	p := e2e.Serve(t, db, "--validate-schedule", "@every 1s")
	_, err := db.Connect(t).Exec(t.Context(), "BEGIN; LOCK b")
	require.NoError(t, err)
	p.WaitFor(t, `SELECT bool_or(pg_terminate_backend(pid)) FROM pg_stat_activity
		WHERE application_name = 'accelproxy validate' AND wait_event_type = 'Lock' AND datname = current_database()`)
	shows(t, p, "/?", "The nightly validation of [^.]* did not finish .* Overview .* nightly did not finish")
	p.WaitFor(t, "SELECT count(*) > 0 FROM accel.validations WHERE grade = 'did not finish'")

	// The next run waits for the lock too, until the proxy is gone.
	p.WaitFor(t, "SELECT count(*) > 0 FROM pg_stat_activity WHERE application_name = 'accelproxy validate' AND wait_event_type = 'Lock' AND datname = current_database()")
	p.Kill()
	p.Restart(t)
	shows(t, p, "/?", "did not finish The proxy stopped during the run")
}

func TestANodeThatIsAwayIsExplainedInPlainWords(t *testing.T) {
	t.Parallel()
	authority := testcert.NewAuthority(t)
	pair, node := authority.Issue(t, x509.ExtKeyUsageClientAuth), httptest.NewServer(http.NotFoundHandler()) // It is no node.
	defer node.Close()
	p := e2e.Start(t, pgtest.New(t), "--nodes", "east="+node.Listener.Addr().String(), "--node-ca", authority.CertFile, "--node-cert", pair.CertFile, "--node-key", pair.KeyFile)
	words := shows(t, p, "/cluster?", "accelerator is down .* no connection to the node.* Check that accelproxy node runs .* not serving")
	assert.NotRegexp(t, "rpc error|desc =|transport:", words)
}
