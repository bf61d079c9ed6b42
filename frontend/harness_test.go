package frontend

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"accelproxy/internal/sqltext"
	"accelproxy/internal/testkit/pgtest"
	"accelproxy/internal/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// echoRouter answers each query that has a /*mark*/ by running it through the Backend.
type echoRouter struct {
	answered, declined, relayed, elapsed atomic.Int64
	failure                              atomic.Pointer[pgconn.PgError]
	// sessions and rows count what is open, running the calls of Run that wait, and batches those of Next.
	sessions, rows, running, batches atomic.Int64
}

func (r *echoRouter) Open(Client) Session { r.sessions.Add(1); return r }
func (r *echoRouter) Close()              { r.sessions.Add(-1) }

func (r *echoRouter) Inspect(sql []byte) Statement {
	word, _ := sqltext.FirstKeyword(sql)
	_, rest, marked := bytes.Cut(sql, []byte("/*"))
	if !marked || !sqltext.Is(word, "select") && !sqltext.Is(word, "swap") {
		return nil
	}
	mark, _, _ := bytes.Cut(rest, []byte("*/"))
	return &echoStatement{r, string(sql), string(mark)}
}

type echoStatement struct {
	router    *echoRouter
	sql, mark string
}

func (s *echoStatement) SourceSQL() string {
	if s.mark == "swap" {
		return strings.Replace(s.sql, "SWAP", "SET", 1)
	}
	return ""
}
func (s *echoStatement) Intercept() bool { return s.mark != "swap" && s.mark != "watch" }
func (s *echoStatement) Relayed(d time.Duration) {
	s.router.relayed.Add(1)
	s.router.elapsed.Store(int64(d))
}
func (s *echoStatement) RelayFailed(_ time.Duration, err *pgconn.PgError) {
	s.router.failure.Store(err)
}
func (s *echoStatement) Declined(string) error { s.router.declined.Add(1); return nil }

func (s *echoStatement) Run(ctx context.Context, backend wire.Backend, call wire.Call) (Result, error) {
	probe := wire.Request{SQL: "SELECT $1", Params: []wire.Param{{OID: 25, Value: []byte("probe")}}, Keep: true}
	if _, err := backend.Exec(probe); err != nil {
		return Result{}, err
	}
	switch s.mark {
	case "source":
		return UseSource, nil
	case "undo":
		if _, err := backend.Exec(wire.Request{SQL: "SELECT no_such_column"}); err == nil {
			return Result{}, io.ErrUnexpectedEOF
		}
		return UseSource, nil
	case "error":
		return Result{}, wire.Errorf("22012", "division by zero")
	case "wait":
		s.router.running.Add(1)
		defer s.router.running.Add(-1)
		<-ctx.Done()
		return Result{}, ctx.Err()
	case "panic":
		panic("a fault in the router")
	}
	request := wire.Request{SQL: s.sql, Params: call.Params}
	for _, field := range call.Fields {
		request.Formats = append(request.Formats, field.Format)
	}
	results, err := backend.Exec(probe, request)
	s.router.answered.Add(1)
	if err != nil {
		return Result{}, err
	}
	s.router.rows.Add(1)
	return Answer(&echoRows{s, ctx, results[1]}), nil
}

type echoRows struct {
	*echoStatement
	ctx  context.Context
	rest wire.Batch
}

func (r *echoRows) Tag() string { return "" }
func (r *echoRows) Close()      { r.router.rows.Add(-1) }

func (r *echoRows) Next(_ context.Context, backend wire.Backend) (batch wire.Batch, err error) {
	r.router.batches.Add(1)
	switch {
	case r.ctx.Err() != nil:
		return batch, r.ctx.Err()
	case r.mark == "endless":
		return r.rest, nil
	case r.rest.Rows == 0:
		return batch, io.EOF
	}
	batch, r.rest = r.rest.Cut(7)
	_, err = backend.Exec(wire.Request{SQL: "SELECT 'finish'", Keep: true})
	return batch, err
}

// proxy is a running Server.
type proxy struct {
	*echoRouter
	server  *Server
	address string
	// stop begins the drain, and stopped closes when it is over.
	stop    context.CancelFunc
	stopped chan struct{}
}

func serve(tb testing.TB, url string, adjust ...func(*Config)) *proxy {
	tb.Helper()
	source, err := pgconn.ParseConfig(url)
	require.NoError(tb, err)
	p := &proxy{echoRouter: &echoRouter{}, stopped: make(chan struct{})}
	config := Config{Source: source, Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler), Settings: Settings{Router: Chain(p), DrainTimeout: time.Second}}
	for _, change := range adjust {
		change(&config)
	}
	server, err := Listen(config)
	require.NoError(tb, err)
	ctx, stop := context.WithCancel(context.Background())
	p.server, p.address, p.stop = server, server.Addr().String(), stop
	go func() {
		defer close(p.stopped)
		assert.NoError(tb, server.Serve(ctx))
	}()
	tb.Cleanup(func() {
		stop()
		<-p.stopped
		assert.Zero(tb, p.sessions.Load(), "sessions left open")
		assert.Zero(tb, p.rows.Load(), "rows left open")
	})
	return p
}

func eventually(tb testing.TB, counter *atomic.Int64, want int64) {
	tb.Helper()
	require.Eventually(tb, func() bool { return counter.Load() == want }, 20*time.Second, time.Millisecond)
}

