package capture

import (
	"context"
	"errors"
	"slices"
	"time"

	"accelproxy/incremental/source"
)

const (
	// publishBatch bounds the locks that one transaction takes.
	publishBatch = 100
	lockPatience = 50 * time.Millisecond
	// vacuumPatience outlasts the default deadlock_timeout, after which autovacuum gives way.
	vacuumPatience = 1200 * time.Millisecond
)

// Reconcile makes the publication hold just the wanted tables that are fit for it, and reports whether it changed
// anything. Only the holder of the slot may, so that a second process cannot disturb the first.
func (c *Capture) Reconcile(ctx context.Context, tables []source.Entry, wanted func(source.Entry) bool) (changed bool, err error) {
	if !c.Status().Streaming {
		return false, nil
	}
	unguarded := c.DB.EnsureGuard(ctx, c.Unguarded)
	guarded := unguarded == nil || errors.Is(unguarded, source.ErrGuardOutdated)
	if !guarded && !errors.Is(unguarded, source.ErrUnguarded) {
		return false, unguarded
	}
	var add, remove []uint32
	for _, t := range tables {
		if keep := guarded && t.Obstacle == "" && wanted(t); keep && !t.Published && unguarded == nil {
			add = append(add, t.OID)
		} else if !keep && t.Member {
			remove = append(remove, t.OID)
		}
	}
	removed, removeErr := c.publish(ctx, remove, false)
	added, addErr := c.publish(ctx, add, true)
	return removed || added, errors.Join(unguarded, removeErr, addErr)
}

// unpublishClaimed serves the guard, where it cannot unpublish a table itself.
func (c *Capture) unpublishClaimed(ctx context.Context) error {
	return every(ctx, slotEvery, func() error {
		ctx, cancel := context.WithTimeout(ctx, slotTimeout)
		defer cancel()
		oids, _ := c.DB.Claimed(ctx) // The guard waits, and the next round tries again.
		for _, oid := range oids {
			_ = c.DB.Publish(ctx, []uint32{oid}, false, vacuumPatience)
		}
		return nil
	})
}

// publish passes over a table whose lock is taken. Each call waits longer for one of them, in turn.
func (c *Capture) publish(ctx context.Context, oids []uint32, wanted bool) (changed bool, err error) {
	var busy []uint32
	for batch := range slices.Chunk(oids, publishBatch) {
		if c.DB.Publish(ctx, batch, wanted, lockPatience) == nil {
			changed = true
			continue
		}
		for _, oid := range batch {
			switch failure := c.DB.Publish(ctx, []uint32{oid}, wanted, time.Millisecond); {
			case failure == nil:
				changed = true
			case source.HasCode(failure, source.LockNotAvailable):
				busy = append(busy, oid)
			default:
				err = failure
			}
		}
	}
	if len(busy) > 0 && !changed {
		c.locked++
		changed = c.DB.Publish(ctx, busy[c.locked%len(busy):][:1], wanted, vacuumPatience) == nil
	}
	return changed, err
}
