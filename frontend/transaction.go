package frontend

import "github.com/jackc/pgx/v5/pgproto3"

// The statuses of ReadyForQuery.
const (
	idle    = 'I'
	inBlock = 'T'
	aborted = 'E'
)

// transaction is what the replies so far show of the backend's transaction.
type transaction struct {
	status byte
	// unsure is set after a COMMIT or ROLLBACK that no ReadyForQuery has followed: the tag is the same
	// with AND CHAIN, and for a savepoint.
	unsure bool
	// worked and binds tell what has run and how many portals were bound since the last Sync or transaction.
	worked bool
	binds  int
	// set says that a setting may have changed, which the backend has yet to report.
	set bool
	// implicitBlock is set while a block of the proxy's own stands for the client's implicit transaction.
	implicitBlock bool
	// provisional marks one that was opened before the client's next statements had arrived.
	provisional bool
}

// beginImplicitBlock turns the implicit transaction, with what it has done, into a block that can have savepoints.
func (it *interception) beginImplicitBlock() error {
	err := it.commands("BEGIN")
	it.tx.implicitBlock = err == nil
	return err
}

// endImplicitBlock ends an implicit block as the implicit transaction would have ended. The backend awaits a Sync.
func (it *interception) endImplicitBlock(commit bool) error {
	it.tx.implicitBlock, it.tx.provisional = false, false
	x := &exchange{}
	if !commit {
		it.sync(x)
		it.command(x, "ROLLBACK")
		return it.await(x)
	}
	it.command(x, "COMMIT")
	err := it.await(x)
	// A cancel can strike before the COMMIT runs, and leave the block open.
	if err != nil && it.commands() == nil && it.tx.status != idle {
		_ = it.endImplicitBlock(false)
	}
	return err
}

// syncImplicitBlock stands in for the client's Sync.
func (it *interception) syncImplicitBlock() {
	if it.drain(); !it.pipeline.skipping {
		it.commitAndReady(nil)
		return
	}
	if err := it.endImplicitBlock(false); err != nil {
		it.tell(errorResponse(err))
	}
	it.forward(syncMessage, pending{kind: 'S'})
}

// commitAndReady ends an implicit block and the client's exchange in one round trip. It sends last, or the commit's error.
func (it *interception) commitAndReady(last []byte) {
	it.tx.implicitBlock, it.tx.provisional = false, false
	if err := it.commands("COMMIT"); err != nil {
		last = errorResponse(err)
	}
	// A cancel can strike before the COMMIT runs, and leave the block open.
	if it.tx.status != idle {
		_ = it.commands("ROLLBACK")
	}
	it.tell(last)
	it.tell(it.parameters.reports)
	it.tell(encode(nil, &pgproto3.ReadyForQuery{TxStatus: it.tx.status}))
	it.parameters.reports = nil
}
