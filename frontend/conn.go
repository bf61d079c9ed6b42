package frontend

import (
	"runtime/debug"
	"sync"

	"accelproxy/frontend/link"
	"accelproxy/frontend/upstream"
)

const (
	// highWater is the backlog at which reading from the other side stops.
	highWater = 4 * link.Chunk
	// maxPending bounds the messages that a client may have awaiting replies before it is made to wait too.
	maxPending = 1 << 16
	// readsPerPump is how many reads a connection gets before the loop's others are served.
	readsPerPump = 4
)

// conn relays between a client and its backend. All of it is guarded by mu, and moved by pump: the loop
// calls that when a socket is ready, and so does the goroutine of an interception.
type conn struct {
	server    *Server
	route     upstream.Route
	cancelKey string

	mu              sync.Mutex
	changed         sync.Cond
	client, backend peer
	backendState
	inspector inspector
	// inspected counts the SQL that this pump has had inspected.
	inspected        int
	intercepting     *interception
	draining, closed bool
}

func newConn(l *login) *conn {
	c := &conn{server: l.server, route: l.route, client: peer{Link: l.client}, backend: peer{Link: l.backend}}
	c.changed.L, c.tx.status, c.inspector.state = &c.mu, idle, &c.backendState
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
	c.inspector.session = session
	c.client.Out.Append(greeting)
	for _, side := range []*link.Link{c.client.Link, c.backend.Link} {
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
	for reads := 0; !c.closed; reads++ {
		if c.wantsReplies() {
			c.backend.Fill()
			c.takeReplies()
		}
		// What is left from before comes first, so that no more is read while the connection is behind.
		if c.takeRequests(); c.wantsRequests() && !c.overQuota() {
			c.client.Fill()
			c.takeRequests()
		}
		c.backend.Flush()
		c.client.Flush()
		if c.overQuota() && !c.closed {
			c.client.Yield()
			break
		}
		// A backend can have more to say for ever, to a client that has gone.
		if c.client.Broken || !c.wantsReplies() && !c.wantsRequests() {
			c.review()
			break
		}
		if reads == readsPerPump {
			c.yield()
			break
		}
	}
	if c.intercepting != nil {
		c.changed.Broadcast()
	}
}

// yield asks to be pumped again by way of the side that has more to read, which is sure to raise an event.
func (c *conn) yield() {
	if c.wantsReplies() {
		c.backend.Yield()
	} else {
		c.client.Yield()
	}
}

func (c *conn) wantsReplies() bool {
	return c.backend.Readable() && c.client.Backlog() < highWater && !c.inspector.aside
}

// wantsRequests reads on during an interception, to learn whether the client has left.
func (c *conn) wantsRequests() bool {
	if c.intercepting != nil {
		return c.client.Readable() && c.client.In.Len() < highWater && !c.inspector.aside
	}
	return c.client.Readable() && c.backend.Backlog() < highWater && c.pipeline.len() < maxPending
}

// review acts on the ends of things.
func (c *conn) review() {
	switch {
	case c.closed, c.inspector.aside:
	case c.client.Broken, c.client.Ended && c.intercepting != nil:
		c.abandon(nil)
	case c.backend.Ended && c.client.Backlog() == 0:
		c.close()
	case c.backend.Ended && c.intercepting != nil:
		c.intercepting.cancel()
	case c.client.Ended && c.backend.Backlog() == 0:
		c.backend.CloseWrite() // The backend finishes what it has been sent, as it would for the client.
	case c.intercepting != nil:
	case c.draining && c.tx.status == idle && c.pipeline.atRest() && c.client.In.Len()+c.client.Backlog() == 0:
		c.abandon(errShutdown)
	case c.names.rolledBack && c.tx.status == inBlock && c.pipeline.atRest() && c.client.rest == 0 && !c.client.Ended:
		c.names.rolledBack = false
		c.intercept((*interception).sweep)
	case len(c.names.orphans) > 0:
		c.intercept(func(*interception) {})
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
	if c.pipeline.len() > 0 && (reason != nil || c.intercepting != nil) {
		c.server.clients.Go(func() { c.server.cancelBackend([]byte(c.cancelKey), c.route) })
	}
	c.close()
}

func (c *conn) close() {
	c.closed = true
	c.client.Close()
	c.backend.Close()
	if c.intercepting != nil {
		c.intercepting.cancel()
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
	for c.intercepting != nil {
		c.changed.Wait()
	}
	c.client.memory.Release()
	c.names.dropPortals()
	c.closeOrphans()
	if c.inspector.session != nil {
		c.unlocked(c.inspector.session.Close)
	}
}
