package frontend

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
	case head.hidden.digest != nil:
		_, _ = head.hidden.digest.Write(data[:n])
	case head.hidden.overflow != nil && len(head.hidden.rows.Data)+n > head.hidden.mostBytes:
		head.hidden.overflow()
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
		c.parameters.reports = append(c.parameters.reports, message...)
	case hidden != nil && hidden.take(message, head.collect):
	case kind == 'T' && len(c.names.origins) > 0:
		c.client.Out.Append(c.names.origins.restore(message, head))
	case kind == 'Z':
		c.client.Out.Append(c.parameters.reports)
		c.client.Out.Append(message)
		c.parameters.reports = nil
	default:
		c.client.Out.Append(message)
	}
	c.follow(head, kind, body)
}
