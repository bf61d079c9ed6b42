package export

import (
	"context"
	"encoding/hex"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"accelproxy/control/history"
	"accelproxy/control/monitor"
	"accelproxy/internal/replica"
	"accelproxy/internal/telemetry"
)

type lagging struct{ replica.Controller }

func (lagging) Status(context.Context) (replica.Status, error) {
	return replica.Status{Lag: 1500 * time.Millisecond, AppliedRows: 9, Queued: [4]int{2}}, nil
}

func TestSpansAndMetricsArrive(t *testing.T) {
	var received sync.Map
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received.Store(r.URL.Path, string(body))
	}))
	defer collector.Close()
	h := history.New()
	m := monitor.New(lagging{}, h)
	exporter, err := Open(t.Context(), Config{Endpoint: collector.URL, Instance: "db1/127.0.0.1:6432", Logger: slog.Default(),
		Databases: func() []Database { return []Database{{Monitor: m, History: h}} }})
	require.NoError(t, err)
	exporter.Count(h, func() string { return "" })
	scrape := func() string {
		response := httptest.NewRecorder()
		exporter.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
		return response.Body.String()
	}
	require.Contains(t, scrape(), `accelproxy_state{state="down"} 1`)
	require.NotContains(t, scrape(), "accelproxy_replication_lag")

	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	const sql = "SELECT 'secret' /*traceparent='00-" + traceID + "-00f067aa0ba902b7-01'*/"
	ctx, end := telemetry.Query(t.Context(), sql)
	telemetry.Begin(ctx, telemetry.Classify)()
	end("source", "no_gain")
	h.Record(history.Execution{SQL: sql, Reason: "no_gain", Elapsed: time.Second})
	m.Sample(t.Context(), time.Now())
	for _, want := range []string{
		"accelproxy_replication_lag_seconds 1.5", "accelproxy_replication_applied_rows_total 9", `accelproxy_queries_queued{priority="LOW"} 2`,
		`accelproxy_query_duration_seconds_count{reason="no_gain",route="source"} 1`, `service_instance_id="db1/127.0.0.1:6432"`,
	} {
		require.Contains(t, scrape(), want)
	}

	exporter.Close()
	spans, _ := received.Load("/v1/traces")
	metrics, _ := received.Load("/v1/metrics")
	joined, err := hex.DecodeString(traceID)
	require.NoError(t, err)
	require.Contains(t, spans, string(joined))
	require.Contains(t, spans, "classify")
	require.NotContains(t, spans, "secret")
	require.Contains(t, metrics, "accelproxy.replication.lag")
}

func counted(tb testing.TB) (*history.History, history.Execution) {
	exporter, err := Open(tb.Context(), Config{Logger: slog.Default(), Databases: func() []Database { return nil }})
	require.NoError(tb, err)
	tb.Cleanup(exporter.Close)
	h := history.New()
	exporter.Count(h, func() string { return "shop" })
	return h, history.Execution{Shape: 1, SQL: "SELECT 1", Role: "app", Reason: "no_gain", Elapsed: time.Millisecond}
}

func TestCountingAllocatesNothing(t *testing.T) {
	h, run := counted(t)
	require.Zero(t, testing.AllocsPerRun(1000, func() { h.Record(run) }))
}

func BenchmarkRecord(b *testing.B) {
	h, run := counted(b)
	b.ReportAllocs()
	for b.Loop() {
		h.Record(run)
	}
}
