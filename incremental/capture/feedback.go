package capture

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	keepAliveEvery = 250 * time.Millisecond
	slotEvery      = 500 * time.Millisecond
	// A silent stream may only be decoding a large transaction, so a dead one is told by a look at the slot.
	slotTimeout = 20 * time.Second
	// A slot that cannot be acknowledged on the stream is advanced after this much WAL or time.
	advanceBytes, advanceAfter = 64 << 20, time.Minute
)

var errAdvance = errors.New("the slot is due to be advanced")

// feedback is a standby status update. While its flush position is zero, PostgreSQL does not count us as a
// synchronous standby, and a shutdown waits only until we have received everything.
func (s *stream) feedback(flushed uint64) pgproto3.FrontendMessage {
	data := make([]byte, 34)
	data[0] = 'r'
	be.PutUint64(data[1:], s.received.Load())
	be.PutUint64(data[9:], flushed)
	be.PutUint64(data[25:], uint64(time.Since(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).Microseconds()))
	return &pgproto3.CopyData{Data: data}
}

func every(ctx context.Context, period time.Duration, step func() error) error {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
			if err := step(); err != nil {
				return err
			}
		}
	}
}

// keepAlive waits for nothing else, so that no slow step can run into wal_sender_timeout.
func (s *stream) keepAlive(ctx context.Context) error {
	return every(ctx, keepAliveEvery, func() error { return s.send(s.feedback(0)) })
}

func (s *stream) safePosition() uint64 { return min(s.Log.Stored(), s.received.Load()) }

// tendSlot acknowledges what the log has stored, and enforces the limit on retained WAL.
func (s *stream) tendSlot(ctx context.Context) error {
	started := time.Now()
	return every(ctx, slotEvery, func() error {
		ctx, cancel := context.WithTimeout(ctx, slotTimeout)
		defer cancel()
		if err := s.heartbeat(ctx); err != nil {
			return err
		}
		slot, err := s.DB.Slot(ctx)
		if err != nil {
			return err
		}
		s.report(func(status *Status) { status.RetainedWAL = slot.Retained })
		safe := s.safePosition()
		switch {
		case slot.Origin != s.origin:
			return errors.New("the source's address now leads to another server")
		case !slot.Active:
			return errors.New("the replication connection has been lost")
		case slot.Retained > s.MaxRetainedWAL:
			return fmt.Errorf("the slot holds %d bytes of WAL, past the limit of %d", slot.Retained, s.MaxRetainedWAL)
		case safe <= slot.Confirmed:
		case !slot.Synchronous:
			return s.send(s.feedback(safe), s.feedback(0))
		case safe-slot.Confirmed > min(advanceBytes, uint64(s.MaxRetainedWAL/4)) || time.Since(started) > advanceAfter:
			// Any flush position could release commits that wait for a real standby.
			return errAdvance
		}
		return nil
	})
}
