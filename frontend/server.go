package frontend

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Config describes an endpoint.
type Config struct {
	// Source says where the source is and how to secure the way there. Its credentials are never lent to clients.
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
	listener net.Listener
}

// Listen binds the address. Clients wait until Serve is called.
func Listen(cfg Config) (*Server, error) {
	l, err := net.Listen("tcp", cfg.Listen)
	return &Server{l}, err
}

// Addr is the bound address.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Serve relays until ctx ends, then drains.
func (s *Server) Serve(ctx context.Context) error {
	return errors.ErrUnsupported
}
