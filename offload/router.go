package offload

import (
	"bytes"
	"context"
	"log/slog"

	"accelproxy/control/history"
	"accelproxy/eligibility"
	"accelproxy/eligibility/catalog"
	"accelproxy/frontend"
	"accelproxy/internal/direct"
	"accelproxy/internal/replica"
	"accelproxy/internal/settings"
	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
	"accelproxy/offload/summary"
	"accelproxy/priority"
)

// Config is what a Router works with.
type Config struct {
	Accelerator replica.Accelerator
	History     *history.History
	Rules       priority.Rules
	// Summaries hears which summaries the queries use and want. It can be nil.
	Summaries *summary.Service
	// SpoolDir takes the results that are too large for memory.
	SpoolDir string
	Logger   *slog.Logger
}

// Router is the frontend.Router that accelerates queries.
type Router struct {
	Config
	catalogs catalog.Cache
	shapes   eligibility.Shapes
	habits   habits
	zones    zones
}

// New returns a Router.
func New(config Config) *Router { return &Router{Config: config} }

// Warm reads the source's built-in objects, so that the first query need not. If it fails, that query does.
func (r *Router) Warm(ctx context.Context, url string) {
	if conn, err := direct.Connect(ctx, url, "accelproxy catalog"); err == nil {
		defer conn.Close(context.WithoutCancel(ctx))
		_, _ = r.catalogs.Open(direct.Backend(ctx, conn))
	}
}

// Open starts following a client.
func (r *Router) Open(client frontend.Client) frontend.Session {
	return &session{
		router: r, client: client, stale: true,
		class: r.Rules.For(client.User, client.Database, client.Application, client.Address),
	}
}

type session struct {
	router *Router
	client frontend.Client
	class  priority.Class
	// settings are those of the latest probe. Short statements are routed by them alone, so stale is set by
	// whatever may change them, and once they were tuned, by the end of a transaction too.
	settings     settings.Settings
	stale, tuned bool
	// last is why the latest query stayed on the source, or nil if it did not.
	last *eligibility.Refusal
	ran  bool
}

func (*session) Close() {}

func (s *session) Inspect(sql []byte) frontend.Statement {
	word, rest := sqltext.FirstKeyword(sql)
	is := func(keyword string) bool { return sqltext.Is(word, keyword) }
	switch {
	case is("select"), is("with"), is("table"):
		return &query{session: s, sql: string(sql), shape: s.router.shapes.Of(sql)}
	case is("show"):
		return s.show(rest)
	case is("explain"):
		return s.explain(rest)
	case is("set"), is("do"):
		if lower := bytes.ToLower(rest); bytes.Contains(lower, []byte("accel")) || bytes.Contains(lower, []byte("current")) {
			s.stale, s.tuned = true, true
		}
	case is("reset"), is("discard"), is("commit"), is("end"), is("rollback"), is("abort"):
		s.stale = s.stale || s.tuned
	}
	return nil
}

var settingsSQL = "SELECT " + currentSettings(settings.Names[:])

// refresh reads the settings alone, which spares a new connection's look-ups the probe and the plan. If it fails,
// so will the probe, which says why.
func (s *session) refresh(backend wire.Backend) bool {
	batches, err := backend.Exec(wire.Request{SQL: settingsSQL})
	if err != nil {
		return false
	}
	var raw settings.Raw
	for row := range batches[0].All() {
		for i := range raw {
			raw[i] = string(row[i])
		}
	}
	fresh, err := settings.Parse(raw)
	if err == nil {
		s.settings, s.stale = fresh, false
	}
	return err == nil
}

// route is the value of accel.last_route.
func (s *session) route() string {
	switch {
	case !s.ran:
		return ""
	case s.last == nil:
		return "accelerator"
	}
	return "source: " + s.last.Error()
}
