package frontend

import "accelproxy/internal/wire"

// sendSecrets queues the FunctionCalls of a request. One would commit an implicit transaction.
func (b *clientBackend) sendSecrets(x *exchange, request wire.Request) {
	if len(request.Secrets) > 0 {
		b.enterBlock(x)
	}
	for _, call := range request.SecretCalls(true) {
		b.it.send(x, call)
	}
}

// enterBlock has a block of our own take an implicit transaction's place, with its portal, its locks and its now().
func (b *clientBackend) enterBlock(x *exchange) {
	if it := b.it; it.tx.status == idle && !it.tx.implicitBlock {
		it.command(x, "BEGIN")
		b.began, it.tx.implicitBlock, it.tx.provisional = true, true, !it.plainUntilSync()
	}
}

// outgrowsBlock reports a message that starts another statement, which a provisional block must not take in.
func (c *conn) outgrowsBlock(kind byte) bool {
	return c.tx.provisional && !c.pipeline.skipping && (kind == 'Q' || kind == 'F' || kind == 'P' || kind == 'B')
}

// leaveBlock ends a provisional block, which has only read.
func (it *interception) leaveBlock() {
	if it.drain(); it.pipeline.skipping {
		return
	}
	if err := it.endImplicitBlock(true); err != nil {
		it.fail(err)
	} else {
		it.sync(&exchange{})
	}
}
