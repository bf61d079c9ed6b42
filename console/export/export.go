// Package export sends spans and metrics to an OpenTelemetry collector, and serves the metrics to Prometheus.
package export

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"accelproxy/control/history"
	"accelproxy/control/monitor"
)

const flushTimeout = 2 * time.Second

// Config says what to report, and where.
type Config struct {
	// Endpoint is a collector's base URL for OTLP over HTTP. If it is empty, nothing is sent.
	Endpoint, Version string
	// Instance tells this proxy's series from another's.
	Instance  string
	Databases func() []Database
	Logger    *slog.Logger
}

// Database is one that is accelerated. Its series have no label for it if Name is empty.
type Database struct {
	Name    string
	Monitor *monitor.Monitor
	History *history.History
}

// Exporter serves Prometheus's format.
type Exporter struct {
	http.Handler
	durations metric.Float64Histogram
	meters    *sdkmetric.MeterProvider
	tracers   *sdktrace.TracerProvider
}

// Open starts reporting.
func Open(ctx context.Context, cfg Config) (*Exporter, error) {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { cfg.Logger.Warn("telemetry was not delivered", "error", err) }))
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "accelproxy"),
		attribute.String("service.version", cfg.Version), attribute.String("service.instance.id", cfg.Instance)), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scraped, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return nil, err
	}
	e := &Exporter{Handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{})}
	options := []sdkmetric.Option{sdkmetric.WithResource(service), sdkmetric.WithReader(scraped)}
	if cfg.Endpoint != "" {
		base, err := url.Parse(cfg.Endpoint)
		if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
			return nil, errors.New("the OTLP endpoint must be a URL such as http://localhost:4318")
		}
		spans, spansErr := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(base.JoinPath("/v1/traces").String()))
		metrics, metricsErr := otlpmetrichttp.New(ctx, otlpmetrichttp.WithEndpointURL(base.JoinPath("/v1/metrics").String()))
		if err := errors.Join(spansErr, metricsErr); err != nil {
			return nil, fmt.Errorf("set up OTLP: %w", err)
		}
		e.tracers = sdktrace.NewTracerProvider(sdktrace.WithResource(service), sdktrace.WithBatcher(spans))
		otel.SetTracerProvider(e.tracers)
		options = append(options, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(metrics)))
	}
	e.meters = sdkmetric.NewMeterProvider(options...)
	return e, e.instrument(cfg.Databases)
}

// Close sends what is pending, but does not hold up a shutdown for a collector that is away.
func (e *Exporter) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if e.tracers != nil {
		_ = e.tracers.Shutdown(ctx)
	}
	_ = e.meters.Shutdown(ctx)
}
