package ops

import (
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

func TestSpansJoinTheClientsTrace(t *testing.T) {
	t.Parallel()
	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	var joined sync.Map
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var sent trace.TracesData
		if body, _ := io.ReadAll(r.Body); r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &sent) != nil {
			return
		}
		for _, span := range sent.ResourceSpans[0].ScopeSpans[0].Spans {
			joined.Store(span.GetStatus().GetCode(), span.GetStatus().GetMessage())
			if hex.EncodeToString(span.TraceId) == traceID {
				joined.Store(span.Name, span.String())
			}
		}
	}))
	defer collector.Close()
	db := pgtest.Own(t, scratch.Options{})
	db.Exec(t, tables)
	p := e2e.Serve(t, db, "--otlp-endpoint", collector.URL)
	p.Pair(t).Accelerated(t, "SELECT to_char(avg(id), 'RN') AS secret FROM a /*traceparent='00-"+traceID+"-00f067aa0ba902b7-01'*/")
	failing := p.Pair(t).Proxy
	_, err := failing.Exec(t.Context(), "SET accel.mode = 'all'")
	require.NoError(t, err)
	_, err = failing.Exec(t.Context(), "SELECT sum(id * random()) AS secret FROM a TABLESAMPLE SYSTEM (5)")
	require.ErrorContains(t, err, "560D5")
	require.Zero(t, p.Stop())
	status, arrived := joined.Load(trace.Status_STATUS_CODE_ERROR)
	require.True(t, arrived)
	require.Equal(t, "SQLSTATE 560D5", status)
	for _, name := range []string{"query", "classify", "wait", "queue", "execute", "finish"} {
		span, arrived := joined.Load(name)
		require.True(t, arrived, name)
		require.NotContains(t, span, "secret")
	}
}
