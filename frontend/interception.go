package frontend

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
)

// interception is a goroutine's work on a connection, in place of relaying a message. The client's later messages wait,
// while the backend's are still relayed. Its methods run under the connection's lock, which they give up to wait.
type interception struct {
	*conn
	// ctx outlives the interception, for the sake of answers that stay open.
	ctx    context.Context
	cancel context.CancelFunc
	// cancelled is set as soon as a cancel request arrives, a little before ctx ends.
	cancelled bool
}

func (c *conn) intercept(work func(*interception)) {
	it := &interception{conn: c}
	it.ctx, it.cancel = context.WithCancel(context.Background())
	c.intercepting = it
	go func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		defer it.release()
		defer c.contain()
		work(it)
		if len(c.names.orphans) > 0 {
			c.pump()
			c.closeOrphans()
		}
	}()
}

// release lets the client's messages flow again, unless another interception has taken over.
func (it *interception) release() {
	if it.intercepting == it {
		it.intercepting = nil
	}
	it.changed.Broadcast()
	it.ready()
}

// unlocked is for calls that may block.
func (c *conn) unlocked(call func()) {
	c.mu.Unlock()
	defer c.mu.Lock()
	call()
}

func (c *conn) closeOrphans() {
	for len(c.names.orphans) > 0 {
		answer := c.names.orphans[0]
		c.names.orphans = c.names.orphans[1:]
		c.unlocked(answer.close)
	}
}

func (it *interception) gone() bool { return it.closed || it.backend.Ended }

func (it *interception) wait(done func() bool) {
	for it.pump(); !done() && !it.gone(); {
		it.changed.Wait()
	}
}

// drain returns once the backend has answered everything sent so far.
func (it *interception) drain() {
	if it.pipeline.len() == 0 {
		return
	}
	if it.pipeline.open {
		it.backend.Out.Append(flushMessage)
	}
	it.wait(func() bool { return it.pipeline.len() == 0 })
}

// tell queues messages for the client.
func (it *interception) tell(messages []byte) {
	if !it.gone() {
		it.client.Out.Append(messages)
	}
}

// interrupted returns err, or what the client is to hear instead if it has cancelled.
func (it *interception) interrupted(err error) error {
	if !it.cancelled && it.ctx.Err() == nil {
		return err
	}
	it.unlocked(func() { <-it.ctx.Done() })
	if _, ok := errors.AsType[*pgconn.PgError](err); ok {
		return err
	}
	return errCancelled
}

// fail reports an error, and leaves the backend as if it had raised it: aborted, and skipping until a Sync.
func (it *interception) fail(err error) {
	if !it.pipeline.skipping {
		it.abort()
	}
	it.tell(errorResponse(err))
}
