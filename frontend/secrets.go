package frontend

import "accelproxy/internal/wire"

// sendSecrets queues the FunctionCalls of a request. One would commit an implicit transaction, with its portal,
// its locks and its now(), so a block of our own takes that transaction's place.
func (l *loan) sendSecrets(x *exchange, request wire.Request) {
	h := l.h
	if len(request.Secrets) > 0 && h.tx.status == idle && !h.tx.borrowed {
		h.command(x, "BEGIN")
		l.began, h.tx.borrowed, h.tx.provisional = true, true, !h.plainUntilSync()
	}
	for _, call := range request.SecretCalls(true) {
		h.send(x, call)
	}
}

// outgrowsBlock reports a message that starts another statement, which a provisional block must not take in.
func (c *conn) outgrowsBlock(kind byte) bool {
	return c.tx.provisional && !c.pipeline.skipping && (kind == 'Q' || kind == 'F' || kind == 'P' || kind == 'B')
}

// leaveBlock ends a provisional block, which has only read.
func (h *hold) leaveBlock() {
	if h.drain(); h.pipeline.skipping {
		return
	}
	if err := h.endBlock(true); err != nil {
		h.fail(err)
	} else {
		h.sync(&exchange{})
	}
}
