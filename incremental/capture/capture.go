// Package capture owns the replication slot, and writes what it decodes to a log.
package capture

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"accelproxy/incremental/changelog"
	"accelproxy/incremental/source"
	"accelproxy/internal/background"
)

// Config is what a Capture works with.
type Config struct {
	DB         *source.DB
	Log        changelog.Writer
	Exclusions *source.Exclusions
	Logger     *slog.Logger
	// MaxRetainedWAL is the most bytes that the slot may hold.
	MaxRetainedWAL int64
	// UnboundedSlot keeps a permanent slot even where the source sets no limit on its WAL.
	UnboundedSlot bool
	// MaxChange is the most bytes of one change. A larger one is logged without its values.
	MaxChange int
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

// ErrConnecting is the problem of a capture whose first try has not ended.
var ErrConnecting = errors.New("connecting to the source")

// errAgain ends a session that the next should follow at once.
var errAgain = errors.New("reconnecting")

// Capture streams from the source for as long as it runs.
type Capture struct {
	Config
	mu     sync.Mutex
	status Status
	// locked picks among the tables that Reconcile found locked.
	locked int

	// The rest belongs to Run. logged is the problem that it last logged, until that is over.
	logged           string
	explainTemporary sync.Once
	creations        backoff.ExponentialBackOff
	carryover
}

// New does not connect.
func New(config Config) *Capture {
	return &Capture{Config: config, status: Status{Problem: ErrConnecting},
		creations: backoff.ExponentialBackOff{InitialInterval: 20 * time.Second, Multiplier: 2, MaxInterval: 24 * time.Hour}}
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

// Run closes the log and returns when ctx ends. It outlasts every fault.
func (c *Capture) Run(ctx context.Context) {
	var sweepers sync.WaitGroup
	defer sweepers.Wait()
	defer c.Log.Close()
	defer c.dropSpare()
	sweepers.Go(func() {
		for _, host := range c.DB.Hosts(ctx) {
			sweepers.Go(func() { c.sweep(ctx, host) })
		}
	})
	pauses := backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 2, MaxInterval: 2 * time.Second}
	for ctx.Err() == nil {
		start := time.Now()
		err := c.session(ctx)
		if time.Since(start) > pauses.MaxInterval || errors.Is(err, errAgain) {
			pauses.Reset()
		}
		if errors.Is(err, errAgain) || ctx.Err() != nil {
			continue
		}
		c.fail(err)
		background.Sleep(ctx, pauses.NextBackOff())
	}
}

func (c *Capture) fail(err error) {
	c.report(func(s *Status) { s.Streaming, s.Problem = false, err })
	if err.Error() != c.logged {
		c.logged = err.Error()
		c.Logger.Warn("capture is not running", "problem", err)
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
	defer s.conn.Close()
	c.dropSpare()
	c.report(func(s *Status) { s.Streaming, s.Problem = true, nil })
	if c.logged != "" {
		c.logged = ""
		c.Logger.Info("capture is running again")
	}
	switch err = s.run(ctx); {
	case ctx.Err() != nil || errors.Is(err, errTooMuchWAL):
		return err
	case source.HasCode(err, source.UndefinedObject, source.NotInState):
		// The publication was missing at some point of the WAL, or WAL is gone.
		c.Logger.Warn("replacing the replication slot", "cause", err)
		c.unusable = true
		return errAgain
	case !errors.Is(err, errAgain):
		c.fail(err)
	}
	if s.slot.Temporary {
		c.reserve(ctx, s.slot)
	}
	return err
}
