package link

import (
	"context"
	"errors"
	"io"
	"time"

	"accelproxy/internal/replica"
	"accelproxy/internal/telemetry"
	"accelproxy/internal/wire"
)

type snapshot struct {
	call
	stall   *stall
	pinned  replica.Pinned
	handle  int64
	current *cursor
}

func (s *snapshot) Pinned() replica.Pinned { return s.pinned }
func (s *snapshot) Handle() int64          { return s.handle }
func (s *snapshot) Close()                 { s.cancel() }

func (s *snapshot) Query(q replica.Query) (replica.Cursor, error) {
	if s.current != nil && s.current.end == nil {
		return nil, replica.ErrUnfinished
	}
	s.send(&order{Query: &query{q.SQL, q.Columns, q.Priority}})
	s.current = &cursor{call: s.call, stall: s.stall, ask: q.Ask, sent: time.Now()}
	return s.current, nil
}

type cursor struct {
	call
	// stall is nil once rows have come: the client may have them, and can then only wait.
	stall  *stall
	ask    func(call int, arguments wire.Batch) (wire.Batch, error)
	sent   time.Time
	queued time.Duration
	// end is io.EOF, or the error that ended the query.
	end error
}

func (c *cursor) Finished() bool { return errors.Is(c.end, io.EOF) }

func (c *cursor) Queued() time.Duration { return c.queued }

func (c *cursor) Next(ctx context.Context) (wire.Batch, error) {
	if c.stall != nil {
		var stop func()
		ctx, stop = c.stall.bound(ctx)
		defer stop()
		c.stall = nil
	}
	for c.end == nil {
		var r reply
		c.end = c.during(ctx, func() (err error) {
			if r, err = c.receive(); err == nil && r.Call != nil {
				return c.answer(*r.Call, r.batch())
			}
			return err
		})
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
