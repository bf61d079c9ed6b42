package trino

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	driver "github.com/trinodb/trino-go-client/trino"

	"accelproxy/internal/background"
)

const (
	progressEvery = 200 * time.Millisecond
	// A query whose worker has died can wait for minutes, and one whose coordinator has frozen, for ever.
	stallAfter = 15 * time.Second
)

var errStalled = fmt.Errorf("a query in Trino has made no progress for %s", stallAfter)

// waiting are the states in which a query makes no progress by design.
var waiting = []string{"QUEUED", "WAITING_FOR_RESOURCES", "DISPATCHING", "PLANNING"}

// watchdog ends a query that has stalled.
type watchdog struct {
	stop func()
	// events counts the signs of life, and work is the latest report's. away is set while the caller has a row.
	events, work atomic.Int64
	away         atomic.Bool
}

func newWatchdog(ctx context.Context) (context.Context, *watchdog) {
	ctx, cancel := context.WithCancelCause(ctx)
	w := &watchdog{stop: func() { cancel(nil) }}
	go func() {
		for seen, since := int64(0), time.Now(); background.Sleep(ctx, time.Second); {
			if now := w.events.Load(); now != seen || w.away.Load() {
				seen, since = now, time.Now()
			} else if time.Since(since) > stallAfter {
				cancel(errStalled)
			}
		}
	}()
	return ctx, w
}

// Update implements driver.ProgressUpdater.
func (w *watchdog) Update(progress driver.QueryProgressInfo) {
	s := progress.QueryStats
	if work := s.CPUTimeMillis + s.ProcessedRows + int64(s.CompletedSplits); w.work.Swap(work) != work || slices.Contains(waiting, s.State) {
		w.events.Add(1)
	}
}

// without runs work, whose time is not Trino's.
func (w *watchdog) without(work func() error) error {
	w.away.Store(true)
	defer w.away.Store(false)
	w.events.Add(1)
	return work()
}
