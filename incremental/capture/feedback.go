package capture

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"accelproxy/incremental/source"
)

const (
	keepAliveEvery = 250 * time.Millisecond
	slotEvery      = 500 * time.Millisecond
	// A silent stream may only be decoding a large transaction, so a dead one is told by a look at the slot.
	slotTimeout = 20 * time.Second
	// A slot that cannot be acknowledged on the stream is advanced after this much WAL or time.
	advanceBytes, advanceAfter = 64 << 20, time.Minute
)

// feedback is a standby status update. While its flush position is zero, PostgreSQL does not count us as a
// synchronous standby, and a shutdown waits only until we have received everything.
func (s *stream) feedback(flushed uint64) pgproto3.FrontendMessage {
	data := make([]byte, feedbackSize)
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

// safePosition never passes what the log has been shown, which may yet prove to be another history.
func (s *stream) safePosition() uint64 {
	s.appending.Lock()
	defer s.appending.Unlock()
	return min(s.Log.Stored(), s.logged)
}

// watchSlot acknowledges what the log has stored, and enforces the limit on retained WAL.
func (s *stream) watchSlot(ctx context.Context) error {
	began := time.Now()
	return every(ctx, slotEvery, func() error {
		if err := s.heartbeat(ctx); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, slotTimeout)
		defer cancel()
		slot, err := s.DB.Slot(ctx)
		if source.HasCode(err, source.TooManyConnections) {
			return nil // The stream has its own, which it might not get back.
		} else if err != nil {
			return err
		}
		s.report(func(status *Status) { status.RetainedWAL = slot.Retained })
		safe := s.safePosition()
		switch {
		case slot.Origin != s.slot.Origin || slot.Started != s.slot.Started:
			return errors.New("the source's address now leads to another server")
		case slot.Holder != s.slot.Holder:
			return errors.New("the replication connection has been lost")
		case slot.Retained > s.MaxRetainedWAL:
			return errTooMuchWAL
		case slot.Temporary != s.temporary(slot):
			return errAgain
		case safe <= slot.Confirmed:
		case !slot.Synchronous:
			return s.send(s.feedback(safe), s.feedback(0))
		case safe-slot.Confirmed > min(advanceBytes, uint64(s.MaxRetainedWAL/4)) || time.Since(began) > advanceAfter:
			// Any flush position could release commits that wait for a real standby.
			s.acknowledge, s.started = safe, slot.Started
			return errAgain
		}
		return nil
	})
}
