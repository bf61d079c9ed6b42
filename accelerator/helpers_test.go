package accelerator_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"accelproxy/accelerator"
	"accelproxy/accelerator/duck"
	"accelproxy/accelerator/link"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
	"accelproxy/priority"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == childCommand {
		runChild()
	}
	goleak.VerifyTestMain(m)
}

// crash ends the process as a fault in DuckDB does, without the stack trace.
const crash replica.Action = "crash"

// staticKeeper keeps a copy that nothing replicates into. Its commands are DuckDB statements.
type staticKeeper struct {
	db   *duck.DB
	pins atomic.Int32
}

func (k *staticKeeper) Pin(_ context.Context, request replica.PinRequest, begin func() error) (replica.Pinned, func(), error) {
	if len(request.Tables) > 0 {
		return replica.Pinned{}, nil, &replica.Refusal{Cause: replica.NotAccelerated, Detail: "no tables"}
	}
	k.pins.Add(1)
	return replica.Pinned{Position: request.Fence}, func() { k.pins.Add(-1) }, begin()
}

func (k *staticKeeper) Status(context.Context) (replica.Status, error) { return replica.Status{}, nil }

func (k *staticKeeper) Control(ctx context.Context, command replica.Command) ([]string, error) {
	if command.Action == crash {
		os.Exit(2)
	}
	conn, err := k.db.Connect()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	_, err = conn.Exec(ctx, strings.Join(command.Patterns, ";"))
	return command.Patterns, err
}

// serve runs an engine in this process, and reaches it as a proxy does.
func serve(t testing.TB, limits priority.Limits) (*link.Client, *staticKeeper) {
	t.Helper()
	return serveWithin(t, limits, accelerator.NewMemory(0))
}

func serveWithin(t testing.TB, limits priority.Limits, memory *accelerator.Memory) (*link.Client, *staticKeeper) {
	t.Helper()
	db, err := duck.Open(duck.Options{Threads: 2, OwnWorkers: true})
	require.NoError(t, err)
	t.Cleanup(db.Close)
	keeper := &staticKeeper{db: db}
	queue := priority.NewQueue(limits)
	t.Cleanup(queue.Employ(2, func() priority.Worker { return db.NewWorker() }))
	engine, err := accelerator.NewEngine(t.Context(), db, keeper, queue, memory)
	require.NoError(t, err)
	t.Cleanup(engine.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := link.NewServer(engine)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	client, err := link.Dial(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client, keeper
}

func exec(t testing.TB, node replica.Accelerator, sql ...string) {
	t.Helper()
	_, err := node.Control(t.Context(), replica.Command{Patterns: sql})
	require.NoError(t, err)
}

func pin(t testing.TB, node replica.Accelerator) replica.Snapshot {
	t.Helper()
	snapshot, err := node.Pin(t.Context(), replica.PinRequest{})
	require.NoError(t, err)
	t.Cleanup(snapshot.Close)
	return snapshot
}

// oneColumn is a query whose result is one column of text.
func oneColumn(sql string) replica.Query {
	return replica.Query{SQL: sql, Columns: make([]replica.Encoding, 1)}
}

func read(ctx context.Context, snapshot replica.Snapshot, query replica.Query) (all wire.Batch, err error) {
	cursor, err := snapshot.Query(query)
	for err == nil {
		var batch wire.Batch
		batch, err = cursor.Next(ctx)
		all.Extend(batch)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return all, err
}

func run(ctx context.Context, node replica.Accelerator, query replica.Query) (wire.Batch, error) {
	snapshot, err := node.Pin(ctx, replica.PinRequest{})
	if err != nil {
		return wire.Batch{}, err
	}
	defer snapshot.Close()
	return read(ctx, snapshot, query)
}

// lines shows each row, with NULL apart from any text.
func lines(batch wire.Batch) (all []string) {
	for values := range batch.All() {
		shown := make([]string, len(values))
		for i, value := range values {
			if shown[i] = string(value); value == nil {
				shown[i] = "\x00NULL"
			}
		}
		all = append(all, strings.Join(shown, "|"))
	}
	return all
}

func requireRefusal(t testing.TB, err error, cause replica.Cause) {
	t.Helper()
	refusal, ok := errors.AsType[*replica.Refusal](err)
	require.True(t, ok, "not a refusal: %v", err)
	require.Equal(t, cause, refusal.Cause)
}
