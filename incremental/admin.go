package incremental

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"accelproxy/incremental/capture"
	"accelproxy/incremental/changelog"
	"accelproxy/incremental/source"
	"accelproxy/internal/background"
)

const handoverTime = 5 * time.Minute

func (c Config) connect() (setup, *source.DB, error) {
	s, err := c.resolve()
	if err != nil {
		return s, nil, err
	}
	db, err := s.server.Open(0)
	return s, db, err
}

// Teardown removes from the source all that replication put there, and lists what it removed.
func Teardown(ctx context.Context, config Config) (done []string, err error) {
	_, db, err := config.connect()
	if err != nil {
		return nil, err
	}
	defer db.Close()
	return db.Teardown(ctx)
}

// ReserveSlot keeps the place of a temporary slot while one node gives way to the next, which then copies nothing
// again. Call it before the first stops. It lapses when the next has the slot, and after handoverTime.
func ReserveSlot(ctx context.Context, config Config) (release func(), err error) {
	s, db, err := config.connect()
	if err != nil {
		return func() {}, err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(ctx, handoverTime)
	slot, err := db.Slot(ctx)
	if err != nil || !slot.Temporary || s.Follow {
		return cancel, err
	}
	end, err := capture.Reserve(ctx, s.server, slot, s.MaxRetainedWAL)
	if err != nil {
		return cancel, err
	}
	return func() { end(); cancel() }, nil
}

// Capture publishes the configured tables and writes their changes to Kafka, until ctx ends.
func Capture(ctx context.Context, config Config, logger *slog.Logger) error {
	if len(config.Kafka.Brokers) == 0 {
		return errors.New("capture needs Kafka brokers")
	}
	u, err := config.open(logger)
	if err != nil {
		return err
	}
	defer u.db.Close()
	c := u.newCapture(changelog.NewTopic(u.Kafka))
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { c.Run(ctx) })
	for pause := surveyEvery; background.Sleep(ctx, pause); {
		if !c.Status().Streaming {
			pause = surveyEvery
			continue
		}
		start := time.Now()
		if err := u.reconcile(ctx, c); err != nil && ctx.Err() == nil {
			logger.Warn("cannot publish tables", "cause", err)
		}
		pause = min(max(listEvery, listShare*time.Since(start)), 5*listEvery)
	}
	return nil
}

func (u *upstream) reconcile(ctx context.Context, c *capture.Capture) error {
	entries, err := u.db.List(ctx)
	if err == nil {
		_, err = u.publish(ctx, c, entries, u.tables.Table)
	}
	return err
}

// DropSlot is for a database that is no longer copied. Its publication costs the source nothing without a slot.
func DropSlot(ctx context.Context, config Config) error {
	_, db, err := config.connect()
	if err != nil {
		return err
	}
	defer db.Close()
	return db.DropSlot(ctx)
}
