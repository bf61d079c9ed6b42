package frontend

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/frontend/link"
)

// Config describes an endpoint.
type Config struct {
	// Source says where the source is and how to secure the way there. Its password is never lent to clients.
	Source *pgconn.Config
	// Listen is a host and port.
	Listen string
	// TLS is offered to clients, unless it is nil.
	TLS *tls.Config
	// Router sees the connections to Source.Database. Nil relays everything.
	Router Router
	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// StartupTimeout limits a client's login. It defaults to a minute.
	StartupTimeout time.Duration
	// DrainTimeout is how long open transactions may go on once Serve's context ends. It defaults to 10 seconds.
	DrainTimeout time.Duration
}

// Server accepts clients.
type Server struct {
	config   Config
	listener net.Listener
	// clients counts the connections that have not finished, and the cancel requests on their way.
	clients sync.WaitGroup

	mu sync.Mutex
	// conns is keyed by the source's cancel key: the process id and the secret.
	conns    map[string]*conn
	draining bool
}

// Listen binds the address. Clients wait until Serve is called.
func Listen(config Config) (*Server, error) {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.StartupTimeout = cmp.Or(config.StartupTimeout, time.Minute)
	config.DrainTimeout = cmp.Or(config.DrainTimeout, 10*time.Second)
	if config.TLS != nil {
		config.TLS = config.TLS.Clone()
		config.TLS.NextProtos = []string{alpn}
	}
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot listen for clients: %w", err)
	}
	return &Server{config: config, listener: listener, conns: map[string]*conn{}}, nil
}

// Addr is the bound address.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Serve relays until ctx ends. Then it closes each connection as its transaction ends, and all that
// are left after DrainTimeout.
func (s *Server) Serve(ctx context.Context) error {
	defer s.listener.Close()
	// The other cores are left to whatever the loops relay for.
	loops := make([]*link.Loop, max(1, runtime.GOMAXPROCS(0)/2))
	for i := range loops {
		loop, err := link.NewLoop()
		if err != nil {
			return err
		}
		defer loop.Close()
		loops[i] = loop
	}
	defer context.AfterFunc(ctx, func() { _ = s.listener.Close() })()
	for turn := 0; ; turn++ {
		socket, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			s.drain()
			return nil
		}
		if err != nil {
			s.config.Logger.Warn("cannot accept a client", "error", err)
			time.Sleep(100 * time.Millisecond) // Descriptors have run out, until a client leaves.
			continue
		}
		s.clients.Go(func() { s.admit(ctx, socket, loops[turn%len(loops)]) })
	}
}

func (s *Server) drain() {
	s.each(func(c *conn) { c.draining = true })
	force := time.AfterFunc(s.config.DrainTimeout, func() { s.each(func(c *conn) { c.abandon(errShutdown) }) })
	defer force.Stop()
	s.clients.Wait()
}

// each changes every connection, and admits no more.
func (s *Server) each(change func(*conn)) {
	s.mu.Lock()
	s.draining = true
	conns := slices.Collect(maps.Values(s.conns))
	s.mu.Unlock()
	for _, c := range conns {
		c.mu.Lock()
		change(c)
		c.ready()
		c.mu.Unlock()
	}
}

func (s *Server) register(c *conn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining {
		return errShutdown
	}
	s.conns[c.cancelKey] = c
	s.clients.Add(1)
	return nil
}

func (s *Server) forget(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c.cancelKey)
	s.clients.Done()
}

// cancel serves a CancelRequest. The source hears first, so that its signal cannot strike the statements
// with which an interrupted execution cleans up.
func (s *Server) cancel(key []byte) {
	s.mu.Lock()
	c := s.conns[string(key)]
	s.mu.Unlock()
	if c == nil {
		return
	}
	c.mu.Lock()
	held := c.held
	if c.pipeline.spansSync() {
		held = nil // The backend is still at an earlier statement, whose failure does not touch the held one.
	}
	if held != nil {
		held.cancelled = true
	}
	c.mu.Unlock()
	c.cancelBackend()
	if held != nil {
		held.cancel()
	}
}
