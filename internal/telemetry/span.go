// Package telemetry opens the spans of an accelerated query. They hold no SQL text, error text or row data.
// They cost next to nothing until package export has installed a provider.
package telemetry

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Stage is a step in answering a query.
type Stage string

// The stages.
const (
	Classify Stage = "classify"
	Wait     Stage = "wait"
	Queue    Stage = "queue"
	Execute  Stage = "execute"
	Finish   Stage = "finish"
)

const scope = "accelproxy"

// The form that sqlcommenter writes, with or without its quotes.
var traceparent = regexp.MustCompile(`^traceparent\s*[=:]\s*['"]?([0-9a-f-]{55})`)

// Query opens a query's span, as a child of the traceparent in its comment if it has one. Call end with
// the route and the reason's name.
func Query(ctx context.Context, sql string) (_ context.Context, end func(route, reason string)) {
	if at := strings.LastIndex(sql, "traceparent"); at >= 0 {
		if found := traceparent.FindStringSubmatch(sql[at:]); found != nil {
			ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": found[1]})
		}
	}
	ctx, span := otel.Tracer(scope).Start(ctx, "query", trace.WithSpanKind(trace.SpanKindServer))
	return ctx, func(route, reason string) {
		if span.IsRecording() {
			span.SetAttributes(attribute.String("db.system.name", "postgresql"),
				attribute.String("accel.route", route), attribute.String("accel.reason", reason))
		}
		span.End()
	}
}

// Fail marks a query's span with the error that its client gets, if any. The message is left out: it can quote values.
func Fail(ctx context.Context, err error) {
	span := trace.SpanFromContext(ctx)
	if err == nil || !span.IsRecording() {
		return
	}
	code := "XX000"
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		code = failure.Code
	} else if ctx.Err() != nil {
		code = "57014"
	}
	span.SetAttributes(attribute.String("db.response.status_code", code), attribute.String("error.type", code))
	span.SetStatus(codes.Error, "SQLSTATE "+code)
}

// Begin opens a stage of the query in ctx.
func Begin(ctx context.Context, stage Stage) (end func()) {
	parent := trace.SpanFromContext(ctx)
	if !parent.IsRecording() {
		return func() {}
	}
	_, span := parent.TracerProvider().Tracer(scope).Start(ctx, string(stage))
	return func() { span.End() }
}

// Past records a stage that another process timed.
func Past(ctx context.Context, stage Stage, began time.Time, took time.Duration) {
	if parent := trace.SpanFromContext(ctx); parent.IsRecording() {
		_, span := parent.TracerProvider().Tracer(scope).Start(ctx, string(stage), trace.WithTimestamp(began))
		span.End(trace.WithTimestamp(began.Add(took)))
	}
}
