package offload

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/internal/wire"
)

const (
	// busyAfter is how long a backend may sit idle under a running query.
	busyAfter  = 200 * time.Millisecond
	longestNap = 500 * time.Millisecond
)

// stayBusy has the backend race the accelerator or sleep until done closes, since an idle one ignores
// pg_cancel_backend. A sleep delays the result, so each is a small share of the time already spent.
func (s *source) stayBusy(ctx context.Context, done <-chan struct{}, cancel context.CancelCauseFunc, race *race) {
	began := time.Now()
	for wait := min(busyAfter, race.due(began)); ; {
		select {
		case <-done:
			return
		case turns := <-race.news():
			// The pipeline goes on to compile, for which it needs the backend.
			race.turns, wait = turns, min(busyAfter, max(turns[0].After-time.Since(race.began), time.Millisecond))
			continue
		case <-time.After(wait):
		}
		s.mutex.Lock()
		var err error
		toRace, toNap := race.due(s.lastUsed), busyAfter-time.Since(s.lastUsed)
		if wait = min(toRace, toNap); toRace <= 0 {
			err = s.untilWanted(ctx, race.run)
		} else if toNap <= 0 {
			err = s.nap(min(time.Since(began)/25, longestNap, toRace))
		}
		if err != nil {
			cancel(err)
		}
		if s.mutex.Unlock(); err != nil {
			return
		}
	}
}

func (s *source) nap(length time.Duration) error {
	seconds := wire.Param{OID: pgtype.Float8OID, Value: fmt.Append(nil, length.Seconds())}
	_, err := s.backend.Exec(wire.Request{SQL: s.shown + "SELECT pg_catalog.pg_sleep($1) /* accelproxy: the query is in DuckDB */", Params: []wire.Param{seconds}})
	return err
}

// untilWanted runs work on the backend, and ends it as soon as the pipeline claims the backend.
func (s *source) untilWanted(ctx context.Context, work func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s.yield.Store(&stop)
	defer s.yield.Store(nil)
	// Of this and claim, each writes before it reads, so one of them sees the other.
	if s.claims.Load() > 0 {
		return nil
	}
	return work(ctx)
}

func (s *source) racing() bool { return s.yield.Load() != nil }

// claim takes the backend for the pipeline.
func (s *source) claim() (release func()) {
	s.claims.Add(1)
	defer s.claims.Add(-1)
	if stop := s.yield.Load(); stop != nil {
		(*stop)()
	}
	s.mutex.Lock()
	return func() {
		s.lastUsed = time.Now()
		s.mutex.Unlock()
	}
}
