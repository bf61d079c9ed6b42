package frontend

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/frontend/link"
)

const cancelTimeout = 5 * time.Second

// route is one way to the source.
type route struct {
	network, address string
	tls              *tls.Config
}

// routes lists what the source's URL allows, in libpq's order. The proxy's client certificate vouches for
// this machine's clients only.
func routes(source *pgconn.Config, local bool) []route {
	first := &pgconn.FallbackConfig{Host: source.Host, Port: source.Port, TLSConfig: source.TLSConfig}
	var all []route
	for _, way := range append([]*pgconn.FallbackConfig{first}, source.Fallbacks...) {
		r := route{tls: way.TLSConfig}
		r.network, r.address = pgconn.NetworkAddress(way.Host, way.Port)
		if r.tls != nil && !local {
			r.tls = r.tls.Clone()
			r.tls.Certificates, r.tls.GetClientCertificate = nil, nil
		}
		all = append(all, r)
	}
	return all
}

// dial returns a blocking link whose reads and writes end with ctx's deadline.
func (r route) dial(ctx context.Context, source *pgconn.Config) (*link.Link, error) {
	dialer := net.Dialer{Timeout: cmp.Or(source.ConnectTimeout, 15*time.Second)}
	socket, err := dialer.DialContext(ctx, r.network, r.address)
	if err != nil {
		return nil, err
	}
	deadline, _ := ctx.Deadline()
	backend := link.New(socket)
	if err = socket.SetDeadline(deadline); err == nil && r.tls != nil {
		err = r.secure(ctx, backend, source.SSLNegotiation == "direct")
	}
	if err != nil {
		backend.Close()
		return nil, err
	}
	return backend, nil
}

func (r route) secure(ctx context.Context, backend *link.Link, direct bool) error {
	if !direct {
		if _, err := backend.Conn().Write(packet(sslRequest, nil)); err != nil {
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

// cancelBackend returns once the source has signalled the backend, which it shows by hanging up.
func (c *conn) cancelBackend() {
	ctx, stop := context.WithTimeout(context.Background(), cancelTimeout)
	defer stop()
	side, err := c.route.dial(ctx, c.server.config.Source)
	if err == nil {
		defer side.Close()
		if _, err = side.Conn().Write(packet(cancelRequest, []byte(c.cancelKey))); err == nil {
			_, _ = side.Conn().Read(make([]byte, 1))
		}
	}
	if err != nil {
		c.server.config.Logger.Warn("cannot pass a cancel request to the source", "error", err)
	}
}

// packet frames what is sent before a session starts.
func packet(code uint32, body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(8+len(body))), code), body...)
}
