package link

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"accelproxy/internal/replica"
	"accelproxy/internal/telemetry"
	"accelproxy/internal/wire"
)

type snapshot struct {
	call
	connection *connection
	pinned     replica.Pinned
	handle     int64
	current    atomic.Pointer[cursor]
}

func (s *snapshot) Pinned() replica.Pinned { return s.pinned }
func (s *snapshot) Handle() int64          { return s.handle }

func (s *snapshot) Close() {
	s.cancel()
	s.connection.snapshots.Delete(s)
}

func (s *snapshot) Query(q replica.Query) (replica.Cursor, error) {
	if current := s.current.Load(); current != nil && current.end == nil {
		return nil, replica.ErrUnfinished
	}
	s.send(&order{Query: &query{q.SQL, q.Columns, q.Priority, q.Fragments}})
	next := &cursor{call: s.call, connection: s.connection, ask: q.Ask, sent: time.Now()}
	s.current.Store(next)
	return next, nil
}

type cursor struct {
	call
	connection *connection
	ask        func(call int, arguments wire.Batch) (wire.Batch, error)
	sent       time.Time
	queued     time.Duration
	// end is io.EOF, or the error that ended the query.
	end error

	// started is set once rows have been given, and arrived once the node has sent its last reply.
	started, arrived atomic.Bool
	spooling         sync.Once
	receiving        sync.Mutex
	// ahead has the replies that Drain has received.
	ahead chan *spooled
}

func (c *cursor) Finished() bool { return errors.Is(c.end, io.EOF) }

func (c *cursor) Queued() time.Duration { return c.queued }

func (c *cursor) Next(ctx context.Context) (wire.Batch, error) {
	if !c.started.Load() { // Once rows have come the client may have them, and can then only wait.
		var stop func()
		ctx, stop = c.connection.stall.bound(ctx)
		defer stop()
	}
	for c.end == nil {
		var r reply
		c.end = c.during(ctx, func() (err error) {
			if r, err = c.nextReply(); err == nil && r.Call != nil {
				return c.answer(*r.Call, r.batch())
			}
			return err
		})
		// Drain sets its flag and then reads ours, so one of the two sees the other's.
		if first := (c.end != nil || r.Rows > 0) && !c.started.Swap(true); first && ctx.Err() == nil && c.connection.drained.Load() {
			c.cancel()
			c.end = errDrained
		}
		if c.end != nil || r.Call != nil {
			continue
		}
		if c.queued != r.Queued {
			c.queued = r.Queued
			telemetry.Past(ctx, telemetry.Queue, c.sent, c.queued)
		}
		if r.Last {
			c.end = io.EOF
		}
		if r.Rows > 0 {
			return r.batch(), nil
		}
	}
	return wire.Batch{}, c.end
}

func (c *cursor) answer(call int, arguments wire.Batch) error {
	answers, err := replica.Query{Ask: c.ask}.Answer(call, arguments)
	if err != nil {
		c.cancel()
		return err
	}
	c.send(&order{Answer: &answers})
	return nil
}
