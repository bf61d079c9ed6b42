package incremental

import (
	"context"
	"errors"
	"time"

	"accelproxy/internal/background"
	"accelproxy/internal/panics"
)

// startJobs starts a load or a healing for each table that needs one.
func (ld *loader) startJobs() {
	ld.mu.Lock()
	defer ld.mu.Unlock()
	if ld.choices.Paused || !ld.receiver.cursor.proved || ld.receiver.problem() != nil {
		return
	}
	now := time.Now()
	for _, t := range ld.tables {
		if t.job != nil || !copyable(t.entry) || now.Before(t.retryAt) || t.verified == t.entry.Fingerprint && !t.suspect {
			continue
		}
		ctx, cancel := context.WithCancelCause(ld.ctx)
		t.job, t.suspect = &job{cancel: cancel}, false
		ld.tasks.Go(func() {
			defer cancel(nil)
			ld.endJob(ctx, t, panics.Catch(ld.logger, func() error { return ld.repair(ctx, t) }))
			if ld.other != nil {
				ld.other.Resurvey()
			}
		})
	}
}

func (ld *loader) endJob(ctx context.Context, t *tracked, err error) {
	ld.mu.Lock()
	defer ld.mu.Unlock()
	spent := t.job.spent
	if t.job = nil; t.loaded == nil && t.partial == nil {
		ld.dropCopy(t)
	}
	switch {
	case err == nil:
		t.unfit = false
	case errors.Is(context.Cause(ctx), errYield):
		ld.fail(t, errYield)
	case ctx.Err() != nil:
	case errors.Is(err, errOtherLog):
		t.retryAt = time.Now().Add(clockEvery)
	case errors.Is(err, errChanged):
		ld.catalog.stale, t.retryAt = true, time.Now().Add(surveyEvery)
	default:
		// A copy that keeps failing, as on a full disk, must not keep the source busy.
		ld.fail(t, err)
		t.retryAt = t.retryAt.Add(spent * time.Duration(min(t.failures-1, 4)))
	}
}

var errYield = errors.New("its copy gave way to a statement that needed an exclusive lock")

func (ld *loader) yieldLoop() {
	for background.Sleep(ld.ctx, clockEvery) {
		ctx, cancel := context.WithTimeout(ld.ctx, sourceTimeout)
		ld.yield(ctx)
		cancel()
	}
}

// yield ends each copy that DDL waits for, since the application's writes would queue behind that DDL.
func (ld *loader) yield(ctx context.Context) {
	ld.mu.Lock()
	copying := ld.running > 0
	ld.mu.Unlock()
	if !copying {
		return
	}
	oids, _ := ld.db.Blocking(ctx) // The next tick asks again.
	ld.mu.Lock()
	defer ld.mu.Unlock()
	for _, oid := range oids {
		if t := ld.tables[oid]; t != nil && t.job != nil && t.job.copying {
			t.job.cancel(errYield)
		}
	}
}
