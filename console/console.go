// Package console serves the read-only web pages, the metrics and the health checks.
package console

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"html/template"
	"net/http"

	"accelproxy/control/history"
	"accelproxy/control/monitor"
	"accelproxy/validate"
)

var (
	//go:embed assets
	assets embed.FS
	//go:embed pages
	pageFiles embed.FS
	pages     = template.Must(template.New("").Funcs(formats).ParseFS(pageFiles, "pages/*.html"))
)

// Config says what the console shows.
type Config struct {
	Version string
	// Databases lists those that are accelerated now.
	Databases func() []Database
	// Metrics must name no table, role or query: on loopback it needs no login.
	Metrics http.Handler
	// Ready reports why clients cannot be served.
	Ready func() error
	// Password, if set, is asked for by HTTP basic authentication, with any user name. If not, Token is the login.
	Password, Token string
}

// Database is one that is accelerated.
type Database struct {
	// Source is its server's address, without credentials.
	Name, Source string
	Monitor      *monitor.Monitor
	History      *history.History
	// Validations come newest first.
	Validations func() []validate.Run
}

// Handler serves everything. The health checks need no login, and tell nothing but their verdict.
func Handler(cfg Config) http.Handler {
	private := http.NewServeMux()
	private.Handle("GET /{$}", serve(cfg, overviewSection, "overview", overviewOf))
	private.Handle("GET /queries", serve(cfg, queriesSection, "queries", queriesOf))
	private.Handle("GET /query", serve(cfg, queriesSection, "query", queryOf))
	private.Handle("GET /running", serve(cfg, runningSection, "running", runningOf))
	private.Handle("GET /tables", serve(cfg, tablesSection, "tables", tablesOf))
	private.Handle("GET /table", serve(cfg, tablesSection, "table", tableOf))
	private.Handle("GET /summaries", serve(cfg, summariesSection, "summaries", summariesOf))
	private.Handle("GET /validations", serve(cfg, validationsSection, "validations", validationsOf))
	private.Handle("GET /validation", serve(cfg, validationsSection, "validation", validationOf))
	private.Handle("GET /cluster", serve(cfg, clusterSection, "cluster", clusterOf))

	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if cfg.Ready() != nil {
			http.Error(w, "shutting down, or the source cannot be reached", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /readyz/accelerator", func(w http.ResponseWriter, _ *http.Request) {
		state := cfg.worstState()
		if state != monitor.Running {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintln(w, state)
	})
	mux.Handle("GET /assets/", http.FileServerFS(assets))
	mux.Handle("GET /metrics", cfg.openOnLoopback(cfg.Metrics))
	mux.Handle("GET /", cfg.private(private))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// worstState is that of the first database that is not running.
func (cfg Config) worstState() monitor.State {
	state := monitor.Down
	for _, db := range cfg.Databases() {
		if state = db.Monitor.Latest().State; state != monitor.Running {
			break
		}
	}
	return state
}

type page[Body any] struct {
	frame
	Body Body
}

// serve answers with the template of that name, over what body finds.
func serve[Body any](cfg Config, in section, name string, body func(context.Context, frame) (_ Body, found bool)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if f, known := cfg.frame(r, in); !known {
			render(w, http.StatusNotFound, "no database", f)
		} else if content, found := body(r.Context(), f); !found {
			render(w, http.StatusNotFound, "missing", f)
		} else {
			render(w, http.StatusOK, name, page[Body]{f, content})
		}
	})
}

func render[Page any](w http.ResponseWriter, status int, name string, page Page) {
	var html bytes.Buffer
	if err := pages.ExecuteTemplate(&html, name, page); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = html.WriteTo(w)
}
