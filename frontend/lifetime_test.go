package frontend

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/pgtest"
)

func (c *client) pid() uint32 { return binary.BigEndian.Uint32(c.key) }

// awaitBackend waits until a condition holds of the client's row in pg_stat_activity.
func awaitBackend(t *testing.T, db *pgtest.DB, c *client, condition string) {
	t.Helper()
	conn, sql := db.Connect(t), fmt.Sprintf("SELECT coalesce(%s, false) FROM pg_stat_activity WHERE pid = %d", condition, c.pid())
	require.Eventually(t, func() bool { return pgtest.Value[bool](t, conn, sql) }, 20*time.Second, 2*time.Millisecond, condition)
}

const sleeping = "bool_or(wait_event = 'PgSleep')"

func TestCancel(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, fixture)
	p := serve(t, db.URL)
	c := connect(t, p.address, db)
	cancel := func(status string) {
		t.Helper()
		c.cancel()
		c.until('Z')
		require.Equal(t, []string{"E ERROR 57014 canceling statement due to user request at 0", "Z" + status}, c.heard[len(c.heard)-2:])
		c.queries("ROLLBACK", report)
		require.Equal(t, "CSELECT 30\x00", c.last(2))
	}
	for _, message := range [][]byte{query("SELECT /*wait*/ 1"), append(steps("SELECT /*wait*/ 1", report), syncMessage...), query("SELECT 1; SELECT /*wait*/ 1")} {
		for begin, status := range map[string]string{"": "I", "BEGIN": "E"} {
			c.queries(begin)
			c.send(message)
			eventually(t, &p.running, 1)
			cancel(status)
		}
	}
	for _, sql := range []string{"SELECT pg_sleep(60)", "SELECT /*echo*/ pg_sleep(60)"} {
		c.send(query(sql))
		awaitBackend(t, db, c, sleeping)
		cancel("I")
	}

	t.Log("only the statement that is running is cancelled")
	c.send(query("SELECT pg_sleep(60)"), query(report))
	awaitBackend(t, db, c, sleeping)
	c.cancel()
	c.until('E')
	c.until('C')
	c.until('Z')

	t.Log("a statement that waits for a lock is not tried again")
	locker := connect(t, db.Server.Address(), db)
	locker.queries("CREATE TABLE locked ()", "BEGIN", "LOCK locked")
	c.send(query("SELECT /*echo*/ FROM locked"))
	awaitBackend(t, db, c, "bool_or(wait_event_type = 'Lock')")
	cancel("I")

	t.Log("a wrong key cancels nothing")
	c.send(query("SELECT /*wait*/ 1"))
	eventually(t, &p.running, 1)
	c.key[len(c.key)-1]++
	c.cancel()
	require.EqualValues(t, 1, p.running.Load())
}

func TestAClientThatLeavesStopsItsWork(t *testing.T) {
	db := pgtest.New(t)
	p := serve(t, db.URL)
	c := connect(t, p.address, db)
	c.send(query("SELECT /*wait*/ 1"))
	eventually(t, &p.running, 1)
	require.NoError(t, c.Close())
	eventually(t, &p.sessions, 0)

	c = connect(t, p.address, db)
	c.send(query("SELECT /*echo*/ pg_sleep(60)"))
	awaitBackend(t, db, c, sleeping)
	require.NoError(t, c.Close())
	awaitBackend(t, db, c, "count(*) = 0")
}

func TestAClientThatOnlyStopsWritingIsAnswered(t *testing.T) {
	db := pgtest.New(t)
	c := connect(t, serve(t, db.URL).address, db)
	c.send(query("SELECT pg_sleep(0.05)"))
	require.NoError(t, c.Conn.(*net.TCPConn).CloseWrite())
	c.until('Z')
	c.requireClosed()
}

func TestATerminatedBackendEndsItsClient(t *testing.T) {
	db := pgtest.New(t)
	p := serve(t, db.URL)
	c := connect(t, p.address, db)
	c.send(query("SELECT /*wait*/ 1"))
	eventually(t, &p.running, 1)
	db.Exec(t, fmt.Sprintf("SELECT pg_terminate_backend(%d)", c.pid()))
	c.until('E')
	require.Contains(t, c.last(1), "FATAL "+adminShutdown)
	c.requireClosed()
	eventually(t, &p.sessions, 0)
}

