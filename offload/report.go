package offload

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"accelproxy/frontend"
	"accelproxy/internal/settings"
	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
	"accelproxy/offload/pgsql"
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

func (r *report) Run(ctx context.Context, backend wire.Backend, call wire.Call) (frontend.Rows, error) {
	lines, err := r.lines(ctx, backend, call)
	if err != nil {
		return nil, err
	}
	rows := &textRows{tag: r.tag}
	for _, line := range lines {
		rows.batch.Append([]byte(line))
	}
	return rows, nil
}

type textRows struct {
	batch wire.Batch
	tag   string
}

func (r *textRows) Next(context.Context, wire.Backend) (batch wire.Batch, err error) {
	if batch, r.batch = r.batch, (wire.Batch{}); batch.Rows == 0 {
		err = io.EOF
	}
	return batch, err
}

func (r *textRows) Tag() string { return r.tag }
func (*textRows) Close()        {}

// show answers SHOW accel.last_route.
func (s *session) show(rest []byte) frontend.Statement {
	if word, _ := sqltext.FirstKeyword(bytes.TrimLeft(rest, ` "`)); !sqltext.Is(word, "accel") ||
		!bytes.Contains(bytes.ToLower(bytes.ReplaceAll(rest, []byte(`"`), nil)), []byte(settings.LastRouteName)) {
		return nil
	}
	return &report{
		standIn: fmt.Sprintf(`SELECT E%s::pg_catalog.text AS "%s"`, pgsql.Quote(strings.ReplaceAll(s.route(), `\`, `\\`)), settings.LastRouteName),
		tag:     "SHOW",
		lines: func(context.Context, wire.Backend, wire.Call) ([]string, error) {
			return []string{s.route()}, nil
		},
	}
}
