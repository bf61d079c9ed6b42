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
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/frontend/hba"
	"accelproxy/frontend/link"
	"accelproxy/frontend/upstream"
)

// Config describes an endpoint.
type Config struct {
	// Source says where the source is and how to secure the way there. Its password and certificate are never a client's.
	Source *pgconn.Config
	// Listener is served and closed by the Server. If it is nil, Listen is bound: a host and port.
	Listener net.Listener
	Listen   string
	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// StartupTimeout limits a client's login. It defaults to a minute.
	StartupTimeout time.Duration
	Settings
}

// Settings can change while a Server runs. A client keeps those that it connected under.
type Settings struct {
	// TLS is offered to clients, unless it is nil.
	TLS *tls.Config
	// HBA says who may connect. If it is nil the source's own rules do, and if those cannot be read, only this machine's clients may.
	HBA hba.Rules
	// Balancers begin each connection with a PROXY protocol header.
	Balancers []netip.Prefix
	// Router sees the connections to the databases that Databases accepts, by default the source's. Nil relays everything.
	Router    Router
	Databases func(name string) bool
	// DrainTimeout is how long open transactions may go on once Serve's context ends. It defaults to 10 seconds.
	DrainTimeout time.Duration
}

// Server accepts clients.
type Server struct {
	config   Config
	settings atomic.Pointer[Settings]
	listener net.Listener
	source   *upstream.Watcher
	// clients counts the connections that have not finished, and the cancel requests on their way.
	clients sync.WaitGroup

	mu sync.Mutex
	// conns is keyed by the source's cancel key: the process id and the secret.
	conns    map[string]*conn
	draining bool
}

// Listen binds the address. Clients wait until Serve is called.
func Listen(config Config) (_ *Server, err error) {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.StartupTimeout = cmp.Or(config.StartupTimeout, time.Minute)
	s := &Server{config: config, listener: config.Listener, conns: map[string]*conn{}}
	if s.listener == nil {
		if s.listener, err = net.Listen("tcp", config.Listen); err != nil {
			return nil, fmt.Errorf("cannot listen for clients: %w", err)
		}
	}
	s.source = upstream.NewWatcher(config.Source, config.Logger)
	if err := s.Reconfigure(config.Settings); err != nil {
		s.source.Close()
		return nil, errors.Join(err, s.listener.Close())
	}
	return s, nil
}

// Reconfigure applies to the clients that connect from now on. After an error nothing has changed.
func (s *Server) Reconfigure(settings Settings) error {
	if err := s.checkExposure(settings); err != nil {
		return err
	}
	settings.DrainTimeout = cmp.Or(settings.DrainTimeout, 10*time.Second)
	if settings.TLS != nil {
		settings.TLS = settings.TLS.Clone()
		settings.TLS.NextProtos = []string{alpn}
	}
	if settings.Databases == nil {
		settings.Databases = func(name string) bool { return name == cmp.Or(s.config.Source.Database, s.config.Source.User) }
	}
	s.settings.Store(&settings)
	return nil
}

// Ready says why a new client could not expect to reach a primary, or returns nil.
func (s *Server) Ready() error {
	s.mu.Lock()
	draining := s.draining
	s.mu.Unlock()
	if draining {
		return errors.New("the proxy is shutting down")
	}
	return s.source.State(context.Background()).Unready
}

// Retire closes the listener, and has Serve return once the last client has left.
func (s *Server) Retire() { _ = s.listener.Close() }

// Addr is the bound address.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Serve relays until ctx ends. Then it closes each connection as its transaction ends, and all that
// are left after DrainTimeout.
func (s *Server) Serve(ctx context.Context) error {
	defer s.source.Close()
	defer s.listener.Close()
	loops := make([]*link.Loop, loopCount())
	for i := range loops {
		loop, err := link.NewLoop()
		if err != nil {
			return err
		}
		defer loop.Close()
		loops[i] = loop
	}
	defer context.AfterFunc(ctx, s.Retire)()
	pause := &backoff.ExponentialBackOff{InitialInterval: 5 * time.Millisecond, Multiplier: 2, MaxInterval: 200 * time.Millisecond}
	for accepted := 0; ; accepted++ {
		socket, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			s.awaitClients(ctx)
			return nil
		}
		if err != nil {
			s.config.Logger.Warn("cannot accept a client", "error", err)
			time.Sleep(pause.NextBackOff()) // Descriptors have run out, until a client leaves.
			continue
		}
		pause.Reset()
		s.clients.Go(func() { s.admit(ctx, socket, loops[accepted%len(loops)]) })
	}
}

// loopCount leaves the other cores to whatever the loops relay for.
func loopCount() int { return max(1, runtime.GOMAXPROCS(0)/2) }

// awaitClients returns when the last has left. Once ctx ends, it makes them leave.
func (s *Server) awaitClients(ctx context.Context) {
	left := make(chan struct{})
	go func() {
		s.clients.Wait()
		close(left)
	}()
	select {
	case <-left:
	case <-ctx.Done():
	}
	s.each(func(c *conn) { c.draining = true })
	force := time.AfterFunc(s.settings.Load().DrainTimeout, func() { s.each(func(c *conn) { c.abandon(errShutdown) }) })
	defer force.Stop()
	<-left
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
