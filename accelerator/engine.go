package accelerator

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"accelproxy/accelerator/duck"
	"accelproxy/accelerator/functions"
	"accelproxy/internal/replica"
	"accelproxy/priority"
)

const (
	maxSnapshots    = 4096
	idleConnections = 32
)

// Engine is a link.Node in this process.
type Engine struct {
	db        *duck.DB
	keeper    replica.Keeper
	queue     *priority.Queue
	memory    *Memory
	memo      *functions.Memo
	idle      chan *duck.Conn
	snapshots atomic.Int32
	closed    atomic.Bool
}

// NewEngine runs queries on the copy that keeper keeps in db.
func NewEngine(ctx context.Context, db *duck.DB, keeper replica.Keeper, queue *priority.Queue, memory *Memory) (*Engine, error) {
	err := db.SetUp(func(conn *duck.Conn) error {
		// Without this, BEGIN leaves it to the first read to fix what a transaction sees.
		_, err := conn.Exec(ctx, "SET GLOBAL immediate_transaction_mode = true")
		return errors.Join(err, functions.Register(conn))
	})
	if err != nil {
		return nil, err
	}
	return &Engine{
		db: db, keeper: keeper, queue: queue, memory: memory, memo: memory.memo,
		idle: make(chan *duck.Conn, idleConnections),
	}, nil
}

// Close closes the pooled connections. Each snapshot that is still open closes its own.
func (e *Engine) Close() {
	e.closed.Store(true)
	e.closeIdle()
}

func (e *Engine) closeIdle() {
	for {
		select {
		case conn := <-e.idle:
			conn.Close()
		default:
			return
		}
	}
}

// Pin implements replica.Accelerator.
func (e *Engine) Pin(ctx context.Context, request replica.PinRequest) (replica.Snapshot, error) {
	s, err := e.open(ctx, request)
	if err != nil {
		return nil, err
	}
	s.asker = functions.NewAsker(s.ask, e.memo)
	return s, nil
}

// Status implements replica.Controller.
func (e *Engine) Status(ctx context.Context) (replica.Status, error) {
	status, err := e.keeper.Status(ctx)
	status.Queued, status.Running = e.queue.Counts()
	return status, err
}

// Control implements replica.Controller.
func (e *Engine) Control(ctx context.Context, command replica.Command) ([]string, error) {
	return e.keeper.Control(ctx, command)
}

// Ping implements link.Node.
func (e *Engine) Ping(context.Context) (load int, err error) { return loadOf(e.queue), nil }

func loadOf(queue *priority.Queue) (load int) {
	queued, running := queue.Counts()
	for level := range queued {
		load += queued[level] + running[level]
	}
	return load
}

func (e *Engine) connect() (conn *duck.Conn, err error) {
	if e.snapshots.Add(1) > maxSnapshots {
		err = fmt.Errorf("the accelerator already has %d open queries", maxSnapshots)
	} else {
		select {
		case conn = <-e.idle:
		default:
			conn, err = e.db.Connect()
		}
	}
	if err != nil {
		e.snapshots.Add(-1)
	}
	return conn, err
}

func (e *Engine) disconnect(conn *duck.Conn, reusable bool) {
	defer e.snapshots.Add(-1)
	if reusable {
		select {
		case e.idle <- conn:
			if e.closed.Load() {
				e.closeIdle()
			}
			return
		default:
		}
	}
	conn.Close()
}
