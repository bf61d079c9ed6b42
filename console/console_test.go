package console

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"accelproxy/control/history"
	"accelproxy/control/monitor"
	"accelproxy/internal/replica"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the page")

const markup = `<img src=x onerror="document.title='broken'">`

type fixedCopy struct {
	replica.Controller
	status replica.Status
	err    error
}

func (f *fixedCopy) Status(context.Context) (replica.Status, error) { return f.status, f.err }

func configOf(copy *fixedCopy) Config {
	h := history.New()
	m := monitor.New(copy, h)
	m.Sample(context.Background(), time.Now().Add(-10*time.Minute))
	return Config{Source: "db.example:5432/shop", Version: "test", Monitor: m, History: h,
		Metrics: http.NotFoundHandler(), Ready: func() error { return copy.err }}
}

func busy() Config {
	copy := &fixedCopy{status: replica.Status{RetainedWAL: 48 << 20, Queued: [4]int{5, 1}, Running: [4]int{1, 0, 0, 1}, Tables: []replica.TableStatus{
		{Schema: "public", Name: "orders", State: replica.Ready, Rows: 15e6, Bytes: 4e8, Lag: 30 * time.Millisecond},
		{Schema: "public", Name: "order_lines", State: replica.Loading, Progress: 0.42, Rows: 25e6, Bytes: 7e8},
		{Schema: "public", Name: markup, State: replica.Unsupported, Reason: "it has no primary key"},
	}}}
	cfg := configOf(copy)
	for i := range 300 {
		copy.status.Lag = time.Duration(20+i*7%40) * time.Millisecond
		copy.status.AppliedRows += int64(4000 + i*37%1500)
		for n := range 4 + i%5 {
			cfg.History.Record(history.Execution{Shape: uint64(n), Accelerated: n != 1, Elapsed: 80 * time.Millisecond, Estimate: time.Second,
				SQL:    fmt.Sprintf(`SELECT region, sum(total) AS "<b>%d</b>" FROM orders JOIN customers USING (customer_id) WHERE placed > '2024-01-01' GROUP BY 1`, n),
				Reason: "table_not_accelerated", Advice: "Add public.customers with accel.add_tables."})
		}
		cfg.Monitor.Sample(context.Background(), time.Now().Add(time.Duration(i-299)*2*time.Second))
	}
	cfg.Validations = func() []Validation {
		return []Validation{
			{At: time.Now(), OK: 11, Differing: 1, Findings: []Finding{{"public.orders", "probably not ok", "1 row differs", []string{"id = 4711"}}}},
			{At: time.Now().AddDate(0, 0, -1), OK: 12},
		}
	}
	return cfg
}

func get(handler http.Handler, method, host, path, password string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, "http://"+host+path, nil), httptest.NewRecorder()
	request.SetBasicAuth("dba", password)
	handler.ServeHTTP(response, request)
	return response
}

func TestAccess(t *testing.T) {
	cfg := configOf(&fixedCopy{})
	open := Handler(cfg)
	cfg.Password = "right"
	locked, down := Handler(cfg), Handler(configOf(&fixedCopy{err: errors.New("gone")}))
	for _, c := range []struct {
		handler                      http.Handler
		method, host, path, password string
		want                         int
	}{
		{open, "GET", "localhost:8432", "/", "", 200}, {open, "GET", "[::1]:8432", "/", "", 200},
		{open, "GET", "rebound.example", "/", "", 403}, {open, "GET", "127.0.0.1.example", "/metrics", "", 403},
		{open, "POST", "localhost", "/", "", 405},
		{locked, "GET", "localhost", "/", "wrong", 401}, {locked, "GET", "proxy.example", "/metrics", "", 401},
		{locked, "GET", "proxy.example", "/", "right", 200}, {locked, "GET", "proxy.example", "/readyz", "", 200},
		{locked, "GET", "localhost", "/readyz/accelerator", "", 200},
		{down, "GET", "localhost", "/healthz", "", 200}, {down, "GET", "localhost", "/readyz", "", 503},
		{down, "GET", "localhost", "/readyz/accelerator", "", 503},
	} {
		require.Equal(t, c.want, get(c.handler, c.method, c.host, c.path, c.password).Code, "%s %s%s", c.method, c.host, c.path)
	}
	_, err := Listen(":0", "")
	require.ErrorContains(t, err, "needs a login")
}

func TestRateSkipsARestart(t *testing.T) {
	at := func(s int64) time.Time { return time.Unix(s, 0) }
	run := []monitor.Point{{At: at(0), AppliedRows: 100}, {At: at(1), AppliedRows: 140}, {At: at(2), Down: true},
		{At: at(3), AppliedRows: 140}, {At: at(4), AppliedRows: 180}}
	require.InDelta(t, 20, rate(func(p monitor.Point) int64 { return p.AppliedRows })(run), 0)
}

func chromium(t *testing.T, url string, args ...string) string {
	args = append(args, "--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--disable-quic", "--hide-scrollbars", "--user-data-dir="+t.TempDir(), url)
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	out, err := exec.CommandContext(t.Context(), "chromium", args...).Output()
	require.NoError(t, err)
	return string(out)
}

func TestBrowserRefreshesAndShowsNamesAsText(t *testing.T) {
	empty, later := Handler(configOf(&fixedCopy{})), Handler(busy())
	var loads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" && loads.Add(1) == 1 {
			empty.ServeHTTP(w, r)
			return
		}
		later.ServeHTTP(w, r)
	}))
	defer server.Close()
	dom := chromium(t, server.URL, "--dump-dom", "--virtual-time-budget=3000")
	for _, want := range []string{"<title>loading · accelproxy", "public.&lt;img src=x", "&lt;b&gt;1&lt;/b&gt;", "table_not_accelerated", "42%", "id = 4711"} {
		require.Contains(t, dom, want)
	}
	require.NotContains(t, dom, "2024-01-01")
	require.NotContains(t, dom, "<img src=\"x\"")
}

func TestEveryStateRenders(t *testing.T) {
	for name, c := range map[string]struct {
		Config
		want string
	}{
		"empty": {configOf(&fixedCopy{}), "No tables yet"},
		"busy":  {busy(), "1 of 3 tables ready"},
		"down":  {configOf(&fixedCopy{err: errors.New("the node is restarting")}), "the node is restarting"},
	} {
		require.Contains(t, get(Handler(c.Config), "GET", "localhost", "/", "").Body.String(), c.want)
		if *screenshots != "" {
			server := httptest.NewServer(Handler(c.Config))
			for size, window := range map[string]string{"wide": "1400,1100", "narrow": "500,2300"} {
				chromium(t, server.URL, "--window-size="+window, "--screenshot="+filepath.Join(*screenshots, name+"-"+size+".png"))
			}
			server.Close()
		}
	}
}
