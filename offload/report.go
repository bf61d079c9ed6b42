package offload

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"accelproxy/frontend"
	"accelproxy/internal/settings"
	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
)

// report is a statement that the proxy answers with lines of text. The backend parses a stand-in that has
// the same result column.
type report struct {
	standIn, tag string
	lines        func(context.Context, wire.Backend, wire.Call) ([]string, error)
	declined     error
}

func (r *report) SourceSQL() string     { return r.standIn }
func (*report) Intercept() bool         { return true }
func (r *report) Declined(string) error { return r.declined }
func (*report) Relayed(time.Duration)   {}

func (r *report) Run(ctx context.Context, backend wire.Backend, call wire.Call) (frontend.Result, error) {
	lines, err := r.lines(ctx, backend, call)
	if err != nil {
		return frontend.Result{}, err
	}
	var batch wire.Batch
	for _, line := range lines {
		batch.Append([]byte(line))
	}
	return frontend.Answer(frontend.RowsOf(batch, r.tag)), nil
}

// show answers SHOW accel.last_route.
func (s *session) show(rest []byte) frontend.Statement {
	if word, _ := sqltext.FirstKeyword(bytes.TrimLeft(rest, ` "`)); !sqltext.Is(word, "accel") ||
		!bytes.Contains(bytes.ToLower(bytes.ReplaceAll(rest, []byte(`"`), nil)), []byte(settings.LastRouteName)) {
		return nil
	}
	return &report{
		standIn: fmt.Sprintf(`SELECT E%s::pg_catalog.text AS "%s"`, wire.Quote(strings.ReplaceAll(s.route(), `\`, `\\`)), settings.LastRouteName),
		tag:     "SHOW",
		lines: func(context.Context, wire.Backend, wire.Call) ([]string, error) {
			return []string{s.route()}, nil
		},
	}
}