// client speaks the bare protocol and writes down what it hears.
type client struct {
	tb testing.TB
	net.Conn
	address string
	key     []byte
	heard   []string
}

func dial(tb testing.TB, address string) *client {
	tb.Helper()
	socket, err := net.Dial("tcp", address)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = socket.Close() })
	require.NoError(tb, socket.SetDeadline(time.Now().Add(30*time.Second)))
	return &client{tb: tb, Conn: socket, address: address}
}

func connect(tb testing.TB, address string, db *pgtest.DB) *client {
	tb.Helper()
	return dial(tb, address).start(pgproto3.ProtocolVersion30, db)
}

func (c *client) start(version uint32, db *pgtest.DB) *client {
	c.tb.Helper()
	c.say(encode(nil, &pgproto3.StartupMessage{ProtocolVersion: version, Parameters: map[string]string{"user": "postgres", "database": db.Name}}))
	return c
}

func (c *client) send(messages ...[]byte) {
	c.tb.Helper()
	require.NoError(c.tb, c.SetDeadline(time.Now().Add(30*time.Second)))
	_, err := c.Write(slices.Concat(messages...))
	require.NoError(c.tb, err)
}

// say sends messages and reads up to a ReadyForQuery.
func (c *client) say(messages ...[]byte) {
	c.tb.Helper()
	c.send(messages...)
	c.until('Z')
}

func (c *client) queries(texts ...string) {
	c.tb.Helper()
	for _, sql := range texts {
		c.say(query(sql))
	}
}

func (c *client) until(last byte) {
	c.tb.Helper()
	for {
		message, err := readFrame(c, 1, maxMessage)
		require.NoError(c.tb, err, "at %s, after %q", c.address, c.heard[max(0, len(c.heard)-5):])
		switch body := message[headerSize:]; message[0] {
		case 'K':
			c.key = body
		case 'A':
			c.heard = append(c.heard, "A"+string(body[4:]))
		case 'E', 'N':
			e := decodeError(body)
			c.heard = append(c.heard, fmt.Sprintf("%c %s %s %s at %d", message[0], e.Severity, e.Code, e.Message, e.Position))
		default:
			c.heard = append(c.heard, string(message[:1])+string(body))
		}
		if message[0] == last {
			return
		}
	}
}

// last is what was heard n messages from the end.
func (c *client) last(n int) string { return c.heard[len(c.heard)-n] }

func (c *client) cancel() {
	side := dial(c.tb, c.address)
	side.send(packet(cancelRequest, c.key))
	side.requireClosed()
}

func (c *client) requireClosed() {
	c.tb.Helper()
	_, err := io.Copy(io.Discard, c)
	timeout, ok := err.(net.Error) //nolint:errorlint // A read returns it unwrapped.
	require.False(c.tb, ok && timeout.Timeout(), "the connection is still open")
}

func frame(kind byte, body string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{kind}, uint32(4+len(body))), body...)
}

func query(sql string) []byte           { return frame('Q', sql+"\x00") }
func parse(name, sql string) []byte     { return encode(nil, &pgproto3.Parse{Name: name, Query: sql}) }
func describe(kind, name string) []byte { return frame('D', kind+name+"\x00") }
func closing(kind, name string) []byte  { return frame('C', kind+name+"\x00") }

func bind(portal, statement string, params ...string) []byte {
	message := &pgproto3.Bind{DestinationPortal: portal, PreparedStatement: statement}
	for _, p := range params {
		message.Parameters = append(message.Parameters, []byte(p))
	}
	return encode(nil, message)
}

func bindBinary(params ...[]byte) []byte {
	return encode(nil, &pgproto3.Bind{ParameterFormatCodes: []int16{1}, Parameters: params, ResultFormatCodes: []int16{1}})
}

func execute(portal string, limit uint32) []byte {
	return encode(nil, &pgproto3.Execute{Portal: portal, MaxRows: limit})
}

// steps runs each statement by the extended protocol, with no Sync.
func steps(texts ...string) (messages []byte) {
	for _, sql := range texts {
		messages = slices.Concat(messages, parse("", sql), bind("", ""), describe("P", ""), execute("", 0))
	}
	return messages
}

const fixture = `
CREATE TABLE t (id int PRIMARY KEY, g int, v numeric(10, 2), note text);
INSERT INTO t SELECT i, i % 30, i * 0.37, (ARRAY['a,b', E'tab\t"q"\\', '', NULL, E'é\n\r', '\.', 'NULL'])[1 + i % 7] FROM generate_series(1, 600) i;
CREATE VIEW seen AS TABLE t;
CREATE TYPE mood AS ENUM ('a b');
CREATE FUNCTION noisy() RETURNS int LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE 'noise'; RETURN 1; END $$`

// exchangeCase is played against PostgreSQL and against the proxy, whose replies must be the same.
type exchangeCase struct {
	name               string
	answered, declined int64
	play               func(c *client)
}

func compare(t *testing.T, cases []exchangeCase) {
	db := pgtest.New(t)
	db.Exec(t, fixture)
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			p := serve(t, db.URL)
			direct, proxied := connect(t, db.Server.Address(), db), connect(t, p.address, db)
			test.play(direct)
			require.NoError(t, direct.Close())
			test.play(proxied)
			require.Equal(t, direct.heard, proxied.heard)
			assert.Equal(t, test.answered, p.answered.Load(), "answered")
			assert.Equal(t, test.declined, p.declined.Load(), "declined")
		})
	}
}
