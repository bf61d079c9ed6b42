package frontend

import (
	"bytes"
	"runtime/debug"
	"sync"

	"accelproxy/frontend/link"
	"accelproxy/frontend/upstream"
	"accelproxy/internal/budget"
)

const (
	// highWater is the backlog at which reading from the other side stops.
	highWater = 4 * link.Chunk
	// maxPending bounds the messages that a client may have awaiting replies before it is made to wait too.
	maxPending = 1 << 16
	// turnLength is how many reads a connection gets before the loop's others have their turn.
	turnLength = 4
)

// peer is one side of a connection.
type peer struct {
	*link.Link
	// rest counts the bytes still to come of a message that is passed on in pieces.
	rest int
}

// conn relays between a client and its backend. All of it is guarded by mu, and moved by pump: the loop
// calls that when a socket is ready, and so does the goroutine of a statement that is held.
type conn struct {
	server    *Server
	route     upstream.Route
	cancelKey string

	mu              sync.Mutex
	changed         sync.Cond
	client, backend peer
	session         Session
	pipeline        pipeline
	tx              transaction
	names           names
	parameters      map[string]string
	// styles joins the settings that literals are read under. completions counts the client's statements.
	styles      string
	completions int
	// reports are ParameterStatus messages that wait for the client's next ReadyForQuery.
	reports          []byte
	held             *hold
	draining, closed bool
	// inspecting stops all reading. inspected counts the SQL that this pump has inspected.
	inspecting bool
	inspected  int
	// gathered stands for the long message that the connection is gathering.
	gathered  budget.Memory
	gathering bool
}

func newConn(l *login) *conn {
	c := &conn{
		server: l.server, route: l.route, client: peer{Link: l.client}, backend: peer{Link: l.backend},
		tx: transaction{status: idle}, parameters: map[string]string{},
	}
	c.changed.L = &c.mu
	return c
}

func (c *conn) start(loop *link.Loop, session Session, greeting []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.server.register(c); err != nil {
		if session != nil {
			session.Close()
		}
		return err
	}
	c.session = session
	c.client.Out.Append(greeting)
	for _, side := range []peer{c.client, c.backend} {
		if err := side.Watch(loop, &c.mu, c.ready); err != nil {
			c.server.config.Logger.Warn("cannot serve a client", "error", err)
			c.close()
			break
		}
	}
	c.ready()
	return nil
}

func (c *conn) ready() {
	defer c.contain()
	c.pump()
}

// contain keeps a fault to its own connection.
func (c *conn) contain() {
	if fault := recover(); fault != nil {
		c.server.config.Logger.Error("closing a connection after a fault", "fault", fault, "stack", string(debug.Stack()))
		c.abandon(fatal(internalError, "accelproxy failed on this connection; its log has the cause"))
	}
}

// pump moves what can be moved without blocking.
func (c *conn) pump() {
	c.inspected = 0
	for turn := 0; !c.closed; turn++ {
		if c.wantsReplies() {
			c.backend.Fill()
			c.takeReplies()
		}
		// What is left from before comes first, so that no more is read while the connection is behind.
		if c.takeRequests(); c.wantsRequests() && !c.overdrawn() {
			c.client.Fill()
			c.takeRequests()
		}
		c.backend.Flush()
		c.client.Flush()
		if c.overdrawn() && !c.closed {
			c.client.Yield()
			break
		}
		if !c.wantsReplies() && !c.wantsRequests() {
			c.review()
			break
		}
		if turn == turnLength {
			c.yield()
			break
		}
	}
	if c.held != nil {
		c.changed.Broadcast()
	}
}

// yield asks for another turn by way of the side that has more to read, which is sure to raise an event.
func (c *conn) yield() {
	if c.wantsReplies() {
		c.backend.Yield()
	} else {
		c.client.Yield()
	}
}

func (c *conn) wantsReplies() bool {
	return c.backend.Readable() && c.client.Backlog() < highWater && !c.inspecting
}

// wantsRequests reads on while a statement is held, to learn whether the client has left.
func (c *conn) wantsRequests() bool {
	if c.held != nil {
		return c.client.Readable() && c.client.In.Len() < highWater && !c.inspecting
	}
	return c.client.Readable() && c.backend.Backlog() < highWater && c.pipeline.len() < maxPending
}

// review acts on the ends of things.
func (c *conn) review() {
	switch {
	case c.closed, c.inspecting:
	case c.client.Broken, c.client.Ended && c.held != nil:
		c.abandon(nil)
	case c.backend.Ended && c.client.Backlog() == 0:
		c.close()
	case c.backend.Ended && c.held != nil:
		c.held.cancel()
	case c.client.Ended && c.backend.Backlog() == 0:
		c.backend.CloseWrite() // The backend finishes what it has been sent, as it would for the client.
	case c.held != nil:
	case c.draining && c.tx.status == idle && c.pipeline.atRest() && c.client.In.Len()+c.client.Backlog() == 0:
		c.abandon(errShutdown)
	case c.names.doubted && c.tx.status == inBlock && c.pipeline.atRest() && c.client.rest == 0 && !c.client.Ended:
		c.names.doubted = false
		c.hold((*hold).sweep)
	case len(c.names.spent) > 0:
		c.hold(func(*hold) {})
	}
}

// abandon closes the connection, with a last word if there is one, and stops the backend's work.
func (c *conn) abandon(reason error) {
	if c.closed {
		return
	}
	if reason != nil && c.backend.rest == 0 {
		c.client.Out.Append(errorResponse(reason))
		c.client.Flush()
	}
	if c.pipeline.len() > 0 && (reason != nil || c.held != nil) {
		c.server.clients.Go(func() { c.server.cancelBackend([]byte(c.cancelKey), c.route) })
	}
	c.close()
}

func (c *conn) close() {
	c.closed = true
	c.client.Close()
	c.backend.Close()
	if c.held != nil {
		c.held.cancel()
		c.changed.Broadcast()
	}
	go c.finish()
}

// finish releases the router's state, away from the loop because that may block.
func (c *conn) finish() {
	defer c.server.forget(c)
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.contain()
	for c.held != nil {
		c.changed.Wait()
	}
	c.gathered.Release()
	c.names.dropPortals()
	c.closeSpent()
	if c.session != nil {
		c.unlocked(c.session.Close)
	}
}

func (c *conn) noteParameter(body []byte) {
	name, value, _ := bytes.Cut(bytes.TrimSuffix(body, nul), nul)
	c.parameters[string(name)] = string(value)
	c.styles = c.parameters["TimeZone"] + ";" + c.parameters["DateStyle"] + ";" + c.parameters["IntervalStyle"]
}
