package source

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/pgtest"
)

// starved is a connection whose process loses the CPU after each of its first writes, as on an overloaded machine.
type starved struct {
	net.Conn
	writes int
}

func (s *starved) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	if s.writes++; s.writes <= 2 {
		time.Sleep(200 * time.Millisecond)
	}
	return n, err
}

func TestReplicationConnectionLosesNoReply(t *testing.T) {
	server, err := NewServer(pgtest.New(t).URL+"?sslmode=disable", "accelproxy")
	require.NoError(t, err)
	dial := server.config.ConnConfig.DialFunc
	server.config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return &starved{Conn: conn}, err
	}
	sender, err := server.Replicate(t.Context())
	require.NoError(t, err)
	conn, err := sender.Hijack(t.Context(), func(int) error { return nil })
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(10*time.Second)))
	client := pgproto3.NewFrontend(conn, conn)
	client.Send(&pgproto3.Query{String: "IDENTIFY_SYSTEM"})
	require.NoError(t, client.Flush())
	first, err := client.Receive()
	require.NoError(t, err)
	require.IsType(t, &pgproto3.RowDescription{}, first)
}
