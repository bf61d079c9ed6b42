// Package capture owns the replication slot, and writes what it decodes to a log.
package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"accelproxy/incremental/changelog"
	"accelproxy/incremental/source"
)

// Config is what a Capture works with.
type Config struct {
	DB         *source.DB
	Log        changelog.Writer
	Exclusions *source.Exclusions
	Logger     *slog.Logger
	// MaxRetainedWAL is the most bytes that the slot may hold.
	MaxRetainedWAL int64
	// Unguarded allows publishing without the event trigger.
	Unguarded bool
}

// Status is a Capture's condition.
type Status struct {
	// Streaming is set while this process holds the slot.
	Streaming   bool
	Problem     error
	RetainedWAL int64
}

// ErrSlotInUse is the problem of a capture that waits for another's slot.
var ErrSlotInUse = errors.New("another process is using it. Stop that one, or give this one its own replication name")

var errUnguarded = errors.New("the event trigger that keeps published tables writable is not installed. " +
	"To fix: run the script that `accelproxy doctor` prints, as a superuser")

// errAgain ends a session that the next should follow at once.
var errAgain = errors.New("reconnecting")

// Capture streams from the source for as long as it runs.
type Capture struct {
	Config
	mu     sync.Mutex
	status Status
	// turn picks among the tables that Reconcile found locked.
	turn int
	// logged is the problem that Run last logged, until it is over.
	logged string
}

// New does not connect.
func New(config Config) *Capture {
	return &Capture{Config: config, status: Status{Problem: errors.New("connecting to the source")}}
}

// Status returns the present condition.
func (c *Capture) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status
}

func (c *Capture) report(change func(*Status)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.status)
}

// Run returns when ctx ends. It outlasts every fault.
func (c *Capture) Run(ctx context.Context) {
	const shortest, longest = 50 * time.Millisecond, 2 * time.Second
	for pause := shortest; ctx.Err() == nil; pause = min(2*pause, longest) {
		start := time.Now()
		err := c.session(ctx)
		if time.Since(start) > longest || errors.Is(err, errAgain) {
			pause = shortest
		}
		if errors.Is(err, errAgain) || ctx.Err() != nil {
			continue
		}
		c.report(func(s *Status) { s.Streaming, s.Problem = false, err })
		if err.Error() != c.logged {
			c.logged = err.Error()
			c.Logger.Warn("capture is not running", "problem", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// Identity names a slot among those of all servers.
func Identity(slot source.Slot) string {
	system, _, _ := strings.Cut(slot.Origin, "/")
	return slot.Name + "_" + system
}

func (c *Capture) session(ctx context.Context) error {
	slot, err := c.prepare(ctx)
	if err != nil {
		return err
	}
	s, err := c.start(ctx, slot)
	if err != nil {
		return err
	}
	c.report(func(s *Status) { s.Streaming, s.Problem = true, nil })
	if c.logged != "" {
		c.logged = ""
		c.Logger.Info("capture is running again")
	}
	err = s.run(ctx)
	switch {
	case errors.Is(err, errAdvance):
		return whenReleased(func() error { return c.DB.AdvanceSlot(ctx, s.safePosition()) })
	case source.HasCode(err, source.UndefinedObject, source.NotInState):
		// The publication was missing at some point of the WAL, or WAL is gone. The slot can never pass there.
		c.Logger.Warn("replacing the replication slot", "cause", err)
		return whenReleased(func() error { return c.DB.DropSlot(ctx) })
	}
	return err
}

// whenReleased runs use once our WAL sender has let go of the slot.
func whenReleased(use func() error) (err error) {
	for range 100 {
		if err = use(); !source.HasCode(err, source.InUse) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return cmp.Or(err, errAgain)
}

// prepare leaves a slot that can be streamed.
func (c *Capture) prepare(ctx context.Context) (slot source.Slot, err error) {
	if err = c.DB.Check(ctx); err != nil {
		return slot, err
	}
	if slot, err = c.DB.Slot(ctx); err != nil {
		return slot, err
	}
	c.report(func(s *Status) { s.RetainedWAL = slot.Retained })
	if slot.Active {
		return slot, fmt.Errorf("the replication slot %s is taken: %w", slot.Name, ErrSlotInUse)
	}
	published, err := c.DB.HasPublication(ctx)
	if err != nil {
		return slot, err
	}
	if slot.Exists && (slot.Lost || !published || slot.Retained > c.MaxRetainedWAL) {
		c.Logger.Warn("giving up the replication slot; every table will be reloaded",
			"slot", slot.Name, "retained_bytes", slot.Retained, "lost", slot.Lost, "publication_exists", published)
		if err = c.DB.DropSlot(ctx); err != nil {
			return slot, err
		}
		slot.Exists = false
	}
	if err = c.guard(ctx); err != nil {
		return slot, err
	}
	if err = c.Log.Ready(ctx, Identity(slot)); err != nil || slot.Exists {
		return slot, err
	}
	// The publication must be older than the slot.
	if err = c.DB.Publish(ctx, nil, true, time.Second); err != nil {
		return slot, err
	}
	c.report(func(s *Status) {
		s.Problem = errors.New("creating the replication slot, which waits for open transactions that have written")
	})
	return slot, c.DB.CreateSlot(ctx)
}

func (c *Capture) guard(ctx context.Context) error {
	guarded, err := c.DB.EnsureGuard(ctx, c.Unguarded)
	if err == nil && !guarded {
		err = errUnguarded
	}
	return err
}