func TestBadInputClosesOnlyItsConnection(t *testing.T) {
	db := pgtest.New(t)
	p := serve(t, db.URL)
	bystander := connect(t, p.address, db)
	for _, message := range []string{"Q\x00\x00\x00\x03", "Q\x7f\xff\xff\xff", "Q\xff\xff\xff\xff", "?\x00\x00\x00\x04", string(query("SELECT /*panic*/ 1"))} {
		c := connect(t, p.address, db)
		c.send([]byte(message))
		c.until('E')
		require.Contains(t, c.last(1), "FATAL", "%q", message)
		c.requireClosed()
	}
	for _, startup := range [][]byte{[]byte("GET / HTTP/1.1\r\n\r\n")[:4], {0, 0, 0, 4}, packet(2<<16, nil), packet(3<<16, []byte("user\x00postgres"))} {
		c := dial(t, p.address)
		c.send(startup)
		c.until('E')
		c.requireClosed()
	}
	bystander.queries("SELECT /*echo*/ 1")
	require.Equal(t, "CSELECT 1\x00", bystander.last(2))
}

func heap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The second empties the pools.
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc + stats.StackInuse)
}

func TestASlowClientHoldsItsAnswerBack(t *testing.T) {
	db := pgtest.New(t)
	p := serve(t, db.URL)
	before := heap()
	relayed, answered := connect(t, p.address, db), connect(t, p.address, db)
	relayed.send(query("SELECT repeat('x', 10000), generate_series(1, 100000000)"))
	awaitBackend(t, db, relayed, "bool_or(wait_event = 'ClientWrite')")
	answered.send(query("SELECT /*endless*/ repeat('x', 100000)"))
	var seen int64
	require.Eventually(t, func() bool {
		last := seen
		seen = p.batches.Load()
		return seen > 0 && seen == last
	}, 20*time.Second, 50*time.Millisecond)
	require.Less(t, heap()-before, 4<<20)
	for _, c := range []*client{relayed, answered} {
		_, err := io.CopyN(io.Discard, c, 50<<20)
		require.NoError(t, err)
		require.NoError(t, c.Close())
	}
	eventually(t, &p.sessions, 0)
}

func TestIdleConnectionsHoldLittleMemory(t *testing.T) {
	const count = 40
	db := pgtest.New(t)
	p := serve(t, db.URL)
	before := heap()
	for range count {
		c := connect(t, p.address, db)
		c.queries("SELECT /*echo*/ repeat('x', 200000)")
		c.heard = nil
	}
	each := (heap() - before) / count
	t.Logf("%d bytes a connection, the test's own end included", each)
	require.Less(t, each, 64<<10)
}

func TestDrain(t *testing.T) {
	db := pgtest.New(t)
	p := serve(t, db.URL)
	resting, working, stuck := connect(t, p.address, db), connect(t, p.address, db), connect(t, p.address, db)
	working.queries("BEGIN", "CREATE TABLE kept ()")
	stuck.send(query("SELECT pg_sleep(60)"))
	awaitBackend(t, db, stuck, sleeping)
	p.stop()
	resting.until('E')
	working.queries("COMMIT")
	require.Equal(t, "CCOMMIT\x00", working.last(2))
	working.until('E')
	stuck.until('E')
	for _, c := range []*client{resting, working, stuck} {
		require.Contains(t, c.last(1), "FATAL "+adminShutdown)
		c.requireClosed()
	}
	<-p.stopped
	awaitBackend(t, db, stuck, "count(*) = 0")
}

func TestRelayedCountsTheWholeExecution(t *testing.T) {
	const slow = "SELECT /*watch*/ pg_sleep(0.02)"
	db := pgtest.New(t)
	p := serve(t, db.URL)
	c := connect(t, p.address, db)
	for _, messages := range [][]byte{query(slow), query("SELECT 1; " + slow), append(steps(slow), syncMessage...), append(steps("BEGIN", slow), syncMessage...)} {
		p.elapsed.Store(0)
		c.say(messages)
		require.GreaterOrEqual(t, time.Duration(p.elapsed.Load()), 20*time.Millisecond, "%q", messages)
	}
}

func TestAFailureOnTheSourceIsReported(t *testing.T) {
	const failing = "SELECT /*watch*/ 1 / (random() * 0)::int"
	db := pgtest.New(t)
	p := serve(t, db.URL)
	c := connect(t, p.address, db)
	c.queries("PREPARE p AS " + failing)
	for _, messages := range [][]byte{query(failing), query("SELECT 1; " + failing), append(steps(failing), syncMessage...), query("EXECUTE p")} {
		c.say(messages)
		require.Equal(t, "22012", p.failure.Swap(nil).Code, "%q", messages)
	}
}
