package frontend

import "bytes"

// takeReplies passes on the backend's messages, apart from those that answer the proxy's own.
func (c *conn) takeReplies() {
	data := c.backend.In.Bytes()
	for {
		if n := c.takeRows(data); n > 0 {
			data = data[n:]
			continue
		}
		if len(data) < headerSize || c.backend.rest > 0 {
			break
		}
		size := messageSize(data)
		if size < headerSize {
			c.abandon(fatal(protocolViolation, "the source sent a message of invalid length"))
			return
		}
		if size > len(data) {
			break
		}
		c.reply(data[:size])
		data = data[size:]
	}
	c.backend.In.Discard(c.backend.In.Len() - len(data))
}

// takeRows moves a run of DataRow and CopyData messages at once. The last may be incomplete.
func (c *conn) takeRows(data []byte) int {
	end, rows := c.backend.rest, 0
	for end+headerSize <= len(data) && (data[end] == 'D' || data[end] == 'd') {
		end += messageSize(data[end:])
		rows++
	}
	n := min(end, len(data))
	c.backend.rest = end - n
	switch head := c.pipeline.head(); {
	case n == 0:
	case head.hidden == nil || head.hidden.shown:
		c.client.Out.Append(data[:n])
	case head.collect:
		head.hidden.rows.Data = append(head.hidden.rows.Data, data[:n]...)
		head.hidden.rows.Rows += rows
	}
	return n
}

func (c *conn) reply(message []byte) {
	kind, body := message[0], message[headerSize:]
	head := c.pipeline.head()
	if kind == 'Z' && head.kind != 'S' && head.kind != 'Q' && head.kind != 'F' {
		head = &unprompted // A COPY failed before it read a Sync that was taken to be ignored.
		c.pipeline.skipping = false
	}
	hidden := head.hidden
	switch {
	case kind == 'S' && hidden != nil:
		c.reports = append(c.reports, message...)
	case hidden != nil && hidden.take(message, head.collect):
	case kind == 'T' && len(c.names.origins) > 0:
		c.client.Out.Append(c.names.origins.restore(message, head))
	case kind == 'Z':
		c.client.Out.Append(c.reports)
		c.client.Out.Append(message)
		c.reports = nil
	default:
		c.client.Out.Append(message)
	}
	clients := hidden == nil || hidden.shown
	switch kind {
	case 'S':
		c.noteParameter(body)
	case 'G':
		c.pipeline.beginCopy()
	case 'E':
		if statement, ok := head.statement.(Failer); ok {
			statement.RelayFailed(clock()-head.since, decodeError(body))
		}
		c.failed(head)
	case 'Z':
		c.transactionStatus(body)
		if head.kind == 'Q' {
			c.names.dropUnnamed()
		}
		if head.kind != 0 {
			c.pipeline.pop()
		}
	case '1', '2', '3':
		if kind == '2' && clients {
			c.tx.binds++
		}
		if head.prepared != nil {
			c.accepted(head.prepared)
		}
		if head.portal != nil {
			head.portal.boundAt = c.completions
		}
		c.names.settle(head, true)
		c.pipeline.pop()
	case 'T', 'n':
		if head.kind == 'D' {
			c.pipeline.pop()
		}
	case 'C', 'I', 's':
		if clients {
			c.completed(bytes.TrimSuffix(body, nul))
		}
		head.relayed()
		if head.kind == 'E' {
			c.pipeline.pop()
		}
	}
}

// relayed reports the statement that has just ended, and moves on to the next of its Query.
func (p *pending) relayed() {
	if p.statement != nil {
		p.statement.Relayed(clock() - p.since)
		p.statement = nil
	}
	if len(p.later) > 0 {
		p.statement, p.later = p.later[0], p.later[1:]
	}
}

// failed drops the messages that the backend skips after an error in the extended protocol.
func (c *conn) failed(head *pending) {
	c.pipeline.copying = false
	switch head.kind {
	case 0, 'Q', 'F', 'S':
		return
	}
	for ; c.pipeline.len() > 0 && head.kind != 'S'; head = c.pipeline.head() {
		c.names.settle(head, false)
		c.pipeline.pop()
	}
	c.pipeline.skipping = c.pipeline.len() == 0
}
