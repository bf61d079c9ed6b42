package frontend

import "accelproxy/internal/wire"

// sendSecrets queues the FunctionCalls of a request. One would commit an implicit transaction, with its portal,
// its locks and its now(), so a block of our own takes that transaction's place.
func (b *clientBackend) sendSecrets(x *exchange, request wire.Request) {
	it := b.it
	if len(request.Secrets) > 0 && it.tx.status == idle && !it.tx.implicitBlock {
		it.command(x, "BEGIN")
		b.began, it.tx.implicitBlock, it.tx.provisional = true, true, !it.plainUntilSync()
	}
	for _, call := range request.SecretCalls(true) {
		it.send(x, call)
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
