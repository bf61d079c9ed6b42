package offload

import (
	"context"
	"log/slog"
	"net/netip"
	"sync/atomic"

	"accelproxy/control/history"
	"accelproxy/eligibility"
	"accelproxy/eligibility/treecache"
	"accelproxy/frontend"
	"accelproxy/internal/direct"
	"accelproxy/internal/replica"
	"accelproxy/offload/summary"
	"accelproxy/priority"
)

// Config is what a Router works with.
type Config struct {
	Accelerator replica.Accelerator
	History     *history.History
	// Rules give each new client its importance. They can be nil.
	Rules Rules
	// Summaries hears which summaries the queries use and want. It can be nil.
	Summaries *summary.Service
	// SpoolDir takes the results that are too large for memory.
	SpoolDir string
	Logger   *slog.Logger
}

// Rules are priority.Rules, which may be replaced as the proxy runs.
type Rules interface {
	For(user, database, application string, address netip.Addr) priority.Class
}

// Router is the frontend.Router that accelerates the queries of one database.
type Router struct {
	Config
	trees  *treecache.Cache
	shapes *eligibility.Shapes
	zones  zones
	// horizon is that of the latest probe.
	horizon atomic.Uint64
	// running counts the executions that share the accelerator.
	running atomic.Int64
}

// New returns a Router.
func New(config Config) *Router {
	if config.Rules == nil {
		config.Rules = priority.Rules{}
	}
	return &Router{Config: config, trees: treecache.New(), shapes: eligibility.NewShapes(), zones: newZones()}
}

// Warm reads the source's built-in objects and its horizon, so that the first query need not. If it fails, that query does.
func (r *Router) Warm(ctx context.Context, url string) {
	conn, err := direct.Connect(ctx, url, "accelproxy catalog")
	if err != nil {
		return
	}
	defer conn.Close(context.WithoutCancel(ctx))
	backend := direct.Backend(ctx, conn)
	if batches, err := backend.Exec(probeRequest); err == nil {
		r.horizon.Store(readProbe(batches[0], backend).horizon)
	}
	_, _ = r.trees.Catalogs.Open(backend)
}

// Open starts following a client.
func (r *Router) Open(client frontend.Client) frontend.Session { return r.session(client) }

func (r *Router) session(client frontend.Client) *session {
	return &session{router: r, client: client, stale: true, class: r.Rules.For(client.User, client.Database, client.Application, client.Address)}
}
