package frontend

import (
	"bytes"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/budget"
	"accelproxy/internal/sqltext"
	"accelproxy/internal/testkit/pgtest"
)

func padded(sql string, size int) string { return sql + " -- " + strings.Repeat("x", size) + "\n" }

// gate is a Router that stops at each text which says "gate", as a long parse would.
type gate struct {
	waiting atomic.Int64
	open    chan struct{}
}

func (g *gate) Open(Client) Session { return g }
func (*gate) Close()                {}

func (g *gate) Inspect(sql []byte) Statement {
	if bytes.Contains(sql, []byte("gate")) {
		g.waiting.Add(1)
		defer g.waiting.Add(-1)
		<-g.open
	}
	return nil
}

func TestALongStatementIsInspectedOffTheLoop(t *testing.T) {
	db, g := pgtest.New(t), &gate{open: make(chan struct{})}
	p := serve(t, db.URL, func(c *Config) { c.Router = g })
	defer close(g.open)
	long := padded("SELECT 'gate'", sqltext.Short)
	var messages [][]byte
	for _, sql := range []string{long, "PREPARE p AS " + long, "DECLARE c CURSOR WITH HOLD FOR " + long, "COPY (" + long + ") TO STDOUT"} {
		messages = append(messages, query(sql), query("SELECT 1; "+sql), append(steps(sql), syncMessage...))
	}
	// Connections are dealt to the loops in turn.
	var others []*client
	for range loopCount() {
		others = append(others, connect(t, p.address, db))
	}
	c := connect(t, p.address, db)
	for _, message := range messages {
		c.queries("DISCARD ALL")
		c.send(message)
		eventually(t, &g.waiting, 1)
		for _, other := range others {
			other.queries("SELECT 1")
		}
		g.open <- struct{}{}
		c.until('Z')
		require.Equal(t, byte('C'), c.last(2)[0], c.last(2))
	}

	t.Log("a cancel is not lost meanwhile")
	for _, message := range messages[:3] {
		c.send(message)
		eventually(t, &g.waiting, 1)
		c.cancel()
		g.open <- struct{}{}
		c.until('Z')
		require.Contains(t, c.last(2), queryCanceled)
	}

	t.Log("nor is the last statement of a client that does not wait")
	c.send(query(padded("CREATE TABLE gate ()", sqltext.Short)), frame('X', ""))
	require.NoError(t, c.Conn.(*net.TCPConn).CloseWrite())
	g.open <- struct{}{}
	c.until('Z')
	require.Equal(t, "CCREATE TABLE\x00", c.last(2))
}

func TestLongStatements(t *testing.T) {
	long := padded(report, sqltext.Short)
	compare(t, []exchangeCase{
		{"in every form", 5, 0, func(c *client) {
			c.queries(long, "PREPARE p AS "+long, padded("EXECUTE p", sqltext.Short), "COPY ("+long+") TO STDOUT", "SELECT 1; "+long)
			c.say(steps("BEGIN", long, padded("SELECT 1 / 0", sqltext.Short), long), syncMessage)
		}},
		{"a name that changes hands in a text too long to read", 1, 0, func(c *client) {
			c.queries("PREPARE p AS SELECT /*echo*/ 1", "EXECUTE p", padded("DEALLOCATE p; PREPARE p AS SELECT 2", sqltext.MaxBytes), "EXECUTE p")
		}},
		{"many short ones at once", 0, 0, func(c *client) {
			c.say(steps(slices.Repeat([]string{padded("SELECT 1", 1000)}, 500)...), syncMessage)
		}},
	})
}

func TestPastTheBudgetTheSourceAnswers(t *testing.T) {
	db := pgtest.New(t)
	p := serve(t, db.URL)
	c := connect(t, p.address, db)
	defer budget.SetLimits(budget.DefaultMemory, budget.DefaultDisk)
	for _, limit := range []int64{budget.DefaultMemory, 1 << 20} {
		budget.SetLimits(limit, budget.DefaultDisk)
		c.queries(padded("SELECT /*echo*/ 1", 1<<20), "COPY ("+padded("SELECT /*echo*/ 1", 200<<10)+") TO STDOUT")
		require.Equal(t, "CCOPY 1\x00", c.last(2))
		require.EqualValues(t, 2, p.answered.Load())
	}
	budget.SetLimits(budget.DefaultMemory, budget.DefaultDisk)
	claimed := func() bool { memory, _ := budget.Used(); return memory > 0 }
	require.False(t, claimed())
	c.send(query(padded("SELECT 1", 1<<20))[:1<<19])
	require.Eventually(t, claimed, 20*time.Second, time.Millisecond)
	require.NoError(t, c.Close())
	require.Eventually(t, func() bool { return !claimed() }, 20*time.Second, time.Millisecond)
}
