package frontend

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/frontend/hba"
	"accelproxy/frontend/link"
	"accelproxy/frontend/upstream"
)

// The codes that stand where a start-up packet has its protocol version.
const (
	cancelRequest = 80877102
	sslRequest    = 80877103
	gssRequest    = 80877104
)

const (
	alpn = "postgresql"
	// maxStartup and maxLoginMessage are PostgreSQL's own limits.
	maxStartup      = 10004
	maxLoginMessage = 65535 + headerSize
)

// login takes one client from its first byte to its first ReadyForQuery.
type login struct {
	server          *Server
	settings        *Settings
	client, backend *link.Link
	address         netip.Addr
	options         map[string]string
	source          upstream.State
	route           upstream.Route
	// rule admits the client. It is nil where no rules are known.
	rule *hba.Rule
}

func (s *Server) admit(ctx context.Context, socket net.Conn, loop *link.Loop) {
	ctx, stop := context.WithTimeout(ctx, s.config.StartupTimeout)
	defer stop()
	defer closeWith(ctx, socket)()
	l := &login{server: s, settings: s.settings.Load(), client: link.New(socket), address: upstream.AddressOf(socket.RemoteAddr())}
	err := l.run(ctx, loop)
	if err == nil {
		return
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		s.config.Logger.Warn("refused a client", "client", l.address, "reason", refusal.Message)
		_, _ = l.client.Conn().Write(errorResponse(refusal))
	}
	l.client.Close()
	if l.backend != nil {
		l.backend.Close()
	}
}

// closeWith ends the socket's blocking reads and writes when ctx ends.
func closeWith(ctx context.Context, socket net.Conn) (release func() bool) {
	return context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Unix(1, 0)) })
}

// run returns nil if the connection has passed to the loop.
func (l *login) run(ctx context.Context, loop *link.Loop) error {
	if err := l.identify(); err != nil {
		return err
	}
	startup, err := l.greet(ctx)
	if err != nil {
		return err
	}
	if l.options, err = startupOptions(startup[8:]); err != nil {
		return err
	}
	l.source = l.server.source.State(ctx)
	if err := l.authorize(ctx); err != nil {
		return err
	}
	first, err := l.connect(ctx, startup)
	if err != nil {
		return err
	}
	defer closeWith(ctx, l.backend.Conn())()
	if err := l.authenticate(ctx, first); err != nil {
		return err
	}
	c := newConn(l)
	greeting, err := l.welcome(c)
	if err != nil {
		return err
	}
	if l.source.Chosen && c.parameters.values["in_hot_standby"] == "on" {
		l.server.source.Doubt()
		return fatal(cannotConnectNow, "no host of accelproxy's source is a primary")
	}
	if err := errors.Join(ctx.Err(), l.client.Conn().SetDeadline(time.Time{}), l.backend.Conn().SetDeadline(time.Time{})); err != nil {
		return err
	}
	return c.start(loop, l.open(c), greeting)
}

// greet negotiates encryption and returns the start-up packet. It reads no byte beyond a packet, so
// nothing sent in the clear can pass for part of a TLS session.
func (l *login) greet(ctx context.Context) ([]byte, error) {
	if err := l.directTLS(ctx); err != nil {
		return nil, err
	}
	for asked := map[uint32]bool{}; ; {
		message, err := readFrame(l.client.Conn(), 0, maxStartup)
		if err != nil {
			return nil, err
		}
		if len(message) < 8 {
			return nil, fatal(protocolViolation, "invalid length of startup packet")
		}
		switch code := binary.BigEndian.Uint32(message[4:]); {
		case code == cancelRequest:
			l.server.cancel(ctx, message[8:])
			return nil, io.EOF
		case code>>16 == 3:
			return message, nil
		case code != sslRequest && code != gssRequest || asked[code] || l.client.TLS() != nil:
			return nil, fatal(featureNotSupported, "unsupported frontend protocol %d.%d: server supports 3.0 to 3.2", code>>16, code&0xffff)
		case code == sslRequest && l.settings.TLS != nil:
			if err = l.tell([]byte{'S'}); err == nil {
				err = l.client.Secure(ctx, tls.Server, l.settings.TLS)
			}
		default:
			asked[code], err = true, l.tell([]byte{'N'})
		}
		if err != nil {
			return nil, err
		}
	}
}

// directTLS serves a client that opens with a handshake. ALPN shows that it meant to reach PostgreSQL.
func (l *login) directTLS(ctx context.Context) error {
	const handshake = 0x16
	if first, err := l.client.Peek(); err != nil || first != handshake || l.settings.TLS == nil {
		return err
	}
	if err := l.client.Secure(ctx, tls.Server, l.settings.TLS); err != nil {
		return err
	}
	if l.client.TLS().ConnectionState().NegotiatedProtocol != alpn {
		return fatal(protocolViolation, "received direct SSL connection request without ALPN protocol negotiation extension")
	}
	return nil
}

