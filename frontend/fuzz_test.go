package frontend

import (
	"bytes"
	"log/slog"
	"net"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"accelproxy/frontend/link"
	"accelproxy/internal/sqltext"
)

// watcher follows every statement and intercepts none.
type watcher struct{}

func (watcher) Inspect([]byte) Statement { return observed(func() {}) }
func (watcher) Close()                   {}

// FuzzRelay requires that any bytes, cut anywhere, pass unchanged or close the connection.
func FuzzRelay(f *testing.F) {
	ready := frame('Z', "I")
	f.Add(query("SELECT 1; FETCH c; EXECUTE p"), slices.Concat(frame('D', "\x00\x00"), commandComplete("COMMIT"), ready), uint8(3))
	f.Add(slices.Concat(steps("COPY (SELECT 1) TO STDOUT", "DECLARE c CURSOR FOR SELECT 1"), closing("S", ""), syncMessage),
		slices.Concat(frame('1', ""), frame('2', ""), frame('n', ""), errorResponse(errCancelled), ready), uint8(40))
	f.Add(slices.Concat(steps("PREPARE p AS SELECT $1", "COPY t FROM STDIN"), syncMessage, frame('d', "1"), frame('c', "")),
		slices.Concat(frame('G', "\x00\x00\x00"), frame('S', "a\x00b\x00"), ready, ready), uint8(1))
	f.Fuzz(func(t *testing.T, requests, replies []byte, cut uint8) {
		requests = requests[:min(len(requests), sqltext.Short)]
		near, far := net.Pipe()
		server := &Server{config: Config{Logger: slog.New(slog.DiscardHandler), Source: &pgconn.Config{}}, conns: map[string]*conn{}}
		c := newConn(&login{server: server, client: link.New(near), backend: link.New(far)})
		c.inspector.session, c.client.Broken, c.backend.Broken = watcher{}, true, true
		c.parameters.note([]byte("standard_conforming_strings\x00on\x00"))
		require.NoError(t, server.register(c))
		defer server.clients.Wait()
		c.mu.Lock()
		defer c.mu.Unlock()
		for at, step := 0, int(cut)+1; at < max(len(requests), len(replies)) && !c.closed; at += step {
			c.client.In.Append(requests[min(at, len(requests)):min(at+step, len(requests))])
			if c.takeRequests(); !c.closed {
				c.backend.In.Append(replies[min(at, len(replies)):min(at+step, len(replies))])
				c.takeReplies()
			}
		}
		if !c.closed {
			defer c.close()
			require.True(t, bytes.Equal(requests, slices.Concat(c.backend.Out.Bytes(), c.client.In.Bytes())))
			require.True(t, bytes.Equal(replies, slices.Concat(c.client.Out.Bytes(), c.backend.In.Bytes())))
		}
	})
}

// FuzzStartup requires that a packet which pgproto3 accepts too names the same role to both.
func FuzzStartup(f *testing.F) {
	f.Add(packet(3<<16, []byte("user\x00a\x00database\x00b\x00user\x00c\x00\x00")))
	f.Fuzz(func(t *testing.T, data []byte) {
		message, err := readFrame(bytes.NewReader(data), 0, maxStartup)
		if err != nil || len(message) < 8 {
			return
		}
		var want pgproto3.StartupMessage
		if options, err := startupOptions(message[8:]); err == nil && want.Decode(message[4:]) == nil {
			require.Equal(t, identifier([]byte(want.Parameters["user"])), options["user"])
		}
	})
}
