package console

import (
	"errors"
	"flag"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/control/history"
	"accelproxy/control/monitor"
	"accelproxy/validate"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the pages")

var tags = regexp.MustCompile(`(\s*<[^>]*>)+\s*`)

// read gives a page's status and its words.
func read(handler http.Handler, path string) string {
	response := get(handler, http.MethodGet, "localhost", path, token)
	return fmt.Sprint(response.Code, html.UnescapeString(tags.ReplaceAllString(response.Body.String(), " ")))
}

func pathsOf(db Database) map[string]string {
	paths := map[string]string{"overview": "/", "query": "/query?shape=abc", "long": "/query?shape=def", "table": "/table?oid=1", "keyless": "/table?oid=3",
		"validation": "/validation?run=" + runID(db.Validations()[21])}
	for _, name := range []string{"queries", "running", "tables", "summaries", "validations", "cluster"} {
		paths[name] = "/" + name
	}
	return paths
}

func TestPagesTellTheTruth(t *testing.T) {
	db, _ := busy(t)
	handler := Handler(consoleOf(db, database("billing", &fixedCopy{err: errors.New("the node is restarting")}), database("new", &fixedCopy{})))
	for path, wants := range map[string][]string{
		"/": {"1,998 of 2,000 tables ready", `The nightly validation of .* did not finish The connection failed`, "nightly did not finish",
			"Database billing is down", "by time saved .* WITH monthly .* Costliest queries still on the source .* WITH monthly"},
		"/?db=billing":                        {"The node is restarting|the node is restarting", "restarts by itself", "Replication lag unknown"},
		"/?db=new":                            {"No tables yet", "No run yet"},
		"/?db=gone":                           {"^404"},
		"/query?shape=abc":                    {"no_accelerator Check accel.status", "wait .* 11 ms", "revenue_by_day summary", `payload ->> \$1`, "1 timed out", "analyst .* dashboard"},
		"/query?shape=def":                    {"the_last_column FROM events"},
		"/query?shape=nonsense":               {"^404"},
		"/queries?show=unfinished":            {"1 to 1 of 1 "},
		"/queries?q=DASHBOARD+monthly":        {"1 to 1 of 1 "},
		"/queries?range=10m&q=no_accelerator": {"Nothing matches"},
		"/queries?page=99&sort=x&order=y":     {"51 to 72 of 72"},
		"/tables?show=unsupported":            {"add a primary key unsupported – – –"},
		"/tables?sort=rows&page=-1":           {"Lag public.orders ready 15,000,000 .* tenant_0.events_2000"},
		"/tables?sort=name&order=descending":  {"Lag tenant_9.events_1969"},
		"/table?oid=1":                        {"Rows are found by id", "placed_at 97%", "west loading", "outside the stream", "excluded", "WITH monthly"},
		"/table?oid=0":                        {"^404"},
		"/validations?show=nightly":           {"did not finish .* 1 difference"},
		"/running":                            {"WITH monthly .* 4242"},
		"/summaries":                          {`revenue_by_day .* expr_c0ffee stored expression public.orders payload ->> \$1 .* auto_3f9a`},
		"/cluster":                            {"east.example:7432 serving 1,998", "billing .* down", "trino.example:8443 s3://lake/shop serving 12", "events_2000 ready tenant_id 1.25 64"},
	} {
		page := read(handler, path)
		for _, want := range wants {
			assert.Regexp(t, "(?s)"+want, page, path)
		}
		assert.NotRegexp(t, "secret|2024-01-01", page, path)
	}
	db.History.Record(history.Execution{Shape: reportShape, Role: "analyst", Accelerated: true})
	assert.NotRegexp(t, "(?s)still on the source .* WITH monthly", read(handler, "/"))
	for _, path := range pathsOf(db) {
		assert.Regexp(t, "^200", read(handler, path), path)
		assert.NotRegexp(t, `<img src=x|<b>\d+</b>"|NaN|ZgotmplZ`, get(handler, http.MethodGet, "localhost", path, token).Body.String(), path)
	}
}

func TestOnlyAFinishedRunIsGreen(t *testing.T) {
	fine, cancelled := validate.Item{Grade: validate.OK}, validate.Item{Grade: validate.NotAccelerated, Interrupted: true}
	db := frame{}
	assert.Equal(t, good, runRowOf(db, validate.Run{Items: []validate.Item{fine, {Grade: validate.NotAccelerated}}}).Tone)
	assert.Equal(t, bad, runRowOf(db, validate.Run{Items: []validate.Item{fine, cancelled}}).Tone)
	assert.Equal(t, idle, runRowOf(db, validate.Run{}).Tone)
}

func TestLagHasAGapWhileTheNodeIsDown(t *testing.T) {
	now := time.Now().Truncate(5 * time.Second)
	var slots []history.Slot[monitor.Samples]
	for i, up := range []time.Duration{1, 1, 0, 0, 1} {
		slots = append(slots, history.Slot[monitor.Samples]{Start: now.Unix() + int64(5*(i-5)), Value: monitor.Samples{Time: 1, Up: up, Lag: up * 5e7}})
	}
	lag := overviewCharts(frame{Now: now}, slots)[0]
	assert.Regexp(t, `^M\S+ 50.0h0L\S+ 50.0M\S+ 50.0h0$`, lag.Lines[0].Path)
	assert.True(t, lag.Bands[2].Marked)
}

func TestLayoutChangesOnlySpace(t *testing.T) {
	var text strings.Builder
	for _, p := range layOut(`SELECT left(a, $1), extract(day FROM b), t.from FROM t LEFT OUTER JOIN (SELECT "x  y" FROM u) v ON c BETWEEN $2 AND $3 ` +
		`AND d IS DISTINCT FROM e WHERE CASE WHEN f AND g THEN true END ORDER BY 1`) {
		text.WriteString(p.Text)
	}
	assert.Equal(t, `SELECT left(a, $1), extract(day FROM b), t.from
FROM t
LEFT OUTER JOIN (
    SELECT "x  y"
    FROM u) v ON c BETWEEN $2 AND $3
  AND d IS DISTINCT FROM e
WHERE CASE WHEN f AND g THEN true END
ORDER BY 1`, text.String())
}

func TestInABrowser(t *testing.T) {
	db, copy := busy(t)
	server := httptest.NewServer(Handler(consoleOf(db, database("billing", &fixedCopy{}))))
	defer server.Close()
	b := launch(t)

	// A shared address asks for the token, and then shows its page.
	b.open(server.URL + "/query?shape=def")
	b.await("document.activeElement.name == 'token'")
	b.write(token)
	b.press("Enter")
	b.shows("#sql", "the_last_column")
	require.Equal(t, server.URL+"/query?shape=def", b.value("location.href"))
	b.choose("Copy")
	b.shows("button", "Copied")
	require.Equal(t, longStatement, b.value("navigator.clipboard.readText()"))

	// The keyboard is enough.
	b.choose("Tables")
	b.shows("#list", "1 to 50 of 2,000")
	b.choose("Next")
	b.shows("#list", "51 to 100 of 2,000")
	b.press("/")
	b.write("EVENTS_123")
	b.shows("#list", "1 to 10 of 10")
	require.Equal(t, "search", b.value("document.activeElement.id"))
	b.choose("Name")
	b.shows("#list th[aria-sort]", "Name")
	b.choose("events_1234")
	b.shows("h1", "tenant_34.events_1234")
	b.choose("shop")
	b.choose("billing")
	b.shows("#list", "No tables yet")

	// A selection lasts, and holds nothing up, even when its row moves.
	b.open(server.URL + "/")
	selected := b.value("getSelection().selectAllChildren(document.querySelector('#stay-def .sql')); getSelection().toString()")
	require.Contains(t, selected, "a_column_with_a_long_name")
	db.History.Record(history.Execution{Shape: longShape, Role: markup, Reason: "too_complex", Elapsed: time.Minute})
	copy.status.Paused = true
	db.Monitor.Sample(t.Context(), time.Now())
	b.shows("#state", "paused")
	b.shows("#alerts", "accel.resume_replication")
	require.Equal(t, "stay-def", b.value("document.querySelector('#on-source tbody tr').id"))
	require.Equal(t, selected, b.value("getSelection().toString()"))
	copy.status.Paused = false
	db.Monitor.Sample(t.Context(), time.Now())

	for name, path := range pathsOf(db) {
		b.open(server.URL + path)
		for _, width := range []int{360, 1360} {
			b.resize(width)
			assert.EqualValues(t, width, b.value("document.documentElement.scrollWidth"), "%s does not fit", name)
			if *screenshots != "" {
				b.screenshot(*screenshots, fmt.Sprint(name, "-", width))
			}
		}
		assert.NotEqual(t, "broken", b.value("document.title"), name)
	}

	server.Close()
	b.shows("#lost:not([hidden])", "does not answer")
}
