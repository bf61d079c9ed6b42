package frontend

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
	// borrowed is set while a block of the proxy's own stands for the client's implicit transaction.
	borrowed bool
	// provisional marks one that was opened before the client's next statements had arrived.
	provisional bool
}

func (c *conn) transactionStatus(body []byte) {
	if len(body) != 1 {
		return
	}
	c.tx = transaction{status: body[0], borrowed: c.tx.borrowed, provisional: c.tx.provisional}
	c.names.preparing = nil
	if c.tx.status == idle {
		c.names.doubted = false
		c.names.dropPortals()
	}
}

// completed follows the command tags of the client's statements.
func (c *conn) completed(tag []byte) {
	c.completions++
	switch string(tag) {
	case "BEGIN", "START TRANSACTION":
		c.tx.status, c.tx.unsure = inBlock, false
		return
	case "COMMIT", "PREPARE TRANSACTION":
		c.names.dropPortals()
		fallthrough
	case "ROLLBACK":
		c.tx = transaction{status: c.tx.status, unsure: c.tx.status != idle}
		c.names.doubted = len(c.names.portals.live) > 0
		return
	case "DISCARD ALL":
		c.names.origins = nil
		fallthrough
	case "DEALLOCATE ALL":
		c.names.deallocateAll()
	case "SET", "RESET":
		c.tx.set = true
	case "DEALLOCATE":
		c.names.kept = nil
	case "CLOSE CURSOR ALL":
		c.names.origins = nil
		c.names.dropPortals()
	}
	c.tx.worked = true
}

// borrowBlock turns the implicit transaction, with what it has done, into a block that can have savepoints.
func (h *hold) borrowBlock() error {
	err := h.commands("BEGIN")
	h.tx.borrowed = err == nil
	return err
}

// endBlock ends a borrowed block as the implicit transaction would have ended. The backend awaits a Sync.
func (h *hold) endBlock(commit bool) error {
	h.tx.borrowed, h.tx.provisional = false, false
	x := &exchange{}
	if !commit {
		h.sync(x)
		h.command(x, "ROLLBACK")
		return h.await(x)
	}
	h.command(x, "COMMIT")
	err := h.await(x)
	// A cancel can strike before the COMMIT runs, and leave the block open.
	if err != nil && h.commands() == nil && h.tx.status != idle {
		_ = h.endBlock(false)
	}
	return err
}

// returnBlock stands in for the client's Sync.
func (h *hold) returnBlock() {
	h.drain()
	if err := h.endBlock(!h.pipeline.skipping); err != nil {
		h.tell(errorResponse(err))
	}
	h.forward(syncMessage, pending{kind: 'S'})
}
