package incremental

import (
	"context"
	"errors"
	"slices"
	"time"

	"accelproxy/incremental/source"
)

const (
	surveyEvery = 50 * time.Millisecond
	// The catalog is listed again after listEvery, and after listShare times as long as the last listing took.
	listEvery = time.Second
	listShare = 30
)

// catalog is the last listing of the source's tables.
type catalog struct {
	fingerprints map[uint32]string
	// stale asks for the next listing soon.
	stale   bool
	problem error
}

// surveyLoop notices new, altered and dropped tables, and starts the work that they need.
func (k *Keeper) surveyLoop() {
	var listed time.Time
	var took time.Duration
	var seen source.Snapshot
	var owner bool
	for ok := true; ok; ok = k.surveys.wait(k.ctx, surveyEvery) {
		streaming := k.capture != nil && k.capture.Status().Streaming
		k.mu.Lock()
		now, since := k.clock.moment.Snapshot, time.Since(listed)
		// Without a transaction there can have been no DDL.
		idle := now.Next == seen.Next && slices.Equal(now.Running, seen.Running) && k.catalog.problem == nil && since < 10*listEvery
		due := (k.catalog.stale || streaming != owner) && since > 2*took || !idle && since > max(listEvery, listShare*took) || listed.IsZero()
		k.catalog.stale = k.catalog.stale && !due
		k.mu.Unlock()
		if due {
			seen, owner = now, streaming
			took = k.survey()
			listed = time.Now()
		}
		k.startJobs()
	}
}

// survey returns how long the listing took.
func (k *Keeper) survey() time.Duration {
	ctx, cancel := context.WithTimeout(k.ctx, 4*sourceTimeout)
	defer cancel()
	k.choosing.Lock()
	start := time.Now()
	entries, err := k.db.List(ctx)
	took := min(time.Since(start), time.Second)
	chosen := k.choices
	if err == nil {
		k.adopt(entries)
	}
	k.choosing.Unlock()
	var changed bool
	if err == nil && k.capture != nil {
		changed, err = k.capture.Reconcile(ctx, entries, chosen.wants)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.catalog.problem, k.catalog.stale = err, k.catalog.stale || changed
	return took
}

// adopt makes the tracked tables those of a listing that are chosen. The caller holds choosing.
func (k *Keeper) adopt(entries []source.Entry) {
	fingerprints := make(map[uint32]string, len(entries))
	wanted := make(map[uint32]source.Entry)
	for _, e := range entries {
		if fingerprints[e.OID] = e.Fingerprint; k.choices.wants(e) {
			wanted[e.OID] = e
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.catalog.fingerprints = fingerprints
	for oid, t := range k.tables {
		if _, ok := wanted[oid]; !ok {
			k.discard(t)
			delete(k.tables, oid)
		}
	}
	for oid, e := range wanted {
		t := k.tables[oid]
		if t == nil {
			t = k.track(e)
		}
		if t.entry.Fingerprint != e.Fingerprint {
			t.retryAt = time.Time{}
		}
		t.entry, t.disabled = e, k.choices.disables(e)
		if !copyable(e) && (t.held != nil || t.job != nil) {
			t.noteReload("it left the publication, or could no longer be copied")
			k.discard(t)
		}
	}
}

func copyable(e source.Entry) bool { return e.Published && e.Obstacle == "" }

func (k *Keeper) startJobs() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.choices.Paused || k.cursor.origin == "" || k.logProblem() != nil {
		return
	}
	now := time.Now()
	for _, t := range k.tables {
		if t.job != nil || !copyable(t.entry) || now.Before(t.retryAt) || t.verified == t.entry.Fingerprint && !t.suspect {
			continue
		}
		ctx, cancel := context.WithCancelCause(k.ctx)
		t.job, t.suspect = &job{cancel: cancel}, false
		k.tasks.Go(func() {
			defer cancel(nil)
			k.endJob(ctx, t, k.tend(ctx, t))
		})
	}
}

func (k *Keeper) endJob(ctx context.Context, t *tracked, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	spent := t.job.spent
	if t.job = nil; t.held == nil {
		k.dropCopy(t)
	}
	switch {
	case err == nil:
		t.unfit = false
	case errors.Is(context.Cause(ctx), errYield):
		k.fail(t, errYield)
	case ctx.Err() != nil:
	case errors.Is(err, errChanged):
		k.catalog.stale, t.retryAt = true, time.Now().Add(surveyEvery)
	default:
		// A copy that keeps failing, as on a full disk, must not keep the source busy.
		k.fail(t, err)
		t.retryAt = t.retryAt.Add(spent * time.Duration(min(t.failures-1, 4)))
	}
}

var errYield = errors.New("its copy gave way to a statement that needed an exclusive lock")

// yield ends each copy that DDL waits for, since the application's writes would queue behind that DDL.
func (k *Keeper) yield(ctx context.Context) {
	k.mu.Lock()
	copying := k.copier.running > 0
	k.mu.Unlock()
	if !copying {
		return
	}
	oids, _ := k.db.Blocking(ctx) // The next tick asks again.
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, oid := range oids {
		if t := k.tables[oid]; t != nil && t.job != nil && t.job.copying {
			t.job.cancel(errYield)
		}
	}
}
