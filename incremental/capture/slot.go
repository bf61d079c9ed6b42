package capture

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"accelproxy/incremental/source"
)

const (
	// releaseWait is how long a WAL sender may take to let go of the slot, once its connection is closed.
	releaseWait = time.Second
	sweepEvery  = 2 * time.Second
)

var errTooMuchWAL = errors.New("the slot holds more WAL than --max-retained-wal allows")

// carryover is what one session leaves to the next.
type carryover struct {
	// unusable is set when the slot can never pass some point of the WAL.
	unusable bool
	// created is set from the slot's creation until the log has been told.
	created bool
	// acknowledge is a position that the stream could not acknowledge, on the server that started at started.
	acknowledge uint64
	started     int64
	// release ends the spare, if there is one.
	release func()
}

func (l *carryover) dropSpare() {
	if l.release != nil {
		l.release()
		l.release = nil
	}
}

// temporary reports that the slot must end with our connection, since nothing else would bound its WAL.
func (c *Capture) temporary(slot source.Slot) bool { return slot.Unbounded && !c.UnboundedSlot }

// free reads the slot, unless another process uses it.
func (c *Capture) free(ctx context.Context) (source.Slot, error) {
	return backoff.Retry(ctx, func() (source.Slot, error) {
		slot, err := c.DB.Slot(ctx)
		if err != nil {
			return slot, backoff.Permanent(err)
		}
		c.report(func(s *Status) { s.RetainedWAL = slot.Retained })
		if slot.Active {
			return slot, fmt.Errorf("the replication slot %s is taken: %w", slot.Name, ErrSlotInUse)
		}
		return slot, nil
	}, backoff.WithBackOff(backoff.NewConstantBackOff(releaseWait/40)), backoff.WithMaxElapsedTime(releaseWait))
}

// prepare leaves a slot that can be streamed, or none, and all else that a stream needs.
func (c *Capture) prepare(ctx context.Context) (slot source.Slot, err error) {
	if err = c.DB.Check(ctx); err != nil {
		return slot, err
	}
	if slot, err = c.free(ctx); err != nil {
		return slot, err
	}
	published, err := c.DB.HasPublication(ctx)
	if err != nil {
		return slot, err
	}
	unusable := c.unusable || slot.Lost || !published || slot.Retained > c.MaxRetainedWAL
	switch {
	case unusable:
		c.dropSpare()
		if slot.Spare = false; slot.Exists {
			c.Logger.Warn("giving up the replication slot; every table will be reloaded",
				"slot", slot.Name, "retained_bytes", slot.Retained, "lost", slot.Lost, "publication_exists", published)
		}
	case slot.Exists && c.temporary(slot):
		slot.Spare = c.reserve(ctx, slot)
	}
	if slot.Exists && (unusable || c.temporary(slot)) {
		if err = c.DB.DropSlot(ctx); err != nil {
			return slot, err
		}
		slot.Exists, slot.Failover = false, false
	}
	c.unusable = false
	if err = c.DB.EnsureGuard(ctx, c.Unguarded); err != nil && !errors.Is(err, source.ErrGuardOutdated) {
		return slot, err
	}
	if err = c.Log.Ready(ctx, Identity(slot)); err != nil || slot.Exists {
		return slot, err
	}
	// The publication must be older than the slot.
	return slot, c.DB.Publish(ctx, nil, true, time.Second)
}

// acquire readies the slot on the connection that will stream it, which a temporary one cannot outlive.
func (c *Capture) acquire(ctx context.Context, sender *source.Sender, slot source.Slot) (err error) {
	temporary := c.temporary(slot)
	if temporary {
		c.explainTemporary.Do(func() {
			c.Logger.Warn("max_slot_wal_keep_size is -1, so the replication slot is temporary, and each restart will reload " +
				"every table. `accelproxy doctor` prints the setting that avoids this")
		})
		err = sender.EndWhenSilent(ctx)
	}
	switch {
	case err != nil || slot.Exists:
	case slot.Spare:
		err = sender.Restore(ctx, slot, temporary)
	default:
		c.created, c.acknowledge = true, 0
		err = c.create(ctx, sender, slot)
	}
	if err == nil && c.acknowledge > 0 && c.started == slot.Started {
		err = sender.Advance(ctx, slot, c.acknowledge)
	}
	c.acknowledge = 0
	if err == nil && !temporary && slot.CanFailOver && !slot.Failover {
		err = sender.EnableFailover(ctx, slot)
	}
	return err
}

// create watches the WAL meanwhile: a slot keeps it from the start, and may then wait long for a transaction.
func (c *Capture) create(ctx context.Context, sender *source.Sender, slot source.Slot) error {
	c.report(func(s *Status) {
		s.Streaming, s.Problem = false, errors.New("creating the replication slot, which waits for open transactions that have written")
	})
	ctx, cancel := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel(nil)
	watcher.Go(func() {
		cancel(every(ctx, slotEvery, func() error {
			// A cancelled statement would cost its connection.
			look, done := context.WithTimeout(context.WithoutCancel(ctx), slotTimeout)
			defer done()
			if now, err := c.DB.Slot(look); err == nil && now.Retained > c.MaxRetainedWAL {
				return errAgain
			}
			return nil
		}))
	})
	// If we freeze meanwhile, only the source can end the wait. Each try gets longer, so that one succeeds.
	var patience time.Duration
	if c.temporary(slot) {
		patience = c.creations.NextBackOff()
	}
	err := sender.Create(ctx, slot, c.temporary(slot), patience)
	switch {
	case err == nil:
		c.creations.Reset()
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case source.HasCode(err, source.LockNotAvailable):
		return errAgain
	}
	return err
}

// reserve keeps the slot's place for the next session, and reports whether it could.
func (c *Capture) reserve(ctx context.Context, slot source.Slot) bool {
	c.dropSpare()
	c.release, _ = Reserve(ctx, c.DB.Server, slot, c.MaxRetainedWAL) // Without one, the tables are reloaded.
	return c.release != nil
}

// Reserve keeps a temporary copy of a slot, from which the next session makes its own and so loses no change.
// It lapses when ctx ends, when another session has the slot, or past a limit of retained WAL.
func Reserve(ctx context.Context, server *source.Server, slot source.Slot, limit int64) (release func(), err error) {
	setup, done := context.WithTimeout(ctx, slotTimeout)
	defer done()
	sender, err := server.Replicate(setup)
	if err != nil {
		return nil, err
	}
	if err = sender.EndWhenSilent(setup); err == nil {
		err = sender.Reserve(setup, slot)
	}
	if err != nil {
		sender.Close()
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		defer sender.Close()
		_ = every(ctx, slotEvery, func() error {
			retained, holder, err := sender.Spare(ctx, slot)
			if err == nil && (retained > limit || holder != 0 && holder != slot.Holder) {
				cancel()
			}
			return err
		})
	})
	return func() { cancel(); watcher.Wait() }, nil
}

// sweep watches one of several hosts, which keeps our slot when it is demoted.
func (c *Capture) sweep(ctx context.Context, host source.Host) {
	defer host.Close()
	_ = every(ctx, sweepEvery, func() error {
		ctx, cancel := context.WithTimeout(ctx, slotTimeout)
		defer cancel()
		if dropped, _ := host.DropAbandonedSlot(ctx); dropped { // A host may well be down.
			c.Logger.Info("dropped the replication slot on a former primary", "host", host.Address)
		}
		return nil
	})
}
