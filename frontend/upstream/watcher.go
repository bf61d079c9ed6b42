package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/internal/direct"
)

const (
	// timeout limits each question, and each host's connection unless the URL does.
	timeout = 3 * time.Second
	// lifetime ends the connection now and then, so that a smart shutdown or a changed DNS record takes effect.
	lifetime = 30 * time.Second
	// restAfterFailure keeps a crowd of clients from each waiting for a source that does not answer.
	restAfterFailure = 200 * time.Millisecond
	// restIfSettled applies where no answer bears on a login: one host, whose rules cannot be read.
	restIfSettled = time.Second
)

// State is what was learned of the source. It is never changed.
type State struct {
	// Routes lead to the primary. While that is unknown they lead to the hosts that may be it.
	Routes []Route
	// Chosen says that there were several servers to choose from, so that a standby is the wrong one.
	Chosen bool
	// Unready is why clients cannot expect a primary, or nil.
	Unready error
	Access
}

// Watcher asks the source about itself, on a connection of the service role's.
type Watcher struct {
	hosts  []*pgconn.Config
	logger *slog.Logger
	// doubted has the next question asked on a new connection.
	doubted atomic.Bool

	mu     sync.Mutex
	conn   *pgconn.PgConn
	expiry *time.Timer
	// primary is the host that last was it.
	primary int
	state   State
	// validUntil is the latest arrival that state answers.
	validUntil time.Time
	// failing is set while the rules cannot be read.
	failing bool
}

// NewWatcher connects only when it is asked.
func NewWatcher(source *pgconn.Config, logger *slog.Logger) *Watcher {
	w := &Watcher{hosts: direct.Hosts(source), logger: logger}
	for _, host := range w.hosts {
		host.RuntimeParams["application_name"], host.RuntimeParams["client_encoding"] = "accelproxy access", "UTF8"
	}
	return w
}

// State is as of the call or later. Callers that wait together share one question.
func (w *Watcher) State(ctx context.Context) State {
	arrived := time.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	if arrived.Before(w.validUntil) {
		return w.state
	}
	w.validUntil = time.Now()
	switch err := w.refresh(context.WithoutCancel(ctx)); {
	case err != nil:
		w.validUntil = time.Now().Add(restAfterFailure)
	case !w.state.Chosen && !w.state.Readable:
		w.validUntil = time.Now().Add(restIfSettled)
	}
	return w.state
}

// Doubt reports that a client could not get in where State sent it.
func (w *Watcher) Doubt() { w.doubted.Store(true) }

// Close ends the connection.
func (w *Watcher) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.disconnect()
}

func (w *Watcher) disconnect() {
	if w.conn != nil {
		w.expiry.Stop()
		ctx, stop := context.WithTimeout(context.Background(), timeout)
		defer stop()
		_ = w.conn.Close(ctx)
		w.conn = nil
	}
}

func (w *Watcher) refresh(ctx context.Context) error {
	if doubted := w.doubted.Swap(false); !doubted && w.conn != nil && w.inquire(ctx, w.hosts[w.primary]) == nil {
		return nil
	}
	w.disconnect()
	// A host that refuses the service role may yet be the primary, and admit clients.
	var possible, all []Route
	var failures []error
	for offset := range w.hosts {
		at := (w.primary + offset) % len(w.hosts)
		err := w.connect(ctx, w.hosts[at])
		if err == nil {
			w.primary, w.state.Unready = at, nil
			return nil
		}
		failures = append(failures, err)
		if all = append(all, routes(w.hosts[at], "")...); refusesOnlyUs(err) {
			possible = append(possible, routes(w.hosts[at], "")...)
		}
	}
	err := errors.Join(failures...)
	if w.state.Rules != nil {
		w.report(err)
	}
	w.state.Routes, w.state.Chosen, w.state.Unready = possible, len(w.hosts) > 1, nil
	if possible == nil {
		w.state.Routes, w.state.Unready = all, fmt.Errorf("the source has no primary that takes connections: %w", err)
	}
	return err
}

// refusesOnlyUs tells an error of a server that is open from one of a server that is starting, stopping or gone.
func refusesOnlyUs(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && !strings.HasPrefix(refusal.Code, "57")
}

func (w *Watcher) connect(ctx context.Context, host *pgconn.Config) (err error) {
	config, addresses := host.Copy(), 0
	config.ConnectTimeout = cmp.Or(host.ConnectTimeout, timeout)
	config.LookupFunc = func(ctx context.Context, name string) ([]string, error) {
		ctx, stop := context.WithTimeout(ctx, config.ConnectTimeout)
		defer stop()
		found, err := host.LookupFunc(ctx, name)
		// The name localhost has two addresses, and one server.
		addresses = len(slices.DeleteFunc(slices.Clone(found), func(ip string) bool { return ip == net.IPv6loopback.String() }))
		return found, err
	}
	config.ValidateConnect = direct.RequirePrimary
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	w.conn, w.expiry = conn, time.AfterFunc(lifetime, w.Close)
	if err := w.inquire(ctx, host); err != nil {
		w.disconnect()
		return err
	}
	var pinned string
	if addresses > 1 {
		pinned = conn.Conn().RemoteAddr().String()
	}
	w.state.Routes, w.state.Chosen = routes(host, pinned), len(w.hosts) > 1 || addresses > 1
	return nil
}

// inquire also shows that the primary is still one: a server becomes a standby only by a restart.
func (w *Watcher) inquire(ctx context.Context, host *pgconn.Config) error {
	ctx, stop := context.WithTimeout(ctx, timeout)
	defer stop()
	if host.ValidateConnect != nil { // The URL's target_session_attrs.
		if err := host.ValidateConnect(ctx, w.conn); err != nil {
			return err
		}
	}
	return w.readAccess(ctx)
}
