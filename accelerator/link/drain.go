package link

import (
	"context"
	"errors"
	"os"
	"time"

	"accelproxy/internal/budget"
	"accelproxy/internal/replica"
)

const (
	drainPoll = 10 * time.Millisecond
	// mostSpooled is the most replies of one query that wait in a file.
	mostSpooled = 1 << 16
)

// errDrained sends a query to the source in every mode that allows it, since nothing has failed.
var errDrained = &replica.Refusal{Cause: replica.Behind, Detail: "the accelerator is being handed to a new process"}

var errNoRoom = errors.New("the rest of the result does not fit in --spool-space, where it must wait during an upgrade")

// Drain returns when the node can stop. Queries have grace to end; after that, those that have given no rows are
// refused. One that has given some cannot start again elsewhere, so the rest of its rows are read into a file in dir,
// until ctx ends.
func (c *Client) Drain(ctx context.Context, grace time.Duration, dir string) {
	for began := time.Now(); ctx.Err() == nil; time.Sleep(drainPoll) {
		late := time.Since(began) >= grace
		c.drained.Store(late)
		busy := false
		for key := range c.snapshots.Range {
			current := key.(*snapshot).current.Load()
			streaming := current != nil && current.started.Load() && !current.arrived.Load()
			if streaming {
				current.spooling.Do(func() { go current.spool(dir) })
			}
			busy = busy || streaming || !late
		}
		if !busy {
			break
		}
	}
	c.drained.Store(true)
}

// spooled is a reply whose rows lie in a file.
type spooled struct {
	reply
	err          error
	file         *os.File
	offset, size int64
}

// spool takes over receiving. If no file can be made, the query is left to end by itself.
func (c *cursor) spool(dir string) {
	file, err := os.CreateTemp(dir, "drain")
	if err != nil {
		return
	}
	_ = os.Remove(file.Name())
	var space budget.Disk
	defer func() {
		<-c.life.Done()
		_ = file.Close()
		space.Release()
	}()
	ahead := make(chan *spooled, mostSpooled)
	c.receiving.Lock()
	c.ahead = ahead
	c.receiving.Unlock()
	for offset := int64(0); !c.arrived.Load(); {
		next := &spooled{file: file, offset: offset}
		if next.reply, next.err = c.receiveNext(); next.err == nil {
			if next.size, next.err = int64(len(next.data)), errNoRoom; space.Grow(len(next.data)) {
				_, next.err = file.Write(next.data)
			}
			next.data, offset = nil, offset+next.size
		}
		if next.err != nil {
			c.arrived.Store(true)
		}
		select {
		case ahead <- next:
		case <-c.life.Done():
			return
		}
	}
}

func (c *cursor) receiveNext() (reply, error) {
	r, err := c.receive()
	c.arrived.Store(err != nil || r.Last)
	return r, err
}

// nextReply comes from the node, or from the file once there is one.
func (c *cursor) nextReply() (reply, error) {
	c.receiving.Lock()
	defer c.receiving.Unlock()
	if c.ahead == nil {
		return c.receiveNext()
	}
	select {
	case <-c.life.Done():
		return reply{}, lost(c.life.Err())
	case next := <-c.ahead:
		if next.err != nil {
			return reply{}, next.err
		}
		next.data = make([]byte, next.size)
		if _, err := next.file.ReadAt(next.data, next.offset); err != nil {
			return reply{}, lost(err)
		}
		return next.reply, nil
	}
}
