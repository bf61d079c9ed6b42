package source

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"

	"github.com/jackc/pgx/v5/pgconn"
)

const readAhead = 1 << 20

// Sender is a connection to a WAL sender that does not stream yet.
type Sender struct {
	conn *pgconn.PgConn
}

// Replicate opens a replication connection.
func (s *Server) Replicate(ctx context.Context) (*Sender, error) {
	config := s.config.ConnConfig.Config.Copy()
	config.RuntimeParams["replication"] = "database"
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &socket{Conn: conn}, nil
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	return &Sender{conn}, nil
}

// Close ends the session.
func (s *Sender) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	_ = s.conn.Close(ctx) // The socket is closed in any case.
}

// Hijack hands over the connection. A read calls drained, with the size of the socket's last read,
// when it has used up all that has arrived.
func (s *Sender) Hijack(ctx context.Context, drained func(lastRead int) error) (net.Conn, error) {
	// After a slow write, pgconn leaves a read running in the background, which would swallow the first reply.
	if err := s.conn.SyncConn(ctx); err != nil {
		return nil, err
	}
	hijacked, err := s.conn.Hijack()
	if err != nil {
		return nil, err
	}
	beneath := hijacked.Conn
	if secure, ok := beneath.(*tls.Conn); ok {
		beneath = secure.NetConn()
	}
	raw := beneath.(*socket)
	raw.ahead = bufio.NewReaderSize(&refill{conn: raw.Conn, drained: drained}, readAhead)
	return hijacked.Conn, nil
}

// socket reads ahead beneath TLS. Above it a read gives one record, however much has arrived.
type socket struct {
	net.Conn
	ahead *bufio.Reader
}

func (s *socket) Read(p []byte) (int, error) {
	if s.ahead == nil {
		return s.Conn.Read(p)
	}
	return s.ahead.Read(p)
}

type refill struct {
	conn    net.Conn
	drained func(lastRead int) error
	last    int
}

func (r *refill) Read(p []byte) (_ int, err error) {
	if err := r.drained(r.last); err != nil {
		return 0, err
	}
	r.last, err = r.conn.Read(p)
	return r.last, err
}
