package pool_test

import (
	"context"
	"crypto/x509"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"accelproxy/accelerator/link"
	"accelproxy/accelerator/pool"
	"accelproxy/internal/replica"
	"accelproxy/internal/testkit/testcert"
	"accelproxy/internal/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var ours = replica.Source{System: "7", Database: "5"}

// node holds some tables, and signs its snapshots with its name. Its queries never end.
type node struct {
	pool.Node
	tables         []uint32
	behind, silent atomic.Bool
	load           atomic.Int32
	source         atomic.Pointer[replica.Source]
	server         *grpc.Server
}

func (n *node) Pin(_ context.Context, request replica.PinRequest) (replica.Snapshot, error) {
	switch {
	case !slices.Contains(n.tables, request.Tables[0].OID):
		return nil, &replica.Refusal{Cause: replica.NotAccelerated}
	case n.behind.Load():
		return nil, &replica.Refusal{Cause: replica.Behind}
	}
	return snapshot(n.Name), nil
}

func (n *node) Status(context.Context) (status replica.Status, _ error) {
	status.Source = *n.source.Load()
	for _, oid := range n.tables {
		status.Tables = append(status.Tables, replica.TableStatus{OID: oid, State: replica.Ready})
	}
	return status, nil
}

func (n *node) Control(context.Context, replica.Command) ([]string, error) {
	return []string{"shared", n.Name}, nil
}

func (n *node) Ping(ctx context.Context) (int, error) {
	if n.silent.Load() {
		<-ctx.Done()
	}
	return int(n.load.Load()), nil
}

type snapshot string

func (s snapshot) Pinned() replica.Pinned                      { return replica.Pinned{Exported: string(s)} }
func (snapshot) Handle() int64                                 { return 0 }
func (snapshot) Close()                                        {}
func (s snapshot) Query(replica.Query) (replica.Cursor, error) { return s, nil }

func (snapshot) Next(ctx context.Context) (wire.Batch, error) {
	<-ctx.Done()
	return wire.Batch{}, ctx.Err()
}

func identity(t *testing.T, trusted, signer testcert.Pair, usage x509.ExtKeyUsage) link.Identity {
	pair := signer.Issue(t, usage)
	loaded, err := link.LoadIdentity(trusted.CertFile, pair.CertFile, pair.KeyFile)
	require.NoError(t, err)
	return loaded
}

func startNode(t *testing.T, authority testcert.Pair, name string, tables ...uint32) *node {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	n := &node{Node: pool.Node{Name: name, Address: listener.Addr().String()}, tables: tables}
	n.source.Store(&ours)
	n.server = identity(t, authority, authority, x509.ExtKeyUsageServerAuth).NewServer(n)
	go func() { _ = n.server.Serve(listener) }()
	t.Cleanup(n.server.Stop)
	return n
}

// startPool has a and b hold table 1, and b alone hold table 2.
func startPool(t *testing.T) (p *pool.Pool, a, b *node) {
	authority := testcert.NewAuthority(t)
	a, b = startNode(t, authority, "a", 1), startNode(t, authority, "b", 1, 2)
	p, err := pool.Open(pool.Config{Nodes: []pool.Node{a.Node, b.Node}, Patience: time.Second, Logger: slog.New(slog.DiscardHandler),
		Source:   func(context.Context) (replica.Source, error) { return ours, nil },
		Identity: identity(t, authority, authority, x509.ExtKeyUsageClientAuth)})
	require.NoError(t, err)
	t.Cleanup(p.Close)
	awaitReachable(t, p, true, true)
	return p, a, b
}

func awaitReachable(t *testing.T, p *pool.Pool, a, b bool) (status replica.Status) {
	t.Helper()
	require.Eventually(t, func() bool {
		status, _ = p.Status(t.Context())
		return status.Nodes[0].Reachable == a && status.Nodes[1].Reachable == b && (!b || status.Nodes[1].Ready == 2) && (!a || status.Nodes[0].Ready == 1)
	}, 30*time.Second, 5*time.Millisecond)
	return status
}

func request(table uint32, preferred string) replica.PinRequest {
	return replica.PinRequest{Tables: []replica.Want{{OID: table}}, Node: preferred}
}

func chosen(t *testing.T, p *pool.Pool, table uint32, preferred string) string {
	t.Helper()
	s, err := p.Pin(t.Context(), request(table, preferred))
	require.NoError(t, err)
	defer s.Close()
	return s.Pinned().Exported
}

func TestChoice(t *testing.T) {
	p, a, _ := startPool(t)
	require.Equal(t, "a", chosen(t, p, 1, "A"))
	require.Equal(t, "b", chosen(t, p, 2, "a"), "only b has the table")
	held, err := p.Pin(t.Context(), request(1, "b"))
	require.NoError(t, err)
	for range 10 {
		require.Equal(t, "a", chosen(t, p, 1, "unknown"), "b is busy with our query")
	}
	a.load.Store(5)
	require.Eventually(t, func() bool { return chosen(t, p, 1, "") == "b" }, 30*time.Second, 5*time.Millisecond, "a is busy with others'")
	require.Equal(t, "a", chosen(t, p, 1, "a"))
	held.Close()
	a.behind.Store(true)
	require.Equal(t, "b", chosen(t, p, 1, "a"))
	_, err = p.Pin(t.Context(), request(3, ""))
	require.ErrorAs(t, err, new(*replica.Refusal))
}

func TestLostNode(t *testing.T) {
	p, a, b := startPool(t)
	names, err := p.Control(t.Context(), replica.Command{})
	require.NoError(t, err)
	require.Equal(t, []string{"a", "b", "shared"}, names)
	b.server.Stop()
	require.Equal(t, "a", chosen(t, p, 1, "b"))
	_, err = p.Pin(t.Context(), request(2, ""))
	require.Error(t, err)
	require.NotErrorAs(t, err, new(*replica.Refusal), "losing the only copy is a failure")
	_, err = p.Control(t.Context(), replica.Command{})
	require.ErrorContains(t, err, "node b")
	status := awaitReachable(t, p, true, false)
	require.Empty(t, status.Problem)
	require.Len(t, status.Tables, 1)
	a.server.Stop()
	require.NotEmpty(t, awaitReachable(t, p, false, false).Problem)
}

func TestNodeOfAnotherSourceIsNotUsed(t *testing.T) {
	p, _, b := startPool(t)
	for _, other := range []replica.Source{{System: "8", Database: "5"}, {System: "7", Database: "6"}} {
		b.source.Store(&other)
		require.Eventually(t, func() bool {
			status, _ := p.Status(t.Context())
			return strings.Contains(status.Nodes[1].Problem, "it follows "+other.String()) && len(status.Tables) == 1
		}, 30*time.Second, 5*time.Millisecond)
		require.Equal(t, "a", chosen(t, p, 1, "b"))
		_, err := p.Pin(t.Context(), request(2, "b"))
		require.Error(t, err)
		names, err := p.Control(t.Context(), replica.Command{})
		require.ErrorContains(t, err, "node b: it follows")
		require.NotContains(t, names, "b")

		b.source.Store(&ours)
		awaitReachable(t, p, true, true)
		require.Equal(t, "b", chosen(t, p, 1, "b"))
	}
}

func TestSilentNodeFailsItsQueriesAndComesBack(t *testing.T) {
	p, a, _ := startPool(t)
	s, err := p.Pin(t.Context(), request(1, "a"))
	require.NoError(t, err)
	defer s.Close()
	cursor, err := s.Query(replica.Query{})
	require.NoError(t, err)
	a.silent.Store(true)
	_, err = cursor.Next(t.Context())
	require.Regexp(t, "no connection to the node|the node did not answer", err)
	require.Equal(t, "b", chosen(t, p, 1, "a"))
	awaitReachable(t, p, false, true)
	a.silent.Store(false)
	awaitReachable(t, p, true, true)
	require.Equal(t, "a", chosen(t, p, 1, "a"))
}

func TestBothSidesAuthenticate(t *testing.T) {
	trusted, other := testcert.NewAuthority(t), testcert.NewAuthority(t)
	address := startNode(t, trusted, "a").Address
	ping := func(client *link.Client, err error) error {
		require.NoError(t, err)
		defer client.Close()
		_, err = client.Ping(t.Context())
		return err
	}
	require.NoError(t, ping(identity(t, trusted, trusted, x509.ExtKeyUsageClientAuth).Dial(address)))
	require.Error(t, ping(identity(t, trusted, other, x509.ExtKeyUsageClientAuth).Dial(address)), "another authority's proxy")
	require.Error(t, ping(identity(t, trusted, trusted, x509.ExtKeyUsageServerAuth).Dial(address)), "a node's certificate")
	require.Error(t, ping(identity(t, other, trusted, x509.ExtKeyUsageClientAuth).Dial(address)), "a node that the proxy does not trust")
	require.Error(t, ping(link.Dial(address, grpc.WithTransportCredentials(insecure.NewCredentials()))), "no TLS")
}

func TestNodeNames(t *testing.T) {
	var n pool.Node
	require.NoError(t, n.UnmarshalText([]byte(" east = localhost:7432 ")))
	require.Equal(t, pool.Node{Name: "east", Address: "localhost:7432"}, n)
	require.ErrorContains(t, n.UnmarshalText([]byte("east=localhost")), "NAME=HOST:PORT")
	_, err := pool.Open(pool.Config{Nodes: []pool.Node{{Name: "a"}, {Name: "A"}}})
	require.ErrorContains(t, err, "two nodes")
}

func TestReconfigureKeepsTheNodesThatStay(t *testing.T) {
	p, _, b := startPool(t)
	open, err := p.Pin(t.Context(), request(2, "b"))
	require.NoError(t, err)
	defer open.Close()
	cursor, err := open.Query(replica.Query{})
	require.NoError(t, err)

	// Only the new identity opens the new node, and only a connection that was kept reaches b.
	authority := testcert.NewAuthority(t)
	c := startNode(t, authority, "c", 1)
	p.Reconfigure([]pool.Node{c.Node, b.Node}, identity(t, authority, authority, x509.ExtKeyUsageClientAuth))
	require.Len(t, awaitReachable(t, p, true, true).Nodes, 2)
	require.Equal(t, "c", chosen(t, p, 1, "c"))
	require.NotEqual(t, "a", chosen(t, p, 1, "a"))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err = cursor.Next(ctx)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}
