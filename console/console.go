// Package console serves the read-only web page, the metrics and the health checks.
package console

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"time"

	"accelproxy/control/history"
	"accelproxy/control/monitor"
	"accelproxy/internal/replica"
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
	// Source names the database, without credentials.
	Source, Version string
	Monitor         *monitor.Monitor
	History         *history.History
	Metrics         http.Handler
	// Ready reports why clients cannot be served.
	Ready func() error
	// Validations can be nil. They come newest first.
	Validations func() []Validation
	// Password, if set, is asked for by HTTP basic authentication, with any user name.
	Password string
}

// Node is one accelerator.
type Node = replica.NodeStatus

// Validation is one run.
type Validation struct {
	At time.Time
	// The counts of items by grade.
	OK, ProbablyOK, Differing, NotAccelerated int
	// Findings are the items that were not graded ok.
	Findings []Finding
}

// Finding is one table or query of a run.
type Finding struct {
	Name, Grade, Detail string
	// Rows name the rows that differ.
	Rows []string
}

// Handler serves everything. The health checks need no login, and tell nothing but their verdict.
func Handler(cfg Config) http.Handler {
	private := http.NewServeMux()
	private.HandleFunc("GET /{$}", cfg.servePage)
	private.Handle("GET /assets/", http.FileServerFS(assets))
	private.Handle("GET /metrics", cfg.Metrics)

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
		state := cfg.Monitor.Latest().State
		if state != monitor.Running {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintln(w, state)
	})
	mux.Handle("/", guard(cfg.Password, private))
	return mux
}

func (cfg Config) servePage(w http.ResponseWriter, _ *http.Request) {
	var html bytes.Buffer
	if err := pageTemplate.Execute(&html, cfg.page()); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = html.WriteTo(w)
}
