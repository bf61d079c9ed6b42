package frontend

import (
	"context"
	"errors"
	"hash/maphash"
	"io"
	"math"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"accelproxy/internal/wire"
)

// stream is an answer that is handed out in parts.
type stream struct {
	// rows is nil once they have ended or failed.
	rows Rows
	stop context.CancelFunc
	rest wire.Batch
	tag  string
	// fields are none for a command, which ignores a row limit.
	fields []pgproto3.FieldDescription
	// taken counts the rows handed out.
	taken  int
	failed bool
	// digest, if set, takes those rows.
	digest *maphash.Hash
}

// open runs a statement. Its context lasts as long as its rows.
func open(ctx context.Context, statement Statement, backend wire.Backend, call wire.Call) (*stream, error) {
	ctx, stop := context.WithCancel(ctx)
	result, err := statement.Run(ctx, backend, call)
	s := &stream{rows: result.rows, stop: stop, fields: call.Fields}
	if result.UsesSource() || err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// next returns at most limit rows, or io.EOF.
func (s *stream) next(ctx context.Context, backend wire.Backend, limit int) (batch wire.Batch, err error) {
	for len(s.rest.Data) == 0 {
		if s.rows == nil {
			return batch, io.EOF
		}
		if s.rest, err = s.rows.Next(ctx, backend); err != nil {
			if s.failed = !errors.Is(err, io.EOF); !s.failed {
				s.tag = s.rows.Tag()
			}
			s.close()
			return batch, err
		}
	}
	batch, s.rest = s.rest.Cut(limit)
	if s.taken += batch.Rows; s.digest != nil {
		_, _ = s.digest.Write(batch.Data)
	}
	return batch, nil
}

func (s *stream) close() {
	if rows := s.rows; rows != nil {
		s.rows, s.rest = nil, wire.Batch{}
		rows.Close()
	}
	s.stop()
}

// run calls Run and gives the backend back. With neither an answer nor an error, the source is to answer.
func (it *interception) run(statement Statement, backend *clientBackend, call wire.Call) (answer *stream, err error) {
	it.unlocked(func() { answer, err = open(it.ctx, statement, backend, call) })
	if err = it.interrupted(err); err == nil || backend.guarded {
		if ended := backend.end(); err == nil {
			err = it.interrupted(ended)
		}
	}
	if err != nil && answer != nil {
		it.unlocked(answer.close)
		return nil, err
	}
	return answer, err
}

// deliver sends first and the rows of one execution, and returns the message that is to end it.
func (it *interception) deliver(s *stream, limit int, first []byte) (last []byte, err error) {
	it.tx.worked = true
	if limit <= 0 || len(s.fields) == 0 {
		limit = math.MaxInt
	}
	backend, sent := &clientBackend{it: it}, 0
	for sent < limit {
		var batch wire.Batch
		it.unlocked(func() { batch, err = s.next(it.ctx, backend, limit-sent) })
		if errors.Is(err, io.EOF) && backend.err == nil {
			it.tell(first)
			return commandComplete(s.completion(sent)), nil
		}
		if err == nil || errors.Is(err, io.EOF) {
			err = backend.err
		}
		if err = it.interrupted(err); err != nil {
			s.failed = true
			it.unlocked(s.close)
			return nil, err
		}
		sent += batch.Rows
		it.tell(first)
		it.write(batch.Data)
		first = nil
	}
	// PostgreSQL too does not look beyond the last row asked for.
	return encode(nil, &pgproto3.PortalSuspended{}), nil
}

func (s *stream) completion(rows int) string {
	switch s.tag {
	case "":
		return "SELECT " + strconv.Itoa(rows)
	case fetchTag:
		return fetchTag + " " + strconv.Itoa(rows)
	}
	return s.tag
}

// write waits for a slow client. A small answer stays queued, to leave in one packet with what ends it.
func (it *interception) write(rows []byte) {
	it.tell(rows)
	if it.client.Backlog() >= sendSize {
		it.wait(func() bool { return it.client.Backlog() < highWater })
	}
}

// sendSize is the size of PostgreSQL's own send buffer.
const sendSize = 8 << 10

const fetchTag = "FETCH"
