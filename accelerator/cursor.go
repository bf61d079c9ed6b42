package accelerator

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"accelproxy/accelerator/duck"
	"accelproxy/accelerator/encode"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
	"accelproxy/priority"
)

const (
	batchBytes = 128 << 10
	// stallAfter is how long a query waits for its reader before it gives up its slot.
	stallAfter = 20 * time.Millisecond
)

// cursor joins the goroutine that runs a query to the one that reads it.
type cursor struct {
	query     replica.Query
	life      context.Context
	stop      context.CancelCauseFunc
	stopped   chan struct{}
	ticket    *priority.Ticket
	queued    atomic.Int64
	results   chan result
	questions chan question
	answers   chan wire.Batch
	// end is io.EOF, or the error that ended the query, once the reader has seen it.
	end error
}

type result struct {
	batch wire.Batch
	end   error
}

type question struct {
	call      int
	arguments wire.Batch
}

func newCursor(query replica.Query) *cursor {
	c := &cursor{
		query: query, stopped: make(chan struct{}),
		results: make(chan result, 1), questions: make(chan question, 1), answers: make(chan wire.Batch, 1),
	}
	c.life, c.stop = context.WithCancelCause(context.Background())
	return c
}

func (c *cursor) Finished() bool { return errors.Is(c.end, io.EOF) }

func (c *cursor) Queued() time.Duration { return time.Duration(c.queued.Load()) }

func (c *cursor) Next(ctx context.Context) (wire.Batch, error) {
	for c.end == nil {
		select {
		case r := <-c.results:
			if c.end = r.end; r.batch.Rows > 0 {
				return r.batch, nil
			}
		case q := <-c.questions:
			var answers wire.Batch
			if answers, c.end = c.query.Answer(q.call, q.arguments); c.end == nil {
				c.answers <- answers
			}
		case <-ctx.Done():
			c.end = context.Cause(ctx)
		case <-c.life.Done():
			c.end = context.Cause(c.life)
		}
	}
	c.stop(c.end)
	return wire.Batch{}, c.end
}

// produce runs the query. The last batch and the end travel together.
func (c *cursor) produce(conn *duck.Conn, fetch Fetch, queue *priority.Queue, memory *Memory) {
	defer close(c.stopped)
	var last result
	run := func() error {
		began := time.Now()
		return queue.Run(c.life, c.query.Priority, func(ticket *priority.Ticket) (err error) {
			c.ticket = ticket
			c.queued.Add(int64(time.Since(began)))
			// DuckDB heeds no interrupt while it plans, and nobody should wait for a query that has lost its reader.
			defer context.AfterFunc(c.life, ticket.Leave)()
			last.batch, err = c.run(conn, memory, last.batch)
			return err
		})
	}
	if c.query.Fragments == nil {
		last.end = run()
	} else {
		last.end = c.stage(conn, fetch, run)
	}
	if last.end != nil {
		last.batch = wire.Batch{}
	}
	last.end = cmp.Or(last.end, io.EOF)
	switch {
	case duck.IsData(last.end):
		last.end = dataError(last.end)
	case duck.IsOutOfMemory(last.end):
		last.end = errMemory
	}
	select {
	case c.results <- last:
	case <-c.life.Done():
	}
}

func dataError(err error) error {
	return &replica.Refusal{Cause: replica.DataError, Detail: err.Error()}
}

// start runs the query as far as its first rows.
func (c *cursor) start(conn *duck.Conn, memory *Memory) (*duck.Rows, error) {
	planned, err := memory.plan(c.life, c.query.SQL)
	if err != nil {
		return nil, err
	}
	defer planned()
	defer memory.watch(c.life, c.stop)()
	return conn.Select(c.life, c.query.SQL)
}

// run adds the rows to a batch, and returns those that it has not delivered.
func (c *cursor) run(conn *duck.Conn, memory *Memory, batch wire.Batch) (wire.Batch, error) {
	rows, err := c.start(conn, memory)
	if err != nil {
		return wire.Batch{}, err
	}
	defer rows.Close()
	encoder, err := encode.NewRows(rows.Types, c.query.Columns)
	if err != nil {
		return wire.Batch{}, err
	}
	for {
		chunk, err := rows.Next(c.life)
		if err != nil {
			return wire.Batch{}, err
		} else if chunk.Rows == 0 {
			return batch, nil
		}
		for row := range chunk.Rows {
			if len(batch.Data) >= batchBytes {
				if err := c.deliver(batch); err != nil {
					return wire.Batch{}, err
				}
				batch = wire.Batch{Data: make([]byte, 0, batchBytes+batchBytes/16)}
			}
			if err := encoder.Append(&batch, chunk.Columns, row); err != nil {
				return wire.Batch{}, dataError(err)
			}
		}
	}
}

func (c *cursor) deliver(batch wire.Batch) error {
	return c.await(func() {
		select {
		case c.results <- result{batch: batch}:
		case <-c.life.Done():
		}
	})
}

// ask runs on one of DuckDB's threads.
func (c *cursor) ask(call int, arguments wire.Batch) (answers wire.Batch, err error) {
	if c.life.Err() != nil {
		return answers, context.Cause(c.life)
	}
	c.questions <- question{call, arguments}
	err = c.await(func() {
		select {
		case answers = <-c.answers:
		case <-c.life.Done():
		}
	})
	return answers, err
}

// await holds no slot during a long wait for the reader.
func (c *cursor) await(wait func()) error {
	paused := make(chan struct{})
	stall := time.AfterFunc(stallAfter, func() {
		c.ticket.Pause()
		close(paused)
	})
	wait()
	if !stall.Stop() {
		<-paused
		return c.ticket.Resume(c.life)
	}
	return context.Cause(c.life)
}