// startupOptions reads names and values as PostgreSQL does: the last of a name wins, and names of roles and
// databases are cut short.
func startupOptions(body []byte) (map[string]string, error) {
	options := map[string]string{}
	for len(body) > 1 && body[0] != 0 {
		var name, value []byte
		name, body, _ = bytes.Cut(body, nul)
		value, body, _ = bytes.Cut(body, nul)
		if string(name) == "replication" && options["replication"] != "" {
			// PostgreSQL would combine them, so that no one of them tells which rules apply.
			return nil, fatal(protocolViolation, "invalid startup packet layout: replication is given twice")
		}
		options[string(name)] = string(value)
	}
	if !bytes.Equal(body, nul) {
		return nil, fatal(protocolViolation, "invalid startup packet layout: expected terminator as last byte")
	}
	options["user"] = identifier([]byte(options["user"]))
	options["database"] = cmp.Or(identifier([]byte(options["database"])), options["user"])
	return options, nil
}

// connect sends the start-up packet as it came, and returns the source's first answer.
func (l *login) connect(ctx context.Context, startup []byte) (first []byte, err error) {
	var refusal []byte
	for _, l.route = range l.source.Routes {
		if l.backend, err = l.route.Dial(ctx); err != nil {
			continue
		}
		release := closeWith(ctx, l.backend.Conn())
		if _, err = l.backend.Conn().Write(startup); err == nil {
			first, err = readFrame(l.backend.Conn(), 1, maxLoginMessage)
		}
		release()
		if err == nil && first[0] != 'E' {
			return first, nil
		}
		l.backend.Close()
		if err == nil && refusal == nil {
			refusal = first // As in libpq, pg_hba.conf may yet allow the next way in.
		}
	}
	if refusal == nil || decodeError(refusal[headerSize:]).Code == cannotConnectNow {
		l.server.source.Doubt()
	}
	if refusal != nil {
		return nil, errors.Join(io.EOF, l.tell(refusal))
	}
	l.server.config.Logger.Warn("cannot reach the source", "error", err)
	return nil, fatal(cannotConnectNow, "accelproxy cannot reach its source database; its log has the cause")
}

// welcome collects what the source says between AuthenticationOk and ReadyForQuery.
func (l *login) welcome(c *conn) (greeting []byte, err error) {
	for {
		message, err := readFrame(l.backend.Conn(), 1, maxLoginMessage)
		if err != nil {
			return nil, errors.Join(err, l.tell(greeting))
		}
		greeting = append(greeting, message...)
		switch body := message[headerSize:]; message[0] {
		case 'S':
			c.parameters.note(body)
		case 'K':
			c.cancelKey = string(body)
		case 'Z':
			if len(c.cancelKey) < 8 {
				return nil, fatal(protocolViolation, "the source sent no cancel key")
			}
			return greeting, nil
		}
	}
}

// open returns nil for a connection that is only passed through.
func (l *login) open(c *conn) Session {
	if l.settings.Router == nil || l.replication() != "" || !l.settings.Databases(l.options["database"]) {
		return nil
	}
	return l.settings.Router.Open(Client{
		User: l.options["user"], Database: l.options["database"], Application: c.parameters.values["application_name"],
		Address: l.address, PID: binary.BigEndian.Uint32([]byte(c.cancelKey)),
	})
}

// replication is "database" for logical replication, another word for physical, and "" for none.
func (l *login) replication() string {
	value := l.options["replication"]
	// PostgreSQL takes any prefix of a Boolean's name that is unique, and refuses what it cannot read.
	if lower := strings.ToLower(value); lower == "0" || lower == "of" || lower == "off" || strings.HasPrefix("false", lower) || strings.HasPrefix("no", lower) {
		return ""
	}
	return value
}

func (l *login) tell(message []byte) error {
	_, err := l.client.Conn().Write(message)
	return err
}

// readFrame reads exactly one message, whose length follows tagSize bytes.
func readFrame(from io.Reader, tagSize, limit int) ([]byte, error) {
	head := make([]byte, tagSize+4)
	if _, err := io.ReadFull(from, head); err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(head[tagSize:]))
	if size < 4 || size > int64(limit) {
		return nil, fatal(protocolViolation, "invalid message length %d during start-up", size)
	}
	message := append(head, make([]byte, size-4)...)
	_, err := io.ReadFull(from, message[len(head):])
	return message, err
}

// packet frames what is sent before a session starts.
func packet(code uint32, body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(8+len(body))), code), body...)
}
