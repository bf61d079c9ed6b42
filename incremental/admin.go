package incremental

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"accelproxy/incremental/capture"
	"accelproxy/incremental/changelog"
	"accelproxy/incremental/source"
)

const handoverTime = 5 * time.Minute

// Finding is the result of one of Doctor's checks.
type Finding = source.Finding

func (c Config) connect() (setup, *source.DB, error) {
	s, err := c.resolve()
	if err != nil {
		return s, nil, err
	}
	db, err := s.server.Open(0)
	return s, db, err
}

// Doctor checks that the source is set up, and changes nothing.
func Doctor(ctx context.Context, config Config) ([]Finding, error) {
	s, db, err := config.connect()
	if err != nil {
		return nil, err
	}
	defer db.Close()
	findings, err := db.Requirements(ctx)
	if err != nil {
		return nil, err
	}
	limit, err := db.WALLimit(ctx, s.MaxRetainedWAL, s.UnboundedSlot)
	if err != nil {
		return nil, err
	}
	findings = append(findings, limit)
	guard, err := db.Guard(ctx)
	if err != nil {
		return nil, err
	}
	trigger := Finding{Check: "event trigger", OK: true}
	switch {
	case guard.Functions && guard.Trigger:
		trigger.Detail = "it is installed"
	case guard.Superuser:
		trigger.Detail = "it will be installed at the first start"
	case s.PublishUnguarded:
		trigger.Detail = "it is not installed, by choice: UPDATE and DELETE fail for a moment on a table that loses its key"
	default:
		trigger.OK, trigger.Detail, trigger.Fix = false, "it is not installed; a superuser runs this once", db.GuardScript()
	}
	entries, err := db.List(ctx)
	if err != nil {
		return nil, err
	}
	return append(append(findings, trigger), tableFindings(db, entries, s.tables)...), nil
}

// tableFindings all pass, since a table that cannot be copied only stays on the source.
func tableFindings(db *source.DB, entries []source.Entry, patterns source.Patterns) (findings []Finding) {
	fit := 0
	for _, e := range entries {
		if !patterns.Table(e) {
			continue
		}
		if reason := db.Reason(e); reason != "" {
			findings = append(findings, Finding{Check: "table " + e.Names[0].String(), OK: true, Detail: "stays on the source: " + reason})
		} else {
			fit++
		}
	}
	return append(findings, Finding{Check: "tables", OK: true, Detail: fmt.Sprintf("%d can be accelerated", fit)})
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

// HoldSlot keeps the place of a temporary slot while one node gives way to the next, which then copies nothing
// again. Call it before the first stops. It lapses when the next has the slot, and after handoverTime.
func HoldSlot(ctx context.Context, config Config) (release func(), err error) {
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
	for pause := surveyEvery; sleep(ctx, pause); {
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
		_, err = c.Reconcile(ctx, entries, u.tables.Table)
	}
	return err
}
