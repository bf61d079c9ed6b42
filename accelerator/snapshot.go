package accelerator

import (
	"context"
	"errors"
	"fmt"

	"accelproxy/accelerator/duck"
	"accelproxy/accelerator/functions"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
	"accelproxy/priority"
)

var errClosed = errors.New("the snapshot is closed")

type snapshot struct {
	engine  *Engine
	conn    *duck.Conn
	begun   bool
	pinned  replica.Pinned
	release func()
	// fetch is set for a snapshot of the cluster.
	fetch   Fetch
	asker   *functions.Asker
	current *cursor
}

func (s *snapshot) Pinned() replica.Pinned { return s.pinned }
func (s *snapshot) Handle() int64          { return s.asker.Handle }

// begin starts the transaction, or starts it afresh.
func (s *snapshot) begin() error {
	sql := "BEGIN TRANSACTION READ ONLY"
	if s.begun {
		sql = "ROLLBACK; " + sql
	}
	s.begun = true
	_, err := s.conn.Exec(context.Background(), sql)
	return err
}

func (s *snapshot) end() {
	var err error
	if s.begun {
		_, err = s.conn.Exec(context.Background(), "ROLLBACK")
	}
	s.engine.disconnect(s.conn, err == nil)
}

func (s *snapshot) Query(query replica.Query) (replica.Cursor, error) {
	switch {
	case s.conn == nil:
		return nil, errClosed
	case s.current != nil && s.current.end == nil:
		return nil, replica.ErrUnfinished
	case query.Fragments != nil && s.fetch == nil:
		return nil, errors.New("the query has fragments, and the snapshot is not the cluster's")
	case query.Priority < priority.Low || query.Priority > priority.Critical:
		return nil, fmt.Errorf("there is no priority %d", query.Priority)
	}
	s.stopQuery()
	s.asker.Forget()
	s.current = newCursor(query)
	go s.current.produce(s.conn, s.fetch, s.engine.queue, s.engine.memory)
	return s.current, nil
}

func (s *snapshot) ask(call int, arguments wire.Batch) (wire.Batch, error) {
	return s.current.ask(call, arguments)
}

func (s *snapshot) stopQuery() {
	if s.current != nil {
		s.current.stop(errClosed)
		<-s.current.stopped
	}
}

func (s *snapshot) Close() {
	if s.conn == nil {
		return
	}
	s.stopQuery()
	s.asker.Close()
	s.release()
	s.conn = nil
}
