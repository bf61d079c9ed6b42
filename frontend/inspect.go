package frontend

import (
	"bytes"
	"context"

	"accelproxy/internal/sqltext"
)

// inspection is what the router made of a Query or a Parse.
type inspection struct {
	// script is set for a Query of several statements, and statement for any other message. Both can be nil.
	script    *script
	statement Statement
	// prepared is the statement of a Parse.
	prepared *prepared
}

// sqlOf returns the text of a Query or a Parse, unless the message is malformed.
func sqlOf(message []byte) (sql []byte, ok bool) {
	body := message[headerSize:]
	if message[0] == 'P' {
		_, body, _ = bytes.Cut(body, nul)
	}
	sql, rest, ok := bytes.Cut(body, nul)
	return sql, ok && (message[0] == 'P' || len(rest) == 0)
}

// inspectMessage changes nothing in the connection.
func (c *conn) inspectMessage(kind byte, sql []byte) (found inspection) {
	if kind == 'Q' && several(sql) {
		return inspection{script: c.inspectScript(sql)}
	}
	if found.statement = c.inspect(sql); kind == 'P' && found.statement != nil {
		found.prepared = newPrepared(found.statement, sql)
	}
	return found
}

// statement takes a Query or a Parse. A long one is inspected by a goroutine, since the loop's other clients would wait.
func (c *conn) statement(message, sql []byte) {
	if len(sql) > sqltext.Short {
		c.inspectAside(message, sql)
		return
	}
	c.inspected += len(sql)
	c.dispatch(message, c.inspectMessage(message[0], sql))
}

func (c *conn) dispatch(message []byte, found inspection) {
	switch {
	case message[0] == 'P':
		c.parse(message, found.prepared)
	case found.script != nil:
		c.script(found.script)
	default:
		c.query(message, found.statement)
	}
}

// inspectAside reads from neither side meanwhile. So the message stays where it is, and no reply calls the Session.
func (c *conn) inspectAside(message, sql []byte) {
	h := &hold{conn: c}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	c.held, c.inspecting = h, true
	go func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		defer h.release()
		defer c.contain()
		var found inspection
		c.unlocked(func() { found = c.inspectMessage(message[0], sql) })
		if c.closed {
			return
		}
		kind, err := message[0], h.interrupted(nil)
		if c.inspecting = false; err == nil {
			c.held = nil
			c.dispatch(message, found)
		}
		if c.consume(len(message)); err != nil {
			h.refuse(kind, err)
		}
	}()
}

// refuse fails a message that the backend has not been sent.
func (h *hold) refuse(kind byte, err error) {
	if h.drain(); h.pipeline.skipping {
		return
	}
	if h.fail(err); kind == 'Q' {
		h.forward(syncMessage, pending{kind: 'S'})
	}
}
