// Package upstream knows the way to the source: which of its hosts is the primary, and whom that admits.
package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"accelproxy/frontend/link"
	"accelproxy/internal/direct"
)

// dialTimeout applies if the URL has no connect_timeout. It leaves a login the time to try other routes.
const dialTimeout = 15 * time.Second

// Route is one way for a client to the source.
type Route struct {
	Network, Address string

	tls       *tls.Config
	directTLS bool
	timeout   time.Duration
}

// routes leaves out the proxy's certificate, which must vouch for no client. An address stands in for the host's name.
func routes(host *pgconn.Config, address string) (all []Route) {
	for _, way := range direct.Ways(host) {
		r := Route{directTLS: host.SSLNegotiation == "direct", timeout: cmp.Or(host.ConnectTimeout, dialTimeout)}
		r.Network, r.Address = pgconn.NetworkAddress(way.Host, way.Port)
		r.Address = cmp.Or(address, r.Address)
		if way.TLSConfig != nil {
			r.tls = way.TLSConfig.Clone()
			r.tls.Certificates, r.tls.GetClientCertificate, r.tls.ClientSessionCache = nil, nil, nil
		}
		all = append(all, r)
	}
	return all
}

// Dial returns a blocking link whose reads and writes end with ctx's deadline.
func (r Route) Dial(ctx context.Context) (*link.Link, error) {
	socket, err := (&net.Dialer{Timeout: r.timeout}).DialContext(ctx, r.Network, r.Address)
	if err != nil {
		return nil, err
	}
	deadline, _ := ctx.Deadline()
	backend := link.New(socket)
	if err = socket.SetDeadline(deadline); err == nil && r.tls != nil {
		err = r.secure(ctx, backend)
	}
	if err != nil {
		backend.Close()
		return nil, err
	}
	return backend, nil
}

func (r Route) secure(ctx context.Context, backend *link.Link) error {
	if !r.directTLS {
		request, _ := (&pgproto3.SSLRequest{}).Encode(nil)
		if _, err := backend.Conn().Write(request); err != nil {
			return err
		}
		var answer [1]byte
		if _, err := io.ReadFull(backend.Conn(), answer[:]); err != nil {
			return err
		}
		if answer[0] != 'S' {
			return errors.New("the source refuses TLS")
		}
	}
	return backend.Secure(ctx, tls.Client, r.tls)
}
