package offload

import (
	"context"
	"log/slog"
	"net/netip"
	"sync/atomic"
	"time"

	"accelproxy/control/history"
	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/eligibility/treecache"
	"accelproxy/frontend"
	"accelproxy/internal/background"
	"accelproxy/internal/collation"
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

// Warm does ahead of the first query what that would otherwise wait for.
func (r *Router) Warm(ctx context.Context, url string) {
	if server := r.readSource(ctx, url); server != "" {
		r.testCollation(ctx, server)
	}
}

// readSource reads the built-in objects and the horizon, and returns the value of replica.ServerSQL.
func (r *Router) readSource(ctx context.Context, url string) (server string) {
	conn, err := direct.Connect(ctx, url, "accelproxy catalog")
	if err != nil {
		return ""
	}
	defer conn.Close(context.WithoutCancel(ctx))
	backend := direct.Backend(ctx, conn)
	if batches, err := backend.Exec(probeRequest); err == nil {
		state := readProbe(batches[0], backend)
		r.horizon.Store(state.horizon)
		server = state.server
	}
	_, _ = r.trees.Catalogs.Open(backend)
	return server
}

// testCollation runs this process's self-test of the default collation, which takes 45 ms, once a node has passed its own.
func (r *Router) testCollation(ctx context.Context, server string) {
	const tries, every = 40, 250 * time.Millisecond
	for try := 0; try < tries && background.Sleep(ctx, every); try++ {
		snapshot, err := r.Accelerator.Pin(ctx, replica.PinRequest{Server: server})
		if err != nil {
			continue
		}
		proof, proved := snapshot.Pinned().Collations[tree.DefaultCollation]
		if snapshot.Close(); proved {
			if own, err := collation.Open(proof.Spec); err == nil {
				own.Digest()
			}
			return
		}
	}
}

// Open starts following a client.
func (r *Router) Open(client frontend.Client) frontend.Session { return r.session(client) }

func (r *Router) session(client frontend.Client) *session {
	return &session{router: r, client: client, stale: true, class: r.Rules.For(client.User, client.Database, client.Application, client.Address)}
}
