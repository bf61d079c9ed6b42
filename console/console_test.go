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
	"accelproxy/validate"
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
	return Config{Version: "test", Token: token, Databases: func() []Database {
		return []Database{{Name: "shop", Source: "db.example:5432", Monitor: m, History: h}}
	},
		Metrics: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), Ready: func() error { return copy.err }}
}

func busy() Config {
	copy := &fixedCopy{status: replica.Status{RetainedWAL: 48 << 20, Queued: [4]int{5, 1}, Running: [4]int{1, 0, 0, 1}, Tables: []replica.TableStatus{
		{Schema: "public", Name: "orders", State: replica.Ready, Rows: 15e6, Bytes: 4e8, Lag: 30 * time.Millisecond},
		{Schema: "public", Name: "order_lines", State: replica.Loading, Progress: 0.42, Rows: 25e6, Bytes: 7e8},
		{Schema: "public", Name: markup, State: replica.Unsupported, Reason: "it has no primary key"},
	}}}
	all := configOf(copy)
	cfg := all.Databases()[0]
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
	cfg.Validations = func() []validate.Run {
		return []validate.Run{{At: time.Now(), Items: []validate.Item{{Name: "public.orders", Grade: validate.ProbablyNotOK, Differences: []string{"id = 4711"}}}}}
	}
	all.Databases = func() []Database { return []Database{cfg} }
	return all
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
		if r.URL.Path == "/" && loads.Add(1) <= 2 {
			empty.ServeHTTP(w, r)
			return
		}
		later.ServeHTTP(w, r)
	}))
	defer server.Close()
	dom := chromium(t, server.URL+"/?token="+token, "--dump-dom", "--virtual-time-budget=3000")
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
		require.Contains(t, get(Handler(c.Config), "GET", "localhost", "/", token).Body.String(), c.want)
		if *screenshots != "" {
			server := httptest.NewServer(Handler(c.Config))
			for size, window := range map[string]string{"wide": "1400,1100", "narrow": "500,2300"} {
				chromium(t, server.URL, "--window-size="+window, "--screenshot="+filepath.Join(*screenshots, name+"-"+size+".png"))
			}
			server.Close()
		}
	}
}
