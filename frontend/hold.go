package frontend

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
)

// hold is a goroutine's turn with a connection. The client's later messages wait, while the backend's
// are still relayed. Its methods run under the connection's lock, which they give up to wait.
type hold struct {
	*conn
	// ctx outlives the hold, for the sake of answers that stay open.
	ctx    context.Context
	cancel context.CancelFunc
	// cancelled is set as soon as a cancel request arrives, a little before ctx ends.
	cancelled bool
}

func (c *conn) hold(work func(*hold)) {
	h := &hold{conn: c}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	c.held = h
	go func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		defer h.release()
		defer c.contain()
		work(h)
		if len(c.names.spent) > 0 {
			c.pump()
			c.closeSpent()
		}
	}()
}

// release lets the client's messages flow again, unless another hold has taken over.
func (h *hold) release() {
	if h.held == h {
		h.held = nil
	}
	h.changed.Broadcast()
	h.ready()
}

// unlocked is for calls that may block.
func (c *conn) unlocked(call func()) {
	c.mu.Unlock()
	defer c.mu.Lock()
	call()
}

func (c *conn) closeSpent() {
	for len(c.names.spent) > 0 {
		answer := c.names.spent[0]
		c.names.spent = c.names.spent[1:]
		c.unlocked(answer.close)
	}
}

func (h *hold) gone() bool { return h.closed || h.backend.Ended }

func (h *hold) wait(done func() bool) {
	for h.pump(); !done() && !h.gone(); {
		h.changed.Wait()
	}
}

// drain returns once the backend has answered everything sent so far.
func (h *hold) drain() {
	if h.pipeline.len() == 0 {
		return
	}
	if h.pipeline.open {
		h.backend.Out.Append(flushMessage)
	}
	h.wait(func() bool { return h.pipeline.len() == 0 })
}

// tell queues messages for the client.
func (h *hold) tell(messages []byte) {
	if !h.gone() {
		h.client.Out.Append(messages)
	}
}

// interrupted returns err, or what the client is to hear instead if it has cancelled.
func (h *hold) interrupted(err error) error {
	if !h.cancelled && h.ctx.Err() == nil {
		return err
	}
	h.unlocked(func() { <-h.ctx.Done() })
	if _, ok := errors.AsType[*pgconn.PgError](err); ok {
		return err
	}
	return errCancelled
}

// fail reports an error, and leaves the backend as if it had raised it: aborted, and skipping until a Sync.
func (h *hold) fail(err error) {
	if !h.pipeline.skipping {
		h.abort()
	}
	h.tell(errorResponse(err))
}
