// Package console serves the read-only web page, the metrics and the health checks.
package console

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"net/http"

	"accelproxy/control/history"
	"accelproxy/control/monitor"
	"accelproxy/internal/replica"
	"accelproxy/validate"
)

var (
	//go:embed assets
	assets embed.FS
	//go:embed page.html
	pageSource   string
	pageTemplate = template.Must(template.New("page").Funcs(formats).Parse(pageSource))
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

// Node is one accelerator.
type Node = replica.NodeStatus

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
	private.HandleFunc("GET /{$}", cfg.servePage)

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

func (cfg Config) servePage(w http.ResponseWriter, _ *http.Request) {
	render(w, http.StatusOK, "page", cfg.Databases()[0].page(cfg.Version))
}

func render[Page any](w http.ResponseWriter, status int, name string, page Page) {
	var html bytes.Buffer
	if err := pageTemplate.ExecuteTemplate(&html, name, page); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = html.WriteTo(w)
}
