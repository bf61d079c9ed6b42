package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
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
	close     func()
}

// openConsole serves until close.
func (f consoleFlags) openConsole(ctx context.Context, p *proxy, data string) (webServer, error) {
	if f.HTTPTLS && p.tls == nil {
		return webServer{}, errors.New("--http-tls needs --tls-cert and --tls-key")
	}
	exporter, err := export.Open(ctx, export.Config{Endpoint: f.OTLPEndpoint, Version: version, Monitor: p.monitor, History: p.history, Logger: p.logger})
	if err != nil {
		return webServer{}, err
	}
	listener, err := console.Listen(f.HTTP, f.HTTPPassword)
	if err != nil {
		exporter.Close()
		return webServer{}, err
	}
	url := "http://" + listener.Addr().String()
	if f.HTTPTLS {
		listener, url = tls.NewListener(listener, p.tls.Clone()), "https://"+listener.Addr().String()
	}
	config := console.Config{
		Version: version, Metrics: exporter, Password: f.HTTPPassword, Ready: p.ready,
		Databases: func() []console.Database {
			return []console.Database{{Name: p.source.Database, Source: fmt.Sprintf("%s:%d", p.source.Host, p.source.Port),
				Monitor: p.monitor, History: p.history, Validations: p.validation.Runs}}
		},
	}
	if config.Token, err = console.Token(filepath.Join(data, "console.token")); err != nil {
		p.logger.Warn("the console's link will change at the next start", "error", err)
	}
	server := &http.Server{
		ReadTimeout: httpTimeout, WriteTimeout: httpTimeout, ErrorLog: slog.NewLogLogger(p.logger.Handler(), slog.LevelDebug),
		Handler: console.Handler(config),
	}
	go func() { _ = server.Serve(listener) }()
	return webServer{url, config.Link(url), func() { _ = server.Close(); exporter.Close() }}, nil
}
