package capture

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sync/errgroup"

	"accelproxy/incremental/changelog"
	"accelproxy/incremental/source"
)

var be = binary.BigEndian

const (
	// recordBytes ends a record even though more has arrived.
	recordBytes = 512 << 10
	// backlogAge is how old commits must be for throughput to matter more than latency.
	backlogAge = 250 * time.Millisecond
	// After a read of less than smallRead, a backlog is left to gather.
	smallRead = 16 << 10
	// The sizes of what precedes a pgoutput message, of a keepalive, and of a standby status update.
	dataHeader, keepaliveSize, feedbackSize = 25, 18, 34
)

// stream is one replication connection.
type stream struct {
	*Capture
	conn  net.Conn
	input *bufio.Reader
	// slot is as it was when the stream began.
	slot source.Slot
	// received is the position before which every commit has arrived.
	received atomic.Uint64
	backlog  bool
	builder  builder

	sending sync.Mutex
	// appending guards the log, and logged, which is the end of the last record in it.
	appending sync.Mutex
	logged    uint64
}

func (c *Capture) start(ctx context.Context, slot source.Slot) (s *stream, err error) {
	sender, err := c.DB.Replicate(ctx)
	if err != nil {
		return nil, err
	}
	s = &stream{Capture: c}
	if err = c.acquire(ctx, sender, slot); err == nil {
		s.conn, err = sender.Hijack(ctx, func(lastRead int) error { return s.drained(ctx, lastRead) })
	}
	if err != nil {
		sender.Close()
		return nil, err
	}
	conn := s.conn
	s.input = bufio.NewReaderSize(conn, 2*recordBytes)
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	// With messages, our own empty commits show in the stream, and tell this history of the source from any other.
	err = s.send(&pgproto3.Query{String: fmt.Sprintf(
		"START_REPLICATION SLOT %s LOGICAL 0/0 (proto_version '1', publication_names '%s', messages 'true')", slot.Name, c.DB.Name)})
	for kind := byte(0); err == nil && kind != 'W'; {
		kind, _, err = s.next()
	}
	if err == nil {
		// Nobody else can move the slot from now on.
		slot, err = c.DB.Slot(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.conn.Close())
	}
	s.slot, s.logged = slot, slot.Confirmed
	s.received.Store(slot.Confirmed)
	s.builder = newBuilder(slot.Origin, slot.Confirmed)
	return s, nil
}

// drained runs when all that has arrived is decoded, and ends the record. It lets a backlog gather before the next
// read, since waking for each small message would slow the WAL sender too.
func (s *stream) drained(ctx context.Context, lastRead int) error {
	if s.builder.To > s.builder.From {
		if err := s.append(ctx); err != nil {
			return err
		}
	}
	if s.backlog && lastRead < smallRead {
		time.Sleep(time.Millisecond)
	}
	return nil
}

func (s *stream) send(messages ...pgproto3.FrontendMessage) (err error) {
	var packet []byte
	for _, m := range messages {
		if packet, err = m.Encode(packet); err != nil {
			return err
		}
	}
	s.sending.Lock()
	defer s.sending.Unlock()
	_, err = s.conn.Write(packet)
	return err
}

// next returns a message that is valid until the next call.
func (s *stream) next() (kind byte, body []byte, err error) {
	header, err := s.input.Peek(5)
	if err != nil {
		return 0, nil, fmt.Errorf("the replication connection ended: %w", err)
	}
	kind, size := header[0], 1+max(4, int(be.Uint32(header[1:])))
	if size > s.input.Size() {
		kept := size
		if kind == 'd' && size > s.MaxChange {
			kept = 5 + dataHeader + changelog.ChangeHeader
		}
		body = make([]byte, kept)
		if _, err = io.ReadFull(s.input, body); err == nil {
			_, err = s.input.Discard(size - kept)
		}
	} else if body, err = s.input.Peek(size); err == nil {
		_, err = s.input.Discard(size)
	}
	if err != nil {
		return 0, nil, fmt.Errorf("the replication connection ended: %w", err)
	}
	if kind == 'E' {
		var failure pgproto3.ErrorResponse
		return 0, nil, errors.Join(failure.Decode(body[5:]), pgconn.ErrorResponseToPgError(&failure))
	}
	return kind, body[5:], nil
}

// run leaves the connection open, and so a temporary slot in place.
func (s *stream) run(ctx context.Context) error {
	if err := s.heartbeat(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, func() { _ = s.conn.SetDeadline(time.Now()) })()
	group.Go(func() error { return s.receive(ctx) })
	group.Go(func() error { return s.keepAlive(ctx) })
	group.Go(func() error { return s.watchSlot(ctx) })
	group.Go(func() error { return s.unpublishClaimed(ctx) })
	return group.Wait()
}

func (s *stream) receive(ctx context.Context) error {
	for {
		kind, body, err := s.next()
		switch {
		case err != nil:
		case kind == 'c' || kind == 'C':
			err = errors.New("the source ended the stream")
		case kind == 'd':
			err = s.take(ctx, body)
		}
		if err == nil && len(s.builder.Frames) >= recordBytes {
			err = s.append(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (s *stream) take(ctx context.Context, data []byte) error {
	switch {
	case len(data) > dataHeader && data[0] == 'w':
		message := data[dataHeader:]
		if message[0] == changelog.KindRelation {
			return s.relation(ctx, message)
		}
		if message[0] == changelog.KindBegin && len(message) > 17 {
			sent, committed := int64(be.Uint64(data[17:])), int64(be.Uint64(message[9:]))
			s.backlog = sent-committed > backlogAge.Microseconds()
		}
		return s.builder.add(message)
	case len(data) == keepaliveSize && data[0] == 'k':
		s.backlog = false
		s.builder.idle(be.Uint64(data[1:]))
		s.received.Store(s.builder.To)
		if data[17] != 0 {
			return s.send(s.feedback(0))
		}
	}
	return nil
}

func (s *stream) append(ctx context.Context) error {
	s.appending.Lock()
	defer s.appending.Unlock()
	s.received.Store(s.builder.To)
	if err := s.Log.Append(ctx, s.builder.Record); err != nil {
		return err
	}
	s.logged = s.builder.To
	s.builder.reset()
	return nil
}

// heartbeat tells a new reader of the log where it stands, and every reader which server and slot it follows.
func (s *stream) heartbeat(ctx context.Context) error {
	s.appending.Lock()
	defer s.appending.Unlock()
	beat := changelog.Heartbeat{Started: s.slot.Started, Created: s.created, Synced: s.slot.Synced}
	err := s.Log.Append(ctx, changelog.Record{Origin: s.slot.Origin, From: s.logged, To: s.logged, Frames: beat.Frames()})
	s.created = s.created && err != nil
	return err
}
