package frontend

import (
	"bytes"
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgproto3"
)

// inspectedPerPump is how much SQL a connection may have inspected on the loop before the others are served.
const inspectedPerPump = 8 << 10

// takeRequests passes on the client's messages, until one has to be intercepted.
func (c *conn) takeRequests() {
	for c.intercepting == nil && !c.closed && c.client.In.Len() > 0 && !c.overQuota() {
		data := c.client.In.Bytes()
		if c.client.rest > 0 {
			n := min(c.client.rest, len(data))
			c.backend.Out.Append(data[:n])
			c.client.rest -= n
			c.client.In.Discard(n)
			continue
		}
		if len(data) < headerSize {
			return
		}
		if c.outgrowsBlock(data[0]) {
			c.intercept((*interception).leaveBlock)
			return
		}
		size := messageSize(data)
		if size < headerSize || size > maxMessage {
			c.server.config.Logger.Warn("closing a connection that sent a message of invalid length", "length", size-1)
			c.abandon(fatal(protocolViolation, "invalid message length"))
			return
		}
		whole := size <= len(data)
		if !whole && data[0] != 'd' && (len(data) < highWater || c.inspector.session != nil && c.client.gathers(size)) {
			return
		}
		message := data[:min(size, len(data))]
		if c.names.behind && c.mayReadPortal(message) {
			c.intercept((*interception).reconcilePortals)
			return
		}
		c.client.rest = size - len(message)
		if c.request(message, whole && c.inspector.session != nil); !c.inspector.aside {
			c.client.consume(len(message))
		}
	}
}

// overQuota reports that messages wait because the connection has had its share of the loop.
func (c *conn) overQuota() bool {
	return c.inspected > inspectedPerPump && c.intercepting == nil && c.client.In.Len() > 0
}

// request takes one message, or the start of one. What is malformed is relayed, for PostgreSQL to refuse.
func (c *conn) request(message []byte, inspect bool) {
	kind, body := message[0], message[headerSize:]
	inspect = inspect && !c.pipeline.skipping
	switch kind {
	case 'Q', 'P':
		c.names.fresh = nil
		if sql, ok := sqlOf(message); inspect && ok {
			c.statement(message, sql)
			return
		}
		if kind == 'P' {
			c.parse(message, nil)
			return
		}
	case 'B':
		c.bind(message, inspect)
		return
	case 'E':
		if name, limit, _ := bytes.Cut(body, nul); inspect && len(limit) == 4 {
			c.execute(message, name, int(int32(binary.BigEndian.Uint32(limit))))
			return
		}
	case 'C':
		c.closeName(message)
		return
	case 'S':
		if c.tx.implicitBlock {
			c.intercept((*interception).syncImplicitBlock)
			return
		}
	case 'c', 'f':
		kind = copyEnd
	case 'D':
		c.forward(message, pending{kind: kind, name: c.names.describedCursor(body)})
		return
	case 'F':
	default:
		c.backend.Out.Append(message)
		return
	}
	c.forward(message, pending{kind: kind})
}

func (c *conn) forward(message []byte, p pending) {
	c.backend.Out.Append(message)
	if p.statement != nil {
		p.since = clock()
	}
	if !c.pipeline.push(p) {
		c.names.settle(&p, false)
	}
}

func (c *conn) query(message []byte, statement Statement) {
	if statement == nil {
		c.forward(message, pending{kind: 'Q'})
		return
	}
	if swapped := statement.SourceSQL(); swapped != "" {
		message = encode(nil, &pgproto3.Query{String: swapped})
	}
	if !statement.Intercept() {
		c.forward(message, pending{kind: 'Q', statement: statement})
		return
	}
	text := string(message[headerSize : len(message)-1])
	c.intercept(func(it *interception) { it.query(text, statement) })
}

func (c *conn) parse(message []byte, p *prepared) {
	name, rest, _ := bytes.Cut(message[headerSize:], nul)
	if p != nil {
		if swapped := p.SourceSQL(); swapped != "" {
			_, types, _ := bytes.Cut(rest, nul)
			message = bytes.Join([][]byte{message[:headerSize+len(name)], []byte(swapped), types}, nul)
			binary.BigEndian.PutUint32(message[1:], uint32(len(message)-1))
		}
	}
	c.forward(message, c.names.nameStatement('P', name, p))
}

func (c *conn) bind(message []byte, inspect bool) {
	name, rest, _ := bytes.Cut(message[headerSize:], nul)
	sourceName, _, _ := bytes.Cut(rest, nul)
	c.names.fresh = nil
	if source := c.names.statements.latest(sourceName); inspect && source != nil && source.Statement != nil {
		c.names.fresh = &portal{source: source, sourceName: identifier(sourceName), bind: bytes.Clone(message)}
	}
	c.forward(message, c.names.namePortal('B', name, c.names.fresh))
}

func (c *conn) closeName(message []byte) {
	c.names.fresh = nil
	p := pending{kind: 'C'}
	if body := message[headerSize:]; len(body) > 1 {
		if name := body[1 : len(body)-1]; body[0] == 'S' {
			p = c.names.nameStatement('C', name, nil)
		} else {
			p = c.names.namePortal('C', name, nil)
		}
	}
	c.forward(message, p)
}

func (c *conn) execute(message, name []byte, limit int) {
	p, fresh := c.names.portals.latest(name), c.names.fresh
	c.names.fresh = nil
	if p == nil {
		c.forward(message, pending{kind: 'E'})
		return
	}
	live := c.names.portals.live[string(name[:min(len(name), maxIdentifier)])]
	begun := live != nil && live.answer != nil
	wanted := p.bind != nil && p.answer == nil && p.source.Intercept()
	if !wanted && !begun {
		c.executeOnSource(message, p)
		return
	}
	e := &execution{message: bytes.Clone(message), name: identifier(name), limit: limit, portal: p, wanted: wanted, fresh: p == fresh}
	e.justParsed = p.source != nil && c.names.statements.sent[p.sourceName] == p.source
	c.intercept(e.run)
}

// executeOnSource leaves the portal to the backend, now and for whatever rows it has left.
func (c *conn) executeOnSource(message []byte, p *portal) {
	sent := pending{kind: 'E'}
	if p.bind != nil {
		sent.statement, p.bind = p.source.Statement, nil
	}
	c.forward(message, sent)
}
