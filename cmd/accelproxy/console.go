package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"accelproxy/console"
	"accelproxy/console/export"
)

const httpTimeout = 10 * time.Second

type consoleFlags struct {
	HTTP         string `group:"Console and telemetry" name:"http" default:"127.0.0.1:8432" help:"Where the console, /metrics and the health checks listen."`
	HTTPPassword string `group:"Console and telemetry" name:"http-password" placeholder:"TEXT" help:"The console's password, in place of the token in its link; needed beyond loopback. Prefer the variable."`
	HTTPTLS      bool   `group:"Console and telemetry" name:"http-tls" help:"Serve the console over HTTPS, with --tls-cert."`
	OTLPEndpoint string `group:"Console and telemetry" name:"otlp-endpoint" env:"ACCELPROXY_OTLP_ENDPOINT,OTEL_EXPORTER_OTLP_ENDPOINT" placeholder:"URL" help:"Send spans and metrics to this collector, by OTLP over HTTP."`
}

type webServer struct {
	// link logs a browser in.
	url, link string
	server    *http.Server
	listener  net.Listener
}

// listenConsole binds the address. Requests wait until serve is called.
func (p *proxy) listenConsole() (_ *webServer, err error) {
	f, w := p.flags.consoleFlags, new(webServer)
	if w.listener, err = p.process.Listen("http "+f.HTTP, func() (net.Listener, error) { return console.Listen(f.HTTP, f.HTTPPassword) }); err != nil {
		return nil, err
	}
	if !w.listener.Addr().(*net.TCPAddr).IP.IsLoopback() && f.HTTPPassword == "" {
		return nil, errors.Join(errors.New("the console listens beyond loopback, so it cannot lose its password"), w.listener.Close())
	}
	if w.url = "http://" + w.listener.Addr().String(); f.HTTPTLS {
		w.url = "https://" + w.listener.Addr().String()
		w.listener = tls.NewListener(w.listener, &tls.Config{
			GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return p.current.Load().clients.TLS, nil },
		})
	}
	source := p.current.Load().source
	config := console.Config{
		Version: version, Metrics: p.exporter, Password: f.HTTPPassword, Ready: p.server.Ready,
		Databases: func() (shown []console.Database) {
			for _, db := range p.list() {
				shown = append(shown, console.Database{Name: db.Name, Source: fmt.Sprintf("%s:%d", source.Host, source.Port),
					Monitor: db.monitor, History: db.history, Validations: db.validation.Runs})
			}
			return shown
		},
	}
	if config.Token, err = console.Token(filepath.Join(p.flags.Data, "console.token")); err != nil {
		p.logger.Warn("the console's link will change at the next start", "error", err)
	}
	w.link, w.server = config.Link(w.url), &http.Server{
		ReadTimeout: httpTimeout, WriteTimeout: httpTimeout, ErrorLog: slog.NewLogLogger(p.logger.Handler(), slog.LevelDebug),
		Handler: console.Handler(config),
	}
	return w, nil
}

func (w *webServer) serve() { _ = w.server.Serve(w.listener) }

// retire answers the requests that it has accepted, and leaves the next to the new process.
func (w *webServer) retire() {
	_ = w.listener.Close()
	w.server.SetKeepAlivesEnabled(false)
}

func (w *webServer) close() { _, _ = w.listener.Close(), w.server.Close() }

// openExporter names the instance by where its clients connect, which outlasts restarts and upgrades.
func (p *proxy) openExporter(ctx context.Context, clients net.Addr) (*export.Exporter, error) {
	host, _ := os.Hostname()
	return export.Open(ctx, export.Config{
		Endpoint: p.flags.OTLPEndpoint, Version: version, Instance: host + "/" + clients.String(), Logger: p.logger,
		Databases: func() (all []export.Database) {
			for _, db := range p.list() {
				all = append(all, export.Database{Name: p.label(db), Monitor: db.monitor, History: db.history})
			}
			return all
		},
	})
}

// label is empty while only one database can be accelerated, so that its series have no more labels than they need.
func (p *proxy) label(db *database) string {
	if len(p.current.Load().Databases) == 0 {
		return ""
	}
	return db.Name
}
