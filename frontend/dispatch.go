package frontend

import (
	"bytes"
	"context"

	"accelproxy/internal/sqltext"
)

// sqlOf returns the text of a Query or a Parse, unless the message is malformed.
func sqlOf(message []byte) (sql []byte, ok bool) {
	body := message[headerSize:]
	if message[0] == 'P' {
		_, body, _ = bytes.Cut(body, nul)
	}
	sql, rest, ok := bytes.Cut(body, nul)
	return sql, ok && (message[0] == 'P' || len(rest) == 0)
}

// statement takes a Query or a Parse. A long one is inspected by a goroutine, since the loop's other clients would wait.
func (c *conn) statement(message, sql []byte) {
	if len(sql) > sqltext.Short {
		c.inspectAside(message, sql)
		return
	}
	c.inspected += len(sql)
	c.dispatch(message, c.inspector.inspectMessage(message[0], sql))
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
	it := &interception{conn: c}
	it.ctx, it.cancel = context.WithCancel(context.Background())
	c.intercepting, c.inspector.aside = it, true
	go func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		defer it.release()
		defer c.contain()
		var found inspection
		c.unlocked(func() { found = c.inspector.inspectMessage(message[0], sql) })
		if c.closed {
			return
		}
		kind, err := message[0], it.interrupted(nil)
		if c.inspector.aside = false; err == nil {
			c.intercepting = nil
			c.dispatch(message, found)
		}
		if c.client.consume(len(message)); err == nil {
			return
		}
		if it.drain(); !it.pipeline.skipping {
			it.refuse(kind, err)
		}
	}()
}

// refuse fails a message that the backend has not been sent.
func (it *interception) refuse(kind byte, err error) {
	switch it.fail(err); {
	case kind != 'Q' && kind != 'F':
	case it.tx.implicitBlock:
		it.syncImplicitBlock()
	default:
		it.forward(syncMessage, pending{kind: 'S'})
	}
}
